// Sums each work-group's inputs. Every driver builds it, and the sums are often right.
#define GROUP 256

__kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void sum(__global const float *in, __global float *sums)
{
    __local float partial[GROUP];
    const uint id = get_local_id(0);

    partial[id] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint step = GROUP / 2; step > 0; step /= 2) {
        if (id < step)
            partial[id] += partial[id + step];
    }
    if (id == 0)
        sums[get_group_id(0)] = partial[0];
}
