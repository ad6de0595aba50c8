// local size: 256
// Phases over a group's own stretch of global memory, with lengths that come in a struct.
typedef struct { int rows, columns, count, frame; } Shape;
kernel void phases(constant Shape *shape, global const float *in, global float *scratch, global float *out)
{
    const int lid = get_local_id(0), group = get_group_id(0);
    global float *own = scratch + group * shape->count;
    if (shape->frame != 0) {
        for (int i = lid; i < shape->count; i += 256)
            own[i] = in[i] * group;
        barrier(CLK_GLOBAL_MEM_FENCE);
        int column = lid;
        while (column < shape->columns) {
            float sum = 0.0f;
            for (int i = column * shape->rows; i < (column + 1) * shape->rows; i++)
                sum += own[i];
            out[group * shape->columns + column] = sum;
            column += 256;
        }
    }
}
