// local size: 32,4
// A tile with a rim whose width is an argument, loaded by as many rounds as it takes.
kernel void blur(read_only image2d_t in, write_only image2d_t out, local float4 *tile, int radius, int width, int height)
{
    const int lx = get_local_id(0), ly = get_local_id(1), sx = get_local_size(0), sy = get_local_size(1);
    const int pitch = sx + 2 * radius, cells = pitch * (sy + 2 * radius);
    const int2 corner = (int2)(get_group_id(0) * sx - radius, get_group_id(1) * sy - radius);
    for (int i = ly * sx + lx; i < cells; i += sx * sy)
        tile[i] = read_imagef(in, corner + (int2)(i % pitch, i / pitch));
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_global_id(0) >= width || get_global_id(1) >= height)
        return;
    float4 sum = 0.0f;
    for (int y = 0; y <= 2 * radius; y++)
        for (int x = 0; x <= 2 * radius; x++)
            sum += tile[(ly + y) * pitch + lx + x];
    write_imagef(out, (int2)(get_global_id(0), get_global_id(1)), sum);
}
