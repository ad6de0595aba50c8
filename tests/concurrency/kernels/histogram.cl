// local size: 64
// Bins that data chooses, and a table that data looks up.
kernel void count(global const uchar *in, global const uint *palette, global uint *out, int n)
{
    local uint bins[256], table[256];
    const int lid = get_local_id(0), size = get_local_size(0);
    for (int i = lid; i < 256; i += size)
        table[i] = palette[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    const uint first = table[in[get_global_id(0)]];
    for (int i = lid; i < 256; i += size)
        bins[i] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = get_global_id(0); i < n; i += get_global_size(0))
        atomic_inc(&bins[(in[i] + first) & 255]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = lid; i < 256; i += size)
        atomic_add(&out[i], bins[i]);
}
