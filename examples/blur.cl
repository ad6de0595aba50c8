// A three-point blur. It may hang when the width is no multiple of the work-group's size.
#define TILE 64

__kernel __attribute__((reqd_work_group_size(TILE, 1, 1)))
void blur(__global const float *in, __global float *out, int width)
{
    __local float tile[TILE];
    const int x = get_global_id(0);
    const int id = get_local_id(0);
    if (x >= width)
        return;

    tile[id] = in[x];
    barrier(CLK_LOCAL_MEM_FENCE);

    const float left = id > 0 ? tile[id - 1] : in[max(x - 1, 0)];
    const float right = id < TILE - 1 && x + 1 < width ? tile[id + 1] : in[min(x + 1, width - 1)];
    out[x] = (left + 2.0f * tile[id] + right) / 4.0f;
}
