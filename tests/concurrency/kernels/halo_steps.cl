// local size: 16,16
// Several steps of a stencil at once: tiles overlap, and the valid part shrinks with each step.
#define SIDE 16
#define WITHIN(x, low, high) ((x) >= (low) && (x) <= (high))
kernel void diffuse(global const float *in, global float *out, int steps, int width, int height, int rim)
{
    local float now[SIDE][SIDE], next[SIDE][SIDE];
    const int lx = get_local_id(0), ly = get_local_id(1), inner = SIDE - 2 * steps;
    const int left = inner * get_group_id(0) - rim, top = inner * get_group_id(1) - rim;
    const int x = left + lx, y = top + ly;
    if (WITHIN(x, 0, width - 1) && WITHIN(y, 0, height - 1))
        now[ly][lx] = in[y * width + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    const int x0 = left < 0 ? -left : 0, x1 = left + SIDE > width ? width - 1 - left : SIDE - 1;
    const int y0 = top < 0 ? -top : 0, y1 = top + SIDE > height ? height - 1 - top : SIDE - 1;
    const int w = lx - 1 < x0 ? x0 : lx - 1, e = lx + 1 > x1 ? x1 : lx + 1;
    const int n = ly - 1 < y0 ? y0 : ly - 1, s = ly + 1 > y1 ? y1 : ly + 1;
    bool fresh;
    for (int i = 0; i < steps; i++) {
        fresh = false;
        if (WITHIN(lx, i + 1, SIDE - i - 2) && WITHIN(ly, i + 1, SIDE - i - 2) && WITHIN(lx, x0, x1) && WITHIN(ly, y0, y1)) {
            fresh = true;
            next[ly][lx] = 0.25f * (now[n][lx] + now[s][lx] + now[ly][w] + now[ly][e]);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (i == steps - 1)
            break;
        if (fresh)
            now[ly][lx] = next[ly][lx];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (fresh)
        out[y * width + x] = next[ly][lx];
}
