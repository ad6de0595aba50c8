/* A driver with one GPU, for what no real driver does on demand. It needs no C library, so that it
 * builds for Linux and Windows, in 32 and 64 bits. Macros choose its name and its faults. */
#ifndef VENDOR
#define VENDOR "Acme"
#endif
#ifndef VERSION
#define VERSION "3.0"
#endif
#ifndef ON_LISTING
#define ON_LISTING
#endif
#ifndef ON_RUNNING
#define ON_RUNNING
#endif

typedef __SIZE_TYPE__ size_t;
typedef unsigned long long flags;
#define QUERY size_t room, char *out, size_t *size
#define TEXT(text) answer(text, sizeof(text), out, size)

static void *table[256];
static struct { void **table; } object = {table}; /* the platform, the device and all else */
static int values[16];

static int answer(const void *data, size_t count, char *out, size_t *size) {
    if (size) *size = count;
    while (out && count--) out[count] = ((const char *)data)[count];
    return 0;
}
static int one(unsigned room, void **out, unsigned *count) {
    if (out) *out = &object;
    if (count) *count = 1;
    return 0;
}
static int platform_info(void *platform, unsigned what, QUERY) {
    if (what == 0x901) return TEXT("OpenCL " VERSION " test");
    return what == 0x904 ? TEXT("cl_khr_icd") : TEXT(VENDOR);
}
static int devices(void *platform, flags type, unsigned room, void **out, unsigned *count) {
    ON_LISTING;
    return one(room, out, count);
}
static int device_info(void *device, unsigned what, QUERY) {
    static const flags gpu = 4;
    if (what == 0x102B) return TEXT(VENDOR " test GPU");
    return what == 0x102C || what == 0x102D ? TEXT(VENDOR) : answer(&gpu, sizeof gpu, out, size);
}
static void *make(void) { return &object; }
static int succeed(void) { return 0; }
static int build_log(void *program, void *device, unsigned what, QUERY) { return TEXT(""); }
static void *buffer(void *context, flags how, size_t count, void *data) {
    answer(data, count, (char *)values, 0);
    return &object;
}
static int run(void) {
    for (int i = 0; i < 16; i++) values[i] = values[i] * 3 + i;
    ON_RUNNING;
    return 0;
}
static int read_back(void *queue, void *buffer, int wait, size_t start, size_t count, char *out) {
    return answer(values, count, out, 0);
}

void *clGetExtensionFunctionAddress(const char *name) {
    /* The slots of `cl_icd_dispatch`. */
    for (int slot = 0; slot < 150; slot++) table[slot] = succeed;
    table[1] = platform_info, table[2] = devices, table[3] = device_info, table[14] = buffer;
    table[4] = table[9] = table[26] = table[34] = make;
    table[33] = build_log, table[48] = read_back, table[59] = run;
    if (name[2] == 'G') return platform_info; /* clGetPlatformInfo */
    return name[5] == 'G' && name[8] == 'P' ? one : 0; /* clIcdGetPlatformIDsKHR */
}
