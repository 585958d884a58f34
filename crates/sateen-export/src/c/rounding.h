/* Whole numbers near a float, with its sign. Adding SHIFTER, the least float whose neighbours are 1 apart, drops a fraction. */
#define @ROUNDINGS(N, T, U, SHIFTER) \
    @PRIMITIVE T @with_sign_##N(T size, T a) { \
        return @from_bits_##N(@bits_##N(@abs_##N(size)) | (@bits_##N(a) & ~(~(U)0 >> 1))); \
    } \
    @FUNCTION T @nearest_##N(T a) { \
        const T size = @abs_##N(a); \
        return @less_##N(size, SHIFTER) ? @with_sign_##N(@subtract_##N(@add_##N(size, SHIFTER), SHIFTER), a) : a; \
    } \
    @FUNCTION T @down_##N(T a) { const T r = @nearest_##N(a); return @less_##N(a, r) ? @subtract_##N(r, 1) : r; } \
    @FUNCTION T @up_##N(T a) { return @negate_##N(@down_##N(@negate_##N(a))); } \
    @FUNCTION T @zero_##N(T a) { return @with_sign_##N(@down_##N(@abs_##N(a)), a); }
@ROUNDINGS(f32, float, uint32_t, 8388608.0f)
@ROUNDINGS(f64, double, uint64_t, 4503599627370496.0)

/* A float becomes an integer by truncating and saturating, with 0 for NaN. */
#define @TRUNCATION(N, T, M, I, LEAST, MOST) \
    @FUNCTION I @##M##_from_##N(T a) { \
        if (!@equal_##N(a, a)) return 0; \
        return @lessequal_##N(a, (T)(LEAST)) ? (LEAST) : @lessequal_##N((T)(MOST), a) ? (MOST) : (I)a; \
    }
#define @TRUNCATIONS(N, T) \
    @TRUNCATION(N, T, i32, int32_t, -0x7fffffff - 1, 0x7fffffff) \
    @TRUNCATION(N, T, u32, uint32_t, 0u, 0xffffffffu) \
    @TRUNCATION(N, T, i64, int64_t, -0x7fffffffffffffff - 1, 0x7fffffffffffffff) \
    @TRUNCATION(N, T, u64, uint64_t, 0u, 0xffffffffffffffffu)
@TRUNCATIONS(f32, float)
@TRUNCATIONS(f64, double)
