// local size: 256
// A reduction in which the last group has less to do.
#define SIZE 256
kernel void total(global float *values, long count, int spacing, int groups)
{
    local float part[SIZE];
    const int lid = get_local_id(0), group = get_group_id(0), i = group * SIZE + lid;
    const int rest = SIZE - (groups * SIZE - count);
    part[lid] = i < count ? values[i * spacing] : 0.0f;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (rest == SIZE || group != groups - 1) {
        for (int span = 2; span <= SIZE; span *= 2) {
            if ((lid + 1) % span == 0)
                part[lid] += part[lid - span / 2];
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        if (lid == SIZE - 1)
            values[group * SIZE * spacing] = part[lid];
    } else {
        int whole = 0;
        for (int span = 2; span <= SIZE; span *= 2)
            if (rest >= span)
                whole = span;
        for (int span = 2; span <= whole; span *= 2) {
            if ((lid + 1) % span == 0 && lid < whole)
                part[lid] += part[lid - span / 2];
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        if (lid == whole - 1)
            values[group * SIZE * spacing] = part[lid];
    }
}
