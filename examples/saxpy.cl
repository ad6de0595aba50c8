// y = a * x + y. There is nothing wrong with this one.
__kernel void saxpy(__global float *y, __global const float *x, float a, uint n)
{
    const size_t i = get_global_id(0);
    if (i < n)
        y[i] = a * x[i] + y[i];
}
