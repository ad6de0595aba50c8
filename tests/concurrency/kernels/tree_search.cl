// local size: 64
// One work-item finds the child to go to, and tells the others through global memory.
typedef struct { int keys[65], children[64]; } Node;
kernel void find(global const Node *nodes, global const int *keys, global long *current, global long *next, long depth)
{
    const int lid = get_local_id(0), group = get_group_id(0);
    for (int level = 0; level < depth; level++) {
        global const Node *node = &nodes[current[group]];
        if (node->keys[lid] <= keys[group] && node->keys[lid + 1] > keys[group])
            next[group] = node->children[lid];
        barrier(CLK_GLOBAL_MEM_FENCE);
        if (lid == 0)
            current[group] = next[group];
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
}
