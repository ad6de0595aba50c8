// local size: 128
// The same in one dimension, with local memory that the host sizes.
kernel void cheapest(global const int *cost, global int *best, local int *now, local int *next, int steps, int width, int rim, int reach)
{
    const int size = get_local_size(0), lid = get_local_id(0);
    const int left = (size - 2 * steps * reach) * get_group_id(0) - rim, x = left + lid;
    const int low = max(-left, 0), high = min(width - 1 - left, size - 1);
    if (x >= 0 && x < width)
        now[lid] = cost[x];
    barrier(CLK_LOCAL_MEM_FENCE);
    int fresh = 0;
    for (int i = 0; i < steps; i++) {
        fresh = lid > i && lid < size - i - 1 && lid >= low && lid <= high;
        if (fresh)
            next[lid] = min(now[max(lid - 1, low)], now[min(lid + 1, high)]) + cost[(i + 1) * width + x];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (fresh)
            now[lid] = next[lid];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (fresh)
        best[x] = next[lid];
}
