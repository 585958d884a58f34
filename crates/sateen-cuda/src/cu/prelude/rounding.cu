// Rounding floats to whole numbers.

#define ROUNDINGS(T, R) \
    INLINE T round_nearest(T a) { T r; asm("cvt.rni." #T "." #T " %0, %1;" : "=" R(r) : R(a)); return r; } \
    INLINE T round_down(T a) { T r; asm("cvt.rmi." #T "." #T " %0, %1;" : "=" R(r) : R(a)); return r; } \
    INLINE T round_up(T a) { T r; asm("cvt.rpi." #T "." #T " %0, %1;" : "=" R(r) : R(a)); return r; } \
    INLINE T round_zero(T a) { T r; asm("cvt.rzi." #T "." #T " %0, %1;" : "=" R(r) : R(a)); return r; } \
    INLINE i32 truncate_i32(T a) { i32 r; asm("cvt.rzi.s32." #T " %0, %1;" : "=r"(r) : R(a)); return a == a ? r : 0; } \
    INLINE u32 truncate_u32(T a) { u32 r; asm("cvt.rzi.u32." #T " %0, %1;" : "=r"(r) : R(a)); return a == a ? r : 0; } \
    INLINE i64 truncate_i64(T a) { i64 r; asm("cvt.rzi.s64." #T " %0, %1;" : "=l"(r) : R(a)); return a == a ? r : 0; } \
    INLINE u64 truncate_u64(T a) { u64 r; asm("cvt.rzi.u64." #T " %0, %1;" : "=l"(r) : R(a)); return a == a ? r : 0; }
ROUNDINGS(f32, "f")
ROUNDINGS(f64, "d")
