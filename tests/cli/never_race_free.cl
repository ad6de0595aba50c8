// Every kernel here races or diverges in some launch with groups of 64. They are model-labelled.
#define G get_global_id(0)
#define L get_local_id(0)
#define B barrier(CLK_LOCAL_MEM_FENCE)
typedef union { int i; char c[4]; } U; typedef struct { int a, b; } S;
int next(int *c) { return (*c)++; }
kernel void k1(global int *o) { uchar i = G; o[i] = G; }
kernel void k2(global U *o) { o[G].i = 1; o[G + 1].c[2] = 2; }
kernel void k3(global int *o) { int i = G; int *p = &i; *p = 0; o[i] = G; }
kernel void k4(global int *o) { int a[2] = {G, 0}; o[a[o[1000+G] & 1]] = G; }
kernel void k5(global float *o) { vstore3((float3)(G), G, o); o[3 * G + 3] = 1; }
kernel void k6(global float3 *o) { o[G] = G; ((global float *)o)[4 * G + 4] = 2; }
kernel void k7(global int *o, int n) { local int t[64]; t[L] = 1; if (n) goto skip; B; skip: o[G] = t[63 - L]; }
kernel void k8(global int *o, int n) { local int t[64]; t[L] = G; switch (n) { case 7: B; case 8: o[G] = t[0]; } }
kernel void k9(global float *o) { float x; o[G] = fract(1.5f * G, o + 5); }
kernel void k10(global int *o) { o[(int)(G * 0.5f)] = G; }
kernel void k11(global int *o) { int2 v = (int2)(G, 0); v = v.yx; o[v.x] = G; }
kernel void k12(global int *o) { S s = {G, 0}, t = s; t.a = t.b; o[t.a] = G; }
kernel void k13(global int *o, int n) { local int t[64]; for (int i = 0; i < n; i++) { t[L] = i; B; if (i == 77) continue; o[G] = t[0]; B; } o[G] += t[1]; t[L] = 0; }
kernel void k14(global int *o) { o[G] = 1; barrier(CLK_GLOBAL_MEM_FENCE); o[G + 1] = 2; }
kernel void k15(global int *o, global int *in) { global int *p = in[G] ? o + G : o; *p = G; }
kernel void k16(global int *o) { int c = 0; o[G * next(&c)] = G; }
kernel void k17(global int *o) { o[mul24((int)G, 0) + min((int)G, 1000)] = G; }
kernel void k18(global int *o, int n) { int i = G; do { o[i] = G; i += n; } while (i < 100000); }
kernel void k19(global int *o, global const int *in) { local int t[64]; if (L == 0) t[0] = 1; B; if (in[G] == 12345) B; o[G] = t[0]; }
kernel void k20(global half *o) { vstore_half(1.0f * G, G / 2, o); }
kernel void k21(write_only image2d_t o) { write_imagef(o, (int2)(G, 0), get_global_id(1)); }
kernel void k22(global int *o) { size_t a = (size_t)(o + G); *(global int *)(a & ~7) = G; }
kernel void k23(global int *o) { o[G] = ({ o[0]; }); }
kernel void k24(global int *o) { atomic_inc(o); if (G == 999999) o[0] = 0; }
kernel void k25(global int *o) { o[G ^ (G >> 20 & 1) << 20] = G; }
kernel void k26(global int *o, int n) { local int t[64]; t[L] = G; n > 5 && (B, 1); o[G] = t[0]; }
kernel void k27(global int *o) { o[as_int(as_float((int)G) * 0.0f)] = G; }
kernel void k28(global S *o) { S s = o[G + 1]; o[G].b = s.a; }
kernel void k29(global int *o, global int *in) { o[0] = in[G]; }
kernel void k30(global int *o) { int x = 1; for (int i = 0; i < G; i++) x = 2; o[0] = x; }
kernel void k31(global int *o) { o[G << 33] = 1; o[(uint)G << 31] = G; }
kernel void k32(global int *o) { o[rotate((uint)G, 1u) & 0xfffffff0] = G; }
