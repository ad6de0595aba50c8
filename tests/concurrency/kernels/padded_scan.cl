// local size: 128
// A scan up and down a tree, with padding against bank conflicts and a length from the host.
#define PAD(i) ((i) + ((i) >> 4))
kernel void scan(global uint *data, global uint *totals, local uint *tree, uint n)
{
    const uint lid = get_local_id(0), size = get_local_size(0), start = 2 * size * get_group_id(0);
    tree[PAD(lid)] = start + lid < n ? data[start + lid] : 0;
    tree[PAD(lid + size)] = start + lid + size < n ? data[start + lid + size] : 0;
    uint step = 1;
    for (uint busy = size; busy > 0; busy >>= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lid < busy)
            tree[PAD(step * (2 * lid + 2) - 1)] += tree[PAD(step * (2 * lid + 1) - 1)];
        step *= 2;
    }
    if (lid == 0) {
        totals[get_group_id(0)] = tree[PAD(2 * size - 1)];
        tree[PAD(2 * size - 1)] = 0;
    }
    for (uint busy = 1; busy <= size; busy *= 2) {
        step >>= 1;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lid < busy) {
            const uint a = PAD(step * (2 * lid + 1) - 1), b = PAD(step * (2 * lid + 2) - 1), left = tree[a];
            tree[a] = tree[b];
            tree[b] += left;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    data[start + lid] = tree[PAD(lid)];
    data[start + lid + size] = tree[PAD(lid + size)];
}
