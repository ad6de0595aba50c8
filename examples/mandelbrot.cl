// It builds on its author's device, and fails on any that lacks double precision.
__kernel void mandelbrot(__global uint *counts, float left, float top, float pixel)
{
    const size_t column = get_global_id(0), row = get_global_id(1);
    const float2 c = (float2)(left + pixel * column, top + pixel * row);

    double x = 0, y = 0;
    uint count = 0;
    while (count < 1000 && x * x + y * y < 4) {
        const double real = x * x - y * y + c.x;
        y = 2 * x * y + c.y;
        x = real;
        count++;
    }
    counts[row * get_global_size(0) + column] = count;
}
