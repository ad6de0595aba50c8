/* A driver for misbehaviour that no real driver shows on demand. $STUB chooses it:
 *   crash, hang   while listing devices; a hung one writes its process id to the file $STUB_PID
 *   no-codegen    abort when asked for a binary, as PoCL does without `ld`
 *   refuse        fail every build, as PoCL does on a processor that it does not know
 *   nvidia        answer as an H100 does, with $STUB_LOCAL bytes of local memory in each kernel
 * Otherwise every build succeeds, with the log $STUB_LOG and the kernels $STUB_KERNELS. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *table[256];
static struct { void **table; } object = {table}; /* platform, device and everything else */

static const char *setting(const char *name, const char *fallback) {
    return getenv(name) ? getenv(name) : fallback;
}
static int mode(const char *name) { return !strcmp(setting("STUB", ""), name); }

#define QUERY size_t room, void *out, size_t *size
#define BYTES(data, count) \
    (size ? *size = (count) : 0, out ? memcpy(out, data, room < (count) ? room : (count)) : 0, 0)
#define TEXT(text) BYTES(text, strlen(text) + 1)
#define NUMBERS(type, ...) BYTES(((type[]){__VA_ARGS__}), sizeof((type[]){__VA_ARGS__}))

static int one(unsigned room, void **out, unsigned *count) {
    if (out && room) *out = &object;
    if (count) *count = 1;
    return 0;
}
static void *made(int *status) { if (status) *status = 0; return &object; }
static int fine(void) { return 0; }

int clIcdGetPlatformIDsKHR(unsigned room, void **out, unsigned *count) { return one(room, out, count); }

static int platform_info(void *platform, unsigned what, QUERY) {
    return TEXT(what == 0x901 ? "OpenCL 1.2 stub" : what == 0x904 ? "cl_khr_icd" : "Stub");
}
static int device_ids(void *platform, uint64_t type, unsigned room, void **out, unsigned *count) {
    if (mode("crash")) { fputs("the stub is unwell\n", stderr); abort(); }
    if (mode("hang")) {
        FILE *file = fopen(setting("STUB_PID", "/dev/null"), "w");
        fprintf(file, "%d", getpid());
        fclose(file);
        sleep(600);
    }
    return one(room, out, count);
}
static int device_info(void *device, unsigned what, QUERY) {
    if (mode("nvidia")) switch (what) {
    case 0x1004: return NUMBERS(size_t, 1024);          /* work-group size */
    case 0x1005: return NUMBERS(size_t, 1024, 1024, 64);
    case 0x1023: return NUMBERS(uint64_t, 49152);       /* local memory */
    case 0x1030: return TEXT("cl_nv_compiler_options cl_nv_device_attribute_query");
    case 0x4002: return NUMBERS(uint32_t, 65536);       /* registers */
    }
    switch (what) {
    case 0x1000: return NUMBERS(uint64_t, 4);           /* a GPU */
    case 0x1005: return NUMBERS(size_t, 256, 256, 4);   /* work-item sizes */
    case 0x100D: return NUMBERS(uint32_t, 64);          /* address bits */
    case 0x1021: return NUMBERS(uint32_t, 8);           /* constant arguments */
    case 0x102B: return TEXT(setting("STUB_NAME", "Stub device"));
    case 0x102C: case 0x102D: case 0x1030: return TEXT("stub");
    case 0x102F: case 0x103D: return TEXT("OpenCL 1.2 stub");
    case 0x1031: return NUMBERS(void *, &object);
    default: return NUMBERS(uint64_t, 256);
    }
}
static void *context(void *a, unsigned b, void *c, void *d, void *e, int *status) { return made(status); }
static void *program(void *a, unsigned b, void *c, void *d, int *status) { return made(status); }
static void *kernel(void *a, char *name, int *status) { return made(status); }
static int build(void *program, unsigned count, void *devices, const char *options) {
    if (options && strstr(options, "-cl-std=CL3")) return -43; /* CL_INVALID_BUILD_OPTIONS */
    return mode("refuse") ? -11 : 0;
}
static int context_info(void *context, unsigned what, QUERY) { return NUMBERS(void *, &object); }
static int program_info(void *program, unsigned what, QUERY) {
    const char *names = setting("STUB_KERNELS", "k");
    if (what == 0x1167) return NUMBERS(size_t, !!*names + !!strchr(names, ';'));
    if (what == 0x1168 && !*names && mode("nvidia")) abort();
    if (what == 0x1168) return TEXT(names);
    if (what == 0x1163) return NUMBERS(void *, &object);
    if (what == 0x1165 && mode("no-codegen")) abort();
    return NUMBERS(size_t, 1);
}
static int build_info(void *program, void *device, unsigned what, QUERY) {
    return TEXT(setting("STUB_LOG", ""));
}
static int kernel_info(void *kernel, unsigned what, QUERY) {
    return what == 0x1190 ? TEXT("k") : NUMBERS(void *, what == 0x1191 ? NULL : &object);
}
static int group_info(void *kernel, void *device, unsigned what, QUERY) {
    if (what == 0x11B2) return NUMBERS(uint64_t, atoi(setting("STUB_LOCAL", "0")));
    return what == 0x11B1 ? NUMBERS(size_t, 0, 0, 0) : NUMBERS(size_t, what == 0x11B0 ? 256 : 0);
}

void *clGetExtensionFunctionAddress(const char *name) {
    for (int slot = 0; slot < 256; slot++) table[slot] = fine;
    /* The slots of `cl_icd_dispatch`. */
    table[1] = platform_info, table[2] = device_ids, table[3] = device_info, table[4] = context;
    table[8] = context_info, table[26] = program, table[30] = build, table[32] = program_info;
    table[33] = build_info, table[34] = kernel, table[39] = kernel_info, table[40] = group_info;
    if (!strcmp(name, "clGetPlatformInfo")) return platform_info;
    return strcmp(name, "clIcdGetPlatformIDsKHR") ? NULL : clIcdGetPlatformIDsKHR;
}
