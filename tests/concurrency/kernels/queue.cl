// local size: 64
// A local queue that is appended to a global one.
kernel void frontier(global const int *edges, global int *seen, global int *out, global int *length, int n)
{
    local int queue[512], tail, base;
    const int lid = get_local_id(0), gid = get_global_id(0);
    if (lid == 0)
        tail = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (gid < n && atomic_xchg(&seen[edges[gid]], 1) == 0)
        queue[atomic_inc(&tail)] = edges[gid];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lid == 0)
        base = atomic_add(length, tail);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = lid; i < tail; i += get_local_size(0))
        out[base + i] = queue[i];
}
