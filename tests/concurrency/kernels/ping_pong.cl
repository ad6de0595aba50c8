// local size: 64
// Two buffers that change places, in a helper.
float smooth(local float *from, local float *to, int rounds)
{
    const int lid = get_local_id(0), last = get_local_size(0) - 1;
    while (rounds-- > 0) {
        to[lid] = from[max(lid - 1, 0)] + from[min(lid + 1, last)];
        barrier(CLK_LOCAL_MEM_FENCE);
        local float *swap = from;
        from = to;
        to = swap;
    }
    return from[last - lid];
}

kernel void run(global float *data, local float *a, local float *b, int rounds)
{
    a[get_local_id(0)] = data[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = smooth(a, b, rounds);
}
