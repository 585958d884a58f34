// Single instructions on floats, each exact or correctly rounded.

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
    INLINE T magnitude(T a) { T r; asm("and." BITS " %0, %1, " MAGNITUDE ";" : "=" R(r) : R(a)); return r; }
FLOAT_INSTRUCTIONS(f32, "f", "b32", "0x7fffffff")
FLOAT_INSTRUCTIONS(f64, "d", "b64", "0x7fffffffffffffff")
