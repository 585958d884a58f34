/* Integers wrap, which in C only unsigned ones do. A shift's count is taken modulo the width. */
#define @INTEGER(N, T, U, LAST) \
    @PRIMITIVE T @negate_##N(T a) { return (T)(0u - (U)a); } \
    @PRIMITIVE T @not_##N(T a) { return ~a; } \
    @PRIMITIVE T @add_##N(T a, T b) { return (T)((U)a + (U)b); } \
    @PRIMITIVE T @subtract_##N(T a, T b) { return (T)((U)a - (U)b); } \
    @PRIMITIVE T @multiply_##N(T a, T b) { return (T)((U)a * (U)b); } \
    @PRIMITIVE T @divide_##N(T a, T b) { return b == 0 ? 0 : a / b; } \
    @PRIMITIVE T @and_##N(T a, T b) { return a & b; } \
    @PRIMITIVE T @or_##N(T a, T b) { return a | b; } \
    @PRIMITIVE T @xor_##N(T a, T b) { return a ^ b; } \
    @PRIMITIVE T @shiftleft_##N(T a, T b) { return (T)((U)a << (b & LAST)); } \
    @PRIMITIVE T @shiftright_##N(T a, T b) { return a >> (b & LAST); } \
    @PRIMITIVE bool @less_##N(T a, T b) { return a < b; } \
    @PRIMITIVE bool @lessequal_##N(T a, T b) { return a <= b; } \
    @PRIMITIVE bool @equal_##N(T a, T b) { return a == b; } \
    @FUNCTION T @leadingzeros_##N(T a) { \
        T zeros = LAST + 1; \
        U rest = (U)a; \
        for (int step = (LAST + 1) / 2; step > 0; step /= 2) \
            if (rest >> step) rest >>= step, zeros -= (T)step; \
        return zeros - (T)rest; \
    }
@INTEGER(i32, int32_t, uint32_t, 31)
@INTEGER(u32, uint32_t, uint32_t, 31)
@INTEGER(i64, int64_t, uint64_t, 63)
@INTEGER(u64, uint64_t, uint64_t, 63)

@PRIMITIVE int32_t @multiplyhigh_i32(int32_t a, int32_t b) { return (int32_t)((int64_t)a * b >> 32); }
@PRIMITIVE uint32_t @multiplyhigh_u32(uint32_t a, uint32_t b) { return (uint32_t)((uint64_t)a * b >> 32); }
@FUNCTION uint64_t @multiplyhigh_u64(uint64_t a, uint64_t b) {
    const uint64_t a0 = (uint32_t)a, a1 = a >> 32, b0 = (uint32_t)b, b1 = b >> 32;
    const uint64_t middle = a1 * b0 + (a0 * b0 >> 32);
    return a1 * b1 + (middle >> 32) + ((a0 * b1 + (uint32_t)middle) >> 32);
}
@FUNCTION int64_t @multiplyhigh_i64(int64_t a, int64_t b) {
    return (int64_t)(@multiplyhigh_u64((uint64_t)a, (uint64_t)b) - (uint64_t)(a < 0 ? b : 0) - (uint64_t)(b < 0 ? a : 0));
}

@PRIMITIVE bool @not_bool(bool a) { return !a; }
@PRIMITIVE bool @and_bool(bool a, bool b) { return a && b; }
@PRIMITIVE bool @or_bool(bool a, bool b) { return a || b; }
@PRIMITIVE bool @xor_bool(bool a, bool b) { return a != b; }
@PRIMITIVE bool @less_bool(bool a, bool b) { return !a && b; }
@PRIMITIVE bool @lessequal_bool(bool a, bool b) { return !a || b; }
@PRIMITIVE bool @equal_bool(bool a, bool b) { return a == b; }
