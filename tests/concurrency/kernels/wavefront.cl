// local size: 16
// A table that is filled one anti-diagonal at a time.
#define N 16
#define AT(row, column) table[(row) * (N + 1) + (column)]
int best(int a, int b, int c) { return max(a, max(b, c)); }
kernel void align(global int *scores, local int *table, int width, int gap, int diagonal)
{
    const int lid = get_local_id(0), group = get_group_id(0);
    const int corner = (diagonal - group) * N * width + group * N;
    if (lid == 0)
        AT(0, 0) = scores[corner];
    AT(0, lid + 1) = scores[corner + lid + 1];
    AT(lid + 1, 0) = scores[corner + (lid + 1) * width];
    for (int m = 0; m < N; m++) {
        if (lid <= m) {
            const int x = lid + 1, y = m - lid + 1;
            AT(y, x) = best(AT(y - 1, x - 1), AT(y, x - 1) - gap, AT(y - 1, x) - gap);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int m = N - 2; m >= 0; m--) {
        if (lid <= m) {
            const int x = lid + N - m, y = N - lid;
            AT(y, x) = best(AT(y - 1, x - 1), AT(y, x - 1) - gap, AT(y - 1, x) - gap);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int y = 0; y < N; y++)
        scores[corner + (y + 1) * width + lid + 1] = AT(y + 1, lid + 1);
}
