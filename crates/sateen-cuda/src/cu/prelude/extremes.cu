// The lesser and the greater of two floats, or a NaN if either is one.

#if __CUDA_ARCH__ >= 800
INLINE f32 lesser(f32 a, f32 b) { f32 r; asm("min.NaN.f32 %0, %1, %2;" : "=f"(r) : "f"(a), "f"(b)); return r; }
INLINE f32 greater(f32 a, f32 b) { f32 r; asm("max.NaN.f32 %0, %1, %2;" : "=f"(r) : "f"(a), "f"(b)); return r; }
#else
// These serve only where `b` is neither zero nor NaN.
INLINE f32 lesser(f32 a, f32 b) { return select(b < a, b, a); }
INLINE f32 greater(f32 a, f32 b) { return select(a < b, b, a); }
#endif
