// Single instructions, each exact or correctly rounded.

// The compiler would turn a select of floats into a minimum or a maximum, which loses the sign of zero.
#define FLOAT_INSTRUCTIONS(T, R, BITS, MAGNITUDE) \
    INLINE T select(bool mask, T a, T b) { \
        T r; \
        asm("{.reg .pred p; setp.ne.u32 p, %3, 0; selp." #T " %0, %1, %2, p;}" \
            : "=" R(r) : R(a), R(b), "r"((u32)mask)); \
        return r; \
    } \
    INLINE T fused(T a, T b, T c) { \
        T r; \
        asm("fma.rn." #T " %0, %1, %2, %3;" : "=" R(r) : R(a), R(b), R(c)); \
        return r; \
    } \
    INLINE T root(T a) { T r; asm("sqrt.rn." #T " %0, %1;" : "=" R(r) : R(a)); return r; } \
    INLINE T magnitude(T a) { T r; asm("and." BITS " %0, %1, " MAGNITUDE ";" : "=" R(r) : R(a)); return r; } \
    INLINE T round_nearest(T a) { T r; asm("cvt.rni." #T "." #T " %0, %1;" : "=" R(r) : R(a)); return r; } \
    INLINE T round_down(T a) { T r; asm("cvt.rmi." #T "." #T " %0, %1;" : "=" R(r) : R(a)); return r; } \
    INLINE T round_up(T a) { T r; asm("cvt.rpi." #T "." #T " %0, %1;" : "=" R(r) : R(a)); return r; } \
    INLINE T round_zero(T a) { T r; asm("cvt.rzi." #T "." #T " %0, %1;" : "=" R(r) : R(a)); return r; } \
    INLINE i32 truncate_i32(T a) { i32 r; asm("cvt.rzi.s32." #T " %0, %1;" : "=r"(r) : R(a)); return a == a ? r : 0; } \
    INLINE u32 truncate_u32(T a) { u32 r; asm("cvt.rzi.u32." #T " %0, %1;" : "=r"(r) : R(a)); return a == a ? r : 0; } \
    INLINE i64 truncate_i64(T a) { i64 r; asm("cvt.rzi.s64." #T " %0, %1;" : "=l"(r) : R(a)); return a == a ? r : 0; } \
    INLINE u64 truncate_u64(T a) { u64 r; asm("cvt.rzi.u64." #T " %0, %1;" : "=l"(r) : R(a)); return a == a ? r : 0; }
FLOAT_INSTRUCTIONS(f32, "f", "b32", "0x7fffffff")
FLOAT_INSTRUCTIONS(f64, "d", "b64", "0x7fffffffffffffff")

INLINE i32 multiply_high(i32 a, i32 b) { i32 r; asm("mul.hi.s32 %0, %1, %2;" : "=r"(r) : "r"(a), "r"(b)); return r; }
INLINE u32 multiply_high(u32 a, u32 b) { return (u64)a * b >> 32; }
INLINE i64 multiply_high(i64 a, i64 b) { i64 r; asm("mul.hi.s64 %0, %1, %2;" : "=l"(r) : "l"(a), "l"(b)); return r; }
INLINE u64 multiply_high(u64 a, u64 b) { u64 r; asm("mul.hi.u64 %0, %1, %2;" : "=l"(r) : "l"(a), "l"(b)); return r; }
INLINE u32 leading_zeros(u32 a) { u32 r; asm("clz.b32 %0, %1;" : "=r"(r) : "r"(a)); return r; }
INLINE u32 leading_zeros(u64 a) { u32 r; asm("clz.b64 %0, %1;" : "=r"(r) : "l"(a)); return r; }

INLINE f32 widen(f16 a) { f32 r; asm("cvt.f32.f16 %0, %1;" : "=f"(r) : "h"(a.bits)); return r; }
INLINE f16 to_f16(f32 a) { f16 r; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(r.bits) : "f"(a)); return r; }

#if __CUDA_ARCH__ >= 800
INLINE bf16 to_bf16(f32 a) { bf16 r; asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(r.bits) : "f"(a)); return r; }
INLINE f32 lesser(f32 a, f32 b) { f32 r; asm("min.NaN.f32 %0, %1, %2;" : "=f"(r) : "f"(a), "f"(b)); return r; }
INLINE f32 greater(f32 a, f32 b) { f32 r; asm("max.NaN.f32 %0, %1, %2;" : "=f"(r) : "f"(a), "f"(b)); return r; }
#else
INLINE bf16 to_bf16(f32 a) {
    const u32 bits = as<u32>(a);
    return {(u16)(a == a ? (bits + 0x7fff + (bits >> 16 & 1)) >> 16 : 0x7fff)};
}
// These serve only where `b` is neither zero nor NaN.
INLINE f32 lesser(f32 a, f32 b) { return select(b < a, b, a); }
INLINE f32 greater(f32 a, f32 b) { return select(a < b, b, a); }
#endif

// Every kernel starts with this. From compute capability 9.0 on it is launched before the one ahead of it has ended,
// which hides the gap between them, and must not touch memory until then. A large kernel lets the next one start only
// as its own blocks end: blocks that came sooner would crowd the multiprocessors that happened to have room.
INLINE void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
    asm volatile("{.reg .pred small; setp.le.u32 small, %0, 128;"
                 "griddepcontrol.wait; @small griddepcontrol.launch_dependents;}"
                 :: "r"(gridDim.x * gridDim.y) : "memory");
#endif
}
