// local size: 256
// A reduction written out for one size, in memory that the host sizes.
#define STEP(n) if (lid < n) part[lid] += part[lid + n]
kernel void total(global const float *in, global float *out, local float *part)
{
    const int lid = get_local_id(0);
    part[lid] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    STEP(128);
    barrier(CLK_LOCAL_MEM_FENCE);
    STEP(64);
    barrier(CLK_LOCAL_MEM_FENCE);
    STEP(32);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lid == 0) {
        float sum = 0.0f;
        for (int i = 0; i < 32; i++)
            sum += part[i];
        out[get_group_id(0)] = sum;
    }
}
