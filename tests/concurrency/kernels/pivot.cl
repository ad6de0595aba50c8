// local size: 16,16
// An argument says which row and column of a tile to use, and another how long its rows are.
kernel void relax(global int *paths, int k, int pitch, int width)
{
    local int tile[16 * 17];
    const int lx = get_local_id(0), ly = get_local_id(1), i = get_global_id(1) * width + get_global_id(0);
    tile[ly * pitch + lx] = paths[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    paths[i] = min(tile[ly * pitch + lx], tile[ly * pitch + k] + tile[k * pitch + lx]);
}
