// local size: 32
// Each half of a group has a job of its own.
#define N 16
kernel void solve(global float *m, local float *pivot, local float *rows, local float *columns, int n, int start)
{
    const int lid = get_local_id(0), block = start + (get_group_id(0) + 1) * N;
    int j;
    if (lid < N) {
        j = lid;
        for (int i = 0; i < N / 2; i++)
            pivot[i * N + j] = m[(start + i) * n + start + j];
        for (int i = 0; i < N; i++)
            rows[i * N + j] = m[(start + i) * n + block + j];
    } else {
        j = lid - N;
        for (int i = N / 2; i < N; i++)
            pivot[i * N + j] = m[(start + i) * n + start + j];
        for (int i = 0; i < N; i++)
            columns[i * N + j] = m[(block + i) * n + start + j];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 0; i < N; i++)
        for (int k = 0; k < i; k++) {
            if (lid < N)
                rows[i * N + j] -= pivot[i * N + k] * rows[k * N + j];
            else
                columns[j * N + i] -= columns[j * N + k] * pivot[k * N + i];
        }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 0; i < N; i++) {
        if (lid < N)
            m[(start + i) * n + block + j] = rows[i * N + j];
        else
            m[(block + i) * n + start + j] = columns[i * N + j];
    }
}
