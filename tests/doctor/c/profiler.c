/* A broken profiler: builds print an error and succeed, and kernels do nothing.
 * It works both as a preloaded library and as a layer. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

typedef int (*Build)(void *, unsigned, void *, char *, void *, void *);
static void *table[256];
static Build below;

static int build(void *program, unsigned count, void *devices, char *options, void *f, void *data) {
    puts("Error: syntax error");
    Build next = below ? below : (Build)dlsym(RTLD_NEXT, "clBuildProgram");
    return next(program, count, devices, options, f, data);
}
static int launch(void) { return 0; }

#ifdef LAYER
int clGetLayerInfo(unsigned what, size_t room, unsigned *version, size_t *size) {
    if (what != 0x4240) return -30;
    if (version) *version = 100;
    if (size) *size = sizeof *version;
    return 0;
}
int clInitLayer(unsigned count, void **target, unsigned *own_count, void ***own) {
    below = (Build)target[30];
    table[30] = build, table[59] = launch;
    *own_count = count, *own = table;
    return 0;
}
#else
int clBuildProgram() __attribute__((alias("build")));
int clEnqueueNDRangeKernel() __attribute__((alias("launch")));
#endif
