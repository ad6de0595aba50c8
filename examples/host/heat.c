// Every call succeeds, and yet the later steps write to a buffer that the host has mapped.
// In this folder: cc -g heat.c -lOpenCL -o heat && clcheck run -- ./heat
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>

int main(void)
{
    static char text[4096];
    FILE *file = fopen("heat.cl", "r");
    if (!file || !fread(text, 1, sizeof text - 1, file))
        return perror("heat.cl"), 1;

    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
        return fputs("there is no OpenCL device\n", stderr), 1;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    const char *source = text;
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 1, &device, "", NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, "step_heat", NULL);

    static float rod[1000] = {[500] = 100.0f};
    const cl_int length = 1000;
    const size_t global = 1024, local = 64;
    cl_mem buffers[2];
    buffers[0] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof rod, rod, NULL);
    buffers[1] = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof rod, NULL, NULL);
    for (int step = 0; step < 100; step++) {
        clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffers[step % 2]);
        clSetKernelArg(kernel, 1, sizeof(cl_mem), &buffers[1 - step % 2]);
        clSetKernelArg(kernel, 2, sizeof length, &length);
        clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &global, &local, 0, NULL, NULL);
        if (step == 49) {
            float *view = clEnqueueMapBuffer(queue, buffers[0], CL_TRUE, CL_MAP_READ, 0, sizeof rod,
                                             0, NULL, NULL, NULL);
            printf("halfway, the middle is at %.2f degrees\n", view[500]);
        }
    }
    clEnqueueReadBuffer(queue, buffers[0], CL_TRUE, 0, sizeof rod, rod, 0, NULL, NULL);
    printf("the middle is now at %.2f degrees\n", rod[500]);
    return 0;
}
