// The project of docs/tutorial.md. It and smooth.cl each have one fault.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    if (argc != 2)
        return fputs("usage: smooth RADIUS\n", stderr), 2;
    const cl_int count = 1000, radius = atoi(argv[1]);

    static char text[4096];
    FILE *file = fopen("smooth.cl", "r");
    if (!file || !fread(text, 1, sizeof text - 1, file))
        return perror("smooth.cl"), 1;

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
    cl_kernel kernel = clCreateKernel(program, "smooth", NULL);

    const size_t bytes = count * sizeof(float);
    float *samples = calloc(count, sizeof(float));
    samples[count / 2] = 90.0f;
    cl_mem in = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, samples, NULL);
    cl_mem out = clCreateBuffer(context, CL_MEM_WRITE_ONLY, bytes, NULL, NULL);

    const size_t local = 64;
    const size_t global = (count + local - 1) / local * local;
    clSetKernelArg(kernel, 0, sizeof in, &in);
    clSetKernelArg(kernel, 1, sizeof out, &out);
    clSetKernelArg(kernel, 2, sizeof count, &count);
    clSetKernelArg(kernel, 3, sizeof radius, &radius);
    clSetKernelArg(kernel, 4, (local + 2) * sizeof(float), NULL);
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &global, &local, 0, NULL, NULL);
    clEnqueueReadBuffer(queue, out, CL_TRUE, 0, bytes, samples, 0, NULL, NULL);
    printf("the spike is now %.1f high\n", samples[count / 2]);
    free(samples);
    return 0;
}
