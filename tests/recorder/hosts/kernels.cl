// The kernels of host.c and host.py.
__kernel void fill(__global int *out, int value)
{
    out[get_global_id(0)] = value;
}

__kernel void reverse(__global int *data, __local int *tile)
{
    tile[get_local_id(0)] = data[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = tile[get_local_size(0) - 1 - get_local_id(0)];
}

typedef struct { char tag; int count; } Padded;

__kernel void unpack(__global int *out, Padded padded)
{
    out[get_global_id(0)] = padded.tag + padded.count;
}

__kernel void sample(__read_only image2d_t image, sampler_t sampler, __global float4 *out)
{
    out[get_global_id(0)] = read_imagef(image, sampler, (int2)(get_global_id(0), 0));
}
