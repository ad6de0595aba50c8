// Replaces each sample by the mean of those within `radius` of it.
__kernel void smooth(__global const float *in, __global float *out, int count, int radius,
                     __local float *tile)
{
    const int i = get_global_id(0), me = get_local_id(0), size = get_local_size(0);

    for (int k = me; k < size + 2 * radius; k += size)
        tile[k] = in[clamp(i - me - radius + k, 0, count - 1)];

    if (i < count) {
        float sum = 0.0f;
        for (int k = 0; k <= 2 * radius; k++)
            sum += tile[me + k];
        out[i] = sum / (2 * radius + 1);
    }
}
