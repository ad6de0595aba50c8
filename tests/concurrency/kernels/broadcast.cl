// local size: 64
// Values that one work-item works out for all, and a loop that runs until none has anything to do.
kernel void settle(global float *data, global const float *limits, int n)
{
    local float limit, row[64];
    local int busy;
    const int lid = get_local_id(0), gid = get_global_id(0);
    if (lid == 0)
        limit = exp(limits[get_group_id(0)]) / n;
    barrier(CLK_LOCAL_MEM_FENCE);
    float value = data[gid] - limit;
    int again;
    do {
        row[lid] = value;
        if (lid == 0)
            busy = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        const float mean = 0.5f * (row[lid] + row[(lid + 1) % 64]);
        if (fabs(mean - value) > limit)
            busy = 1;
        value = mean;
        barrier(CLK_LOCAL_MEM_FENCE);
        again = busy;
        barrier(CLK_LOCAL_MEM_FENCE);
    } while (again);
    data[gid] = value;
}
