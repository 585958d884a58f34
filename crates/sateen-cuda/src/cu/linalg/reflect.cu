// Householder's reflections of vectors that lie as rows, one by one and in blocks. Every sum has the order that it has in
// `householder.rs` of `sateen-linalg`, and so the host's bits. A block has 256 threads unless its kernel says otherwise.

template <class R> INLINE R imaginary_part(R) { return 0; }
template <class R> INLINE R imaginary_part(Complex<R> x) { return x.im; }
template <class R> INLINE void set_imaginary(R&, R) {}
template <class R> INLINE void set_imaginary(Complex<R>& x, R im) { x.im = im; }
template <class R> INLINE R plus(R a, R b) { return a + b; }
template <class R> INLINE Complex<R> plus(Complex<R> a, Complex<R> b) { return {a.re + b.re, a.im + b.im}; }
template <class R> INLINE R product(R a, R b) { return a * b; }
template <class R> INLINE Complex<R> product(Complex<R> a, Complex<R> b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

// The bits of the greater magnitude of its parts as an f64, which are in the order of magnitudes, with NaNs last.
template <class T> INLINE u64 size_bits(T x) {
    const u64 re = as<u64>(magnitude((f64)real_part(x))), im = as<u64>(magnitude((f64)imaginary_part(x)));
    return re > im ? re : im;
}

// Sums of squares of numbers within 2 to plus or minus this power neither overflow nor lose digits.
template <class Real> constexpr int SAFE_EXPONENT = sizeof(Real) == 4 ? 30 : 300;

INLINE f64 power_of_two(int exponent) { return as<f64>((u64)(1023 + exponent) << 52); }

// The power of two nearest to 1 that brings a magnitude with these bits within the safe range.
template <class Real> INLINE Real safe_factor(u64 bits) {
    const int exponent = bits == 0 ? 0 : (int)(bits >> 52) - 1023, limit = SAFE_EXPONENT<Real>;
    return power_of_two(exponent > limit ? limit - exponent : exponent < -limit ? -limit - exponent : 0);
}

// Raises each matrix's `largest` to the bits of its elements. A block has a row.
template <class T> INLINE void measure(Matrices<T> a, u64* largest, i64 columns, u32 blocks) {
    u64 bits = 0;
    for (i64 column = threadIdx.x; column < columns; column += blockDim.x) {
        const u64 own = size_bits(a.at(blockIdx.x / blocks, blockIdx.x % blocks, column));
        bits = own > bits ? own : bits;
    }
    EACH(round, 5) {
        const u64 other = of_lane(bits, threadIdx.x % 32 ^ 1 << round);
        bits = other > bits ? other : bits;
    }
    if (threadIdx.x % 32 == 0) atomicMax(largest + blockIdx.x / blocks, bits);
}

// Multiplies by the safe factor to this `power`, or makes all NaN if the matrix was not finite. A block has a row.
template <class T> INLINE void rescale(Matrices<T> a, u64* largest, int power, i64 columns, u32 blocks) {
    using Real = typename Parts<T>::Real;
    const u64 bits = largest[blockIdx.x / blocks];
    const Real safe = safe_factor<Real>(bits), nan = as<f32>(0x7fc00000);
    const Real factor = bits >> 52 == 0x7ff ? nan : power > 0 ? safe : power < 0 ? 1 / safe : 1;
    for (i64 column = threadIdx.x; column < columns && factor != 1; column += blockDim.x) {
        T& x = a.at(blockIdx.x / blocks, blockIdx.x % blocks, column);
        x = times(x, factor);
    }
}

// The threads that share a dot product: one for each real number in a line of 64 bytes.
template <class T> constexpr int LANES = 64 / sizeof(typename Parts<T>::Real);

// One such thread's part of a sum of conj(x) × y.
template <class T> struct LaneSum {
    using Real = typename Parts<T>::Real;
    static constexpr int PARTS = sizeof(T) / sizeof(Real);
    Real along, across;

    // Which element of a line this thread takes.
    static INLINE int element() { return threadIdx.x % LANES<T> / PARTS; }

    INLINE LaneSum with(T x, T y) const {
        const bool is_imaginary = PARTS == 2 && threadIdx.x % 2 == 1;
        const Real own = is_imaginary ? imaginary_part(x) : real_part(x);
        return {fused(own, is_imaginary ? imaginary_part(y) : real_part(y), along),
                PARTS == 2 ? fused(own, is_imaginary ? real_part(y) : imaginary_part(y), across) : 0};
    }

    // The whole sum, in the first of each LANES neighbouring threads.
    INLINE T total() {
        for (int half = LANES<T> / 2; half >= 2; half /= 2) {
            along += of_lane(along, threadIdx.x % 32 ^ half);
            if (PARTS == 2) across += of_lane(across, threadIdx.x % 32 ^ half);
        }
        T sum = of_real<T>(along + of_lane(along, threadIdx.x % 32 ^ 1));
        if (PARTS == 2) set_imaginary(sum, across - of_lane(across, threadIdx.x % 32 ^ 1));
        return sum;
    }
};

// The sum of conj(a(i)) × b(i) for i from `start` to `end`, in the first of each LANES neighbouring threads. All of a warp
// read so many `lines`, of which those past the end do not count, and the first element of `a` and `b` must exist.
template <class T, class A, class B> INLINE T dot_by_lanes(A a, B b, i64 start, i64 end, i64 lines) {
    constexpr int LINE = 64 / sizeof(T), FETCHED = 16 / LaneSum<T>::PARTS;
    LaneSum<T> sum = {};
    start += sum.element();
    // Several lines are fetched together.
#pragma unroll 1
    for (; lines > 0; lines -= FETCHED, start += FETCHED * LINE) {
        T x[FETCHED], y[FETCHED];
        EACH(i, FETCHED) {
            const i64 at = least(start + i * LINE, end - 1);
            x[i] = a(at), y[i] = b(at);
        }
        __syncwarp();
        EACH(i, FETCHED) {
            const LaneSum<T> next = sum.with(x[i], y[i]);
            if (start + i * LINE < end) sum = next;
        }
    }
    return sum.total();
}

// The sum of conj(a(i)) × b(i), for every thread of a block: that of the dot products of its stretches of 32 lines.
template <class T, int THREADS = 256, class A, class B> INLINE T long_dot(A a, B b, i64 length) {
    constexpr int LINE = 64 / sizeof(T), STRETCH = 32 * LINE, COUNT = THREADS / LANES<T>;
    __shared__ T partial[COUNT];
    T sum = of_real<T>(0);
#pragma unroll 1
    for (i64 first = 0; first < length; first += COUNT * STRETCH) {
        const i64 start = first + threadIdx.x / LANES<T> * STRETCH, of_warp = first + threadIdx.x / 32 * 32 / LANES<T> * STRETCH;
        const T dot = dot_by_lanes<T>(a, b, start, length, least<i64>(32, (length - of_warp + LINE - 1) / LINE));
        __syncthreads();
        if (threadIdx.x % LANES<T> == 0) partial[threadIdx.x / LANES<T>] = dot;
        __syncthreads();
        for (int k = 0; k < COUNT && first + k * STRETCH < length; ++k) sum = plus(sum, partial[k]);
    }
    return sum;
}

// The reflection that takes a vector to (beta, 0, ...).
template <class T> struct Reflector {
    T tau, reciprocal;
    typename Parts<T>::Real beta, factor;
    bool stays;

    // Element i of its own vector, from that element of the one that it was found for.
    INLINE T vector(i64 i, T element) const {
        const T reflected = product(times(element, factor), reciprocal);
        return i == 0 ? of_real<T>(1) : stays ? element : reflected;
    }
};

// The reflection of `x`, for every thread.
template <class T, int THREADS = 256> INLINE Reflector<T> reflector(const T* x, i64 length) {
    using Real = typename Parts<T>::Real;
    __shared__ u64 largest;
    Real factor = 1, tail;
    bool stays = false;
    // A tiny tail is measured, and summed again after it has been scaled.
#pragma unroll 1
    for (int round = 0; round < 2; ++round) {
        const auto scaled = [&](i64 i) { return times(x[i + 1], factor); };
        tail = real_part(long_dot<T, THREADS>(scaled, scaled, length - 1));
        if (round == 1 || !(tail < power_of_two(-2 * SAFE_EXPONENT<Real>))) break;
        if (threadIdx.x == 0) largest = 0;
        __syncthreads();
        u64 bits = 0;
        for (i64 i = 1 + threadIdx.x; i < length; i += blockDim.x) bits = size_bits(x[i]) > bits ? size_bits(x[i]) : bits;
        if (bits > 0) atomicMax(&largest, bits);
        __syncthreads();
        stays = largest == 0 && imaginary_part(x[0]) == 0;
        if (stays) break;
        factor = safe_factor<Real>(largest > size_bits(x[0]) ? largest : size_bits(x[0]));
    }
    const T first = times(x[0], factor);
    const Real re = real_part(first), im = imaginary_part(first), norm = root(re * re + im * im + tail);
    const Real beta = stays ? re : re < 0 ? norm : -norm;
    T tau = of_real<T>(stays ? 0 : (beta - re) / beta), divisor = of_real<T>(re - beta);
    set_imaginary(tau, stays ? (Real)0 : -im / beta), set_imaginary(divisor, im);
    return {tau, quotient(of_real<T>(1), divisor), beta / factor, factor, stays};
}

// Sets `overlaps` to −conj(vectors) × vectorsᵀ, and `dots` to rows × vectorsᴴ. Each takes as long as one chain through all the
// terms, so they run side by side. A block has a tile of 8 × 8: all its threads fetch the next terms while 64 run the chains.
template <class T>
INLINE void long_products(Matrices<T> vectors, Matrices<T> rows, Matrices<T> overlaps, Matrices<T> dots, i64 width, i64 count,
                          i64 terms, u32 blocks) {
    constexpr int DEPTH = 128, ROUNDS = 8 * DEPTH / 256;
    __shared__ T of_a[8][DEPTH + 1], of_b[8][DEPTH + 1];
    const u32 matrix = blockIdx.x / blocks, along = (width + 7) / 8, line = threadIdx.x / 32, lane = threadIdx.x % 32;
    const bool is_overlap = blockIdx.x % blocks < along * along;
    const u32 tile = blockIdx.x % blocks - (is_overlap ? 0 : along * along);
    const i64 top = tile / along * 8ll, left = tile % along * 8ll, height = is_overlap ? width : count;
    const T* const a = is_overlap ? &vectors.at(matrix, least(top + line, width - 1), 0)
                                  : &rows.at(matrix, least(top + line, count - 1), 0);
    const T* const b = &vectors.at(matrix, least(left + line, width - 1), 0);
    const u32 y = threadIdx.x / 8, x = threadIdx.x % 8;
    T next[ROUNDS][2], sum = of_real<T>(0);
    const auto fetch = [&](i64 first) {
        EACH(i, ROUNDS) {
            const i64 k = least(first + 32 * i + lane, terms - 1);
            next[i][0] = a[k], next[i][1] = b[k];
        }
    };
    fetch(0);
#pragma unroll 1
    for (i64 first = 0; first < terms; first += DEPTH) {
        EACH(i, ROUNDS) {
            of_a[line][32 * i + lane] = is_overlap ? conjugate(next[i][0]) : negative(next[i][0]);
            of_b[line][32 * i + lane] = is_overlap ? next[i][1] : conjugate(next[i][1]);
        }
        __syncthreads();
        fetch(first + DEPTH);
        const int present = y < 8 ? least<i64>(DEPTH, terms - first) : 0;
#pragma unroll 16
        for (int k = 0; k < present; ++k) sum = minus_product(sum, of_a[y][k], of_b[x][k]);
        __syncthreads();
    }
    if (y >= 8 || top + y >= height || left + x >= width) return;
    if (is_overlap) overlaps.at(matrix, top + y, left + x) = sum;
    else dots.at(matrix, top + y, left + x) = sum;
}

// Replaces the upper triangle of a block's negated overlaps by its Tᵀ. One warp has a matrix, and a thread a column.
template <class T> INLINE void block_triangle(Matrices<T> overlaps, Matrices<T> taus, int count) {
    __shared__ T weights[PANEL][PANEL], triangle[PANEL][PANEL];
    const int own = least<int>(threadIdx.x, count - 1);
    const T tau = taus.at(blockIdx.x, own, 0);
#pragma unroll 8
    for (int i = 0; i < count; ++i) weights[i][threadIdx.x] = negative(product(tau, overlaps.at(blockIdx.x, i, own)));
    __syncwarp();
    for (int j = 0; j < count; ++j) {
        T sum = of_real<T>(0);
#pragma unroll 4
        for (int i = 0; i < j; ++i) sum = minus_product(sum, weights[i][j], triangle[i][threadIdx.x]);
        triangle[j][threadIdx.x] = j == threadIdx.x ? tau : sum;
        if (threadIdx.x < count) overlaps.at(blockIdx.x, j, threadIdx.x) = triangle[j][threadIdx.x];
    }
}
