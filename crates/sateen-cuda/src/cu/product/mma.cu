// Adds the product of 16 × 4·STEPS and 4·STEPS × 8 doubles to a warp's sums, on the tensor cores. With g = lane / 4 and
// t = lane % 4, a lane holds a[2s + h] = A[g + 8h][t + 4s], b[s] = B[t + 4s][g], and C[g + 8h][2t + j] as c_hj.
template <int STEPS> INLINE void mma(f64& c00, f64& c01, f64& c10, f64& c11, const f64* a, const f64* b) {
#if __CUDA_ARCH__ >= 900
    if constexpr (STEPS == 1) {
        asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
            : "+d"(c00), "+d"(c01), "+d"(c10), "+d"(c11) : "d"(a[0]), "d"(a[1]), "d"(b[0]));
    } else {
        static_assert(STEPS == 2);
        asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 "
            "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
            : "+d"(c00), "+d"(c01), "+d"(c10), "+d"(c11) : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(b[0]), "d"(b[1]));
    }
#else
    EACH(s, STEPS) EACH(h, 2) {
        f64 &c0 = h ? c10 : c00, &c1 = h ? c11 : c01;
        asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
            : "+d"(c0), "+d"(c1) : "d"(a[2 * s + h]), "d"(b[s]));
    }
#endif
}
