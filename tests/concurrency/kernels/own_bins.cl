// local size: 32
// Data chooses among bins, but each work-item has its own.
kernel void count(global const uchar *in, global uint *out, local uint *bins, int n)
{
    const int lid = get_local_id(0), size = get_local_size(0);
    for (int bin = 0; bin < 16; bin++)
        bins[bin * size + lid] = 0;
    for (int i = get_global_id(0); i < n; i += get_global_size(0))
        bins[(in[i] >> 4) * size + lid]++;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lid < 16) {
        uint sum = 0;
        for (int i = 0; i < size; i++)
            sum += bins[lid * size + i];
        out[get_group_id(0) * 16 + lid] = sum;
    }
}
