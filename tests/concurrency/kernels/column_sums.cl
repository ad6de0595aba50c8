// local size: 16,16
// A tree over the rows of a tile, in a launch whose first dimension has one group.
kernel void weigh(global const float *in, global const float *weights, global float *sums, local float *inputs, local float *tile, int hidden)
{
    const int lx = get_local_id(0), ly = get_local_id(1), group = get_group_id(1);
    if (lx == 0)
        inputs[ly] = in[16 * group + ly];
    barrier(CLK_LOCAL_MEM_FENCE);
    tile[ly * 16 + lx] = weights[(16 * group + ly) * hidden + lx] * inputs[ly];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int span = 2; span <= 16; span = span * 2) {
        if (ly % span == 0)
            tile[ly * 16 + lx] = tile[ly * 16 + lx] + tile[(ly + span / 2) * 16 + lx];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (lx == 0)
        sums[group * hidden + ly] = tile[ly];
}
