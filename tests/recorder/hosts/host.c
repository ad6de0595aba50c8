/* Does what its argument names. Tests find a line by the word in its comment. */
#define CL_TARGET_OPENCL_VERSION 200
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_program program;
static size_t size = 16;

static cl_program from_text(const char *text) { return clCreateProgramWithSource(context, 1, &text, 0, 0); }
static cl_mem buffer_of(size_t bytes) { return clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, 0, 0); }

static cl_kernel filler(cl_mem buffer, int value)
{
    cl_kernel kernel = clCreateKernel(program, "fill", 0);
    clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
    clSetKernelArg(kernel, 1, sizeof value, &value); /* value */
    return kernel;
}

static void launch(cl_kernel kernel) { clEnqueueNDRangeKernel(queue, kernel, 1, 0, &size, &size, 0, 0, 0); /* launch */ }

static void *worker(void *unused)
{
    cl_command_queue own = clCreateCommandQueue(context, device, 0, 0);
    cl_kernel kernel = filler(buffer_of(64), 7);
    size_t odd = 3;
    for (int i = 0; i < 500; i++)
        clEnqueueNDRangeKernel(own, kernel, 1, 0, &size, i % 100 ? &size : &odd, 0, 0, 0);
    clFinish(own);
    return unused;
}

static void objects(void)
{
    cl_buffer_region region = {1024, 64};
    launch(filler(clCreateSubBuffer(buffer_of(2048), 0, CL_BUFFER_CREATE_TYPE_REGION, &region, 0), 1));
    cl_kernel kernel = filler(buffer_of(64), 2);
    clSetKernelArgSVMPointer(kernel, 0, (char *)clSVMAlloc(context, CL_MEM_READ_WRITE, 512, 0) + 128);
    launch(kernel);
    cl_image_format format = {CL_RGBA, CL_UNORM_INT8};
    cl_image_desc description = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 16, .image_height = 2};
    static char pixels[128];
    cl_mem image = clCreateImage(context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, &format, &description, pixels, 0);
    cl_sampler sampler = clCreateSampler(context, CL_FALSE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST, 0);
    cl_mem out = buffer_of(256);
    kernel = clCreateKernel(program, "sample", 0);
    clSetKernelArg(kernel, 0, sizeof image, &image);
    clSetKernelArg(kernel, 1, sizeof sampler, &sampler);
    clSetKernelArg(kernel, 2, sizeof out, &out);
    launch(kernel);
}

static void secrets(void)
{
    char secret[64] = "SECRETSECRETSECRETSECRETSECRET";
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 64, secret, 0);
    cl_kernel kernel = clCreateKernel(program, "reverse", 0);
    for (size_t bytes = 8; bytes <= 64; bytes *= 8) {
        clSetKernelArg(kernel, 0, 64, secret);
        clSetKernelArg(kernel, 1, bytes, secret);
        launch(kernel);
    }
    struct { char tag; int count; } padded;
    memcpy(&padded, secret, sizeof padded);
    padded.tag = 1, padded.count = 2;
    kernel = clCreateKernel(program, "unpack", 0);
    clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
    clSetKernelArg(kernel, 1, sizeof padded, &padded);
    launch(kernel);
}

/* One buffer, written from two queues in turn, with or without an event in between. */
static void queues(int rounds, int ordered)
{
    cl_command_queue both[] = {queue, clCreateCommandQueue(context, device, 0, 0)};
    cl_kernel kernel = filler(buffer_of(64), 1);
    cl_event last = 0, next;
    for (int i = 0; i < rounds; i++, last = next) {
        int waits = ordered && last;
        clEnqueueNDRangeKernel(both[i % 2], kernel, 1, 0, &size, &size, waits, waits ? &last : 0, &next);
        if (last)
            clReleaseEvent(last);
    }
    clFinish(both[1]);
}

static void linked(void)
{
    cl_program header = from_text("#pragma once\nint twice(int n);\n");
    cl_program units[] = {
        from_text("#include \"twice.h\"\nint twice(int n) { return n * FACTOR; }\n"),
        from_text("#include \"twice.h\"\n__kernel void fill(__global int *out, int value) { *out = twice(value); }\n"),
    };
    const char *name = "twice.h";
    for (int i = 0; i < 2; i++)
        clCompileProgram(units[i], 0, 0, "-D FACTOR=2", 1, &header, &name, 0, 0);
    program = clLinkProgram(context, 1, &device, 0, 2, units, 0, 0, 0);
    size = 1;
    launch(filler(buffer_of(64), 1));
}

static void from_binary(void)
{
    size_t length;
    clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof length, &length, 0);
    const unsigned char *binary = malloc(length);
    clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, 0);
    program = clCreateProgramWithBinary(context, 1, &device, &length, &binary, 0, 0); /* binary */
    clBuildProgram(program, 0, 0, 0, 0, 0);
    launch(filler(buffer_of(64), 1));
}

#define WANTS(name) !strcmp(arguments[1], name)

int main(int count, char **arguments)
{
    static char text[4096];
    cl_platform_id platform;
    if (count < 2 || clGetPlatformIDs(1, &platform, 0) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, 0))
        return 9;
    if (WANTS("idle"))
        return 0;
    if (WANTS("fork") && fork())
        wait(0);
    context = clCreateContext(0, 1, &device, 0, 0, 0);
    queue = clCreateCommandQueue(context, device, 0, 0);
    if (!fread(text, 1, sizeof text - 1, fopen("kernels.cl", "r")))
        return 9;
    program = from_text(text);
    if (clBuildProgram(program, 1, &device, count > 2 ? arguments[2] : "", 0, 0))
        return 3;

    if (WANTS("threads")) {
        pthread_t threads[4];
        for (int i = 0; i < 4; i++)
            pthread_create(&threads[i], 0, worker, 0);
        for (int i = 0; i < 4; i++)
            pthread_join(threads[i], 0);
    } else if (WANTS("loop")) { /* each record of a round is there twice */
        cl_kernel one = filler(buffer_of(64), 1), two = filler(buffer_of(64), 2);
        for (int i = 0; i < 20001; i++)
            launch(i & 2 ? two : one);
        clFinish(queue);
        return system("wc -c $CLCHECK_RECORD_FOLDER/*.log > log-size");
    } else if (WANTS("objects")) {
        objects();
    } else if (WANTS("secrets")) {
        secrets();
    } else if (WANTS("ordered") || WANTS("unordered")) {
        queues(3000, WANTS("ordered"));
    } else if (WANTS("linked")) {
        linked();
    } else if (WANTS("binary")) {
        from_binary();
    } else if (WANTS("fork")) { /* the child and then the parent; PoCL's threads are only in one */
        filler(buffer_of(64), 1);
        size = 0;
        clCreateKernel(program, "absent", 0);
        _exit(0);
    } else {
        launch(filler(buffer_of(64), 42));
    }
    clFinish(queue);
    if (WANTS("crash"))
        raise(SIGKILL);
    if (WANTS("hang")) {
        puts("ready");
        fflush(stdout);
        pause();
    }
    return 0;
}
