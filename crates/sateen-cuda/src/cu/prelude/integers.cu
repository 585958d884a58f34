// Single instructions on integers.

INLINE i32 multiply_high(i32 a, i32 b) { i32 r; asm("mul.hi.s32 %0, %1, %2;" : "=r"(r) : "r"(a), "r"(b)); return r; }
INLINE u32 multiply_high(u32 a, u32 b) { return (u64)a * b >> 32; }
INLINE i64 multiply_high(i64 a, i64 b) { i64 r; asm("mul.hi.s64 %0, %1, %2;" : "=l"(r) : "l"(a), "l"(b)); return r; }
INLINE u64 multiply_high(u64 a, u64 b) { u64 r; asm("mul.hi.u64 %0, %1, %2;" : "=l"(r) : "l"(a), "l"(b)); return r; }
INLINE u32 leading_zeros(u32 a) { u32 r; asm("clz.b32 %0, %1;" : "=r"(r) : "r"(a)); return r; }
INLINE u32 leading_zeros(u64 a) { u32 r; asm("clz.b64 %0, %1;" : "=r"(r) : "l"(a)); return r; }
