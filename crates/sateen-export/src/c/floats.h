#define @BITS(N, T, U) \
    @PRIMITIVE U @bits_##N(T a) { union { T value; U bits; } both; both.value = a; return both.bits; } \
    @PRIMITIVE T @from_bits_##N(U a) { union { T value; U bits; } both; both.bits = a; return both.value; }
@BITS(f32, float, uint32_t)
@BITS(f64, double, uint64_t)

#ifdef __CUDA_ARCH__
/* Each of these instructions rounds to nearest and keeps subnormals, whatever -ftz, -fmad and -prec-div say. */
#define @ARITHMETIC(NAME, N, T, R, PTX, SYMBOL) \
    @PRIMITIVE T @##NAME##_##N(T a, T b) { T r; asm(PTX ".rn." #N " %0, %1, %2;" : "=" R(r) : R(a), R(b)); return r; }
#define @COMPARISON(NAME, N, T, R, PTX, SYMBOL) \
    @PRIMITIVE bool @##NAME##_##N(T a, T b) { \
        uint32_t r; \
        asm("set." PTX ".u32." #N " %0, %1, %2;" : "=r"(r) : R(a), R(b)); \
        return r != 0; \
    }
#define @SIGNS(N, T, R, BUILTIN, PTX, SIGN, MAGNITUDE) \
    @PRIMITIVE T @negate_##N(T a) { T r; asm("xor." PTX " %0, %1, " #SIGN ";" : "=" R(r) : R(a)); return r; } \
    @PRIMITIVE T @abs_##N(T a) { T r; asm("and." PTX " %0, %1, " #MAGNITUDE ";" : "=" R(r) : R(a)); return r; }
@PRIMITIVE float @f32_from_f64(double a) { float r; asm("cvt.rn.f32.f64 %0, %1;" : "=f"(r) : "d"(a)); return r; }
@PRIMITIVE double @f64_from_f32(float a) { double r; asm("cvt.f64.f32 %0, %1;" : "=d"(r) : "f"(a)); return r; }
#else
/* Compilers contract a * b + c whatever a pragma says. They cannot once the product has passed through one of these. */
#if defined(__GNUC__) && defined(__SSE2__)
#define @ROUNDED_f32(r) __asm__("" : "+x"(r))
#define @ROUNDED_f64(r) __asm__("" : "+x"(r))
#elif defined(__GNUC__) && defined(__aarch64__)
#define @ROUNDED_f32(r) __asm__("" : "+w"(r))
#define @ROUNDED_f64(r) __asm__("" : "+w"(r))
#else
#if defined(__GNUC__) && defined(__ARM_FP) && (__ARM_FP & 4)
#define @ROUNDED_f32(r) __asm__("" : "+t"(r))
#else
#define @ROUNDED_f32(r) do { volatile float kept = r; r = kept; } while (0)
#endif
#define @ROUNDED_f64(r) do { volatile double kept = r; r = kept; } while (0)
#endif
#define @ARITHMETIC(NAME, N, T, R, PTX, SYMBOL) \
    @PRIMITIVE T @##NAME##_##N(T a, T b) { T r = a SYMBOL b; @ROUNDED_##N(r); return r; }
#define @COMPARISON(NAME, N, T, R, PTX, SYMBOL) @PRIMITIVE bool @##NAME##_##N(T a, T b) { return a SYMBOL b; }
#ifdef __GNUC__
#define @ABS(N, BUILTIN, MAGNITUDE, a) BUILTIN(a)
#else
#define @ABS(N, BUILTIN, MAGNITUDE, a) @from_bits_##N(@bits_##N(a) & MAGNITUDE)
#endif
#define @SIGNS(N, T, R, BUILTIN, PTX, SIGN, MAGNITUDE) \
    @PRIMITIVE T @negate_##N(T a) { return -a; } \
    @PRIMITIVE T @abs_##N(T a) { return @ABS(N, BUILTIN, MAGNITUDE, a); }
@PRIMITIVE float @f32_from_f64(double a) { return (float)a; }
@PRIMITIVE double @f64_from_f32(float a) { return (double)a; }
#endif

#define @FLOAT(N, T, R) \
    @ARITHMETIC(add, N, T, R, "add", +) \
    @ARITHMETIC(subtract, N, T, R, "sub", -) \
    @ARITHMETIC(multiply, N, T, R, "mul", *) \
    @ARITHMETIC(divide, N, T, R, "div", /) \
    @COMPARISON(less, N, T, R, "lt", <) \
    @COMPARISON(lessequal, N, T, R, "le", <=) \
    @COMPARISON(equal, N, T, R, "eq", ==)
@FLOAT(f32, float, "f")
@FLOAT(f64, double, "d")
@SIGNS(f32, float, "f", __builtin_fabsf, "b32", 0x80000000, 0x7fffffff)
@SIGNS(f64, double, "d", __builtin_fabs, "b64", 0x8000000000000000, 0x7fffffffffffffff)
