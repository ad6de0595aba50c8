// One step of heat flow along a rod. The kernel is right; its host, heat.c, is not.
__kernel void step_heat(__global const float *from, __global float *to, int length)
{
    const int i = get_global_id(0);
    if (i < length)
        to[i] = (from[max(i - 1, 0)] + from[i] + from[min(i + 1, length - 1)]) / 3.0f;
}
