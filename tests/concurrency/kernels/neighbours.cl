// local size: 128
// Lists of particles whose places come from a table, staged in arrays of an odd length.
#define PER_CELL 100
typedef struct { int start, count, near[8]; } Cell;
typedef struct { int cells; float scale; } Settings;
kernel void forces(Settings settings, global const Cell *cells, global const float4 *at, global float4 *force)
{
    local float4 mine[PER_CELL], theirs[PER_CELL];
    const int cell = get_group_id(0), lid = get_local_id(0);
    if (cell < settings.cells) {
        const int start = cells[cell].start;
        int i = lid;
        while (i < PER_CELL) {
            mine[i] = at[start + i];
            i += 128;
        }
        for (int k = 0; k < 1 + cells[cell].count; k++) {
            const int other = k == 0 ? cell : cells[cell].near[k - 1];
            for (i = lid; i < PER_CELL; i += 128)
                theirs[i] = at[cells[other].start + i];
            barrier(CLK_LOCAL_MEM_FENCE);
            for (i = lid; i < PER_CELL; i += 128)
                for (int j = 0; j < PER_CELL; j++)
                    force[start + i] += settings.scale * (mine[i] - theirs[j]);
            barrier(CLK_LOCAL_MEM_FENCE);
        }
    }
}
