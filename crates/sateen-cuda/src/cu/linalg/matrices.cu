// Real and complex arithmetic as the host does it, batches of matrices, and the kernels that every decomposition uses.

constexpr int PANEL = 32;

template <class T> struct Parts { using Real = T; };
template <class R> struct Parts<Complex<R>> { using Real = R; };

// Each operation for a real R, and then for a complex one.
template <class R> INLINE R real_part(R x) { return x; }
template <class R> INLINE R real_part(Complex<R> x) { return x.re; }
template <class R> INLINE void set_real(R& x, R re) { x = re; }
template <class R> INLINE void set_real(Complex<R>& x, R re) { x.re = re, x.im = 0; }
template <class R> INLINE R negative(R x) { return -x; }
template <class R> INLINE Complex<R> negative(Complex<R> x) { return {-x.re, -x.im}; }
template <class R> INLINE R conjugate(R x) { return x; }
template <class R> INLINE Complex<R> conjugate(Complex<R> x) { return {x.re, -x.im}; }
template <class R> INLINE R times(R x, R factor) { return x * factor; }
template <class R> INLINE Complex<R> times(Complex<R> x, R factor) { return {x.re * factor, x.im * factor}; }
template <class R> INLINE R size_of(R x) { return magnitude(x); }
template <class R> INLINE R size_of(Complex<R> x) { return magnitude(x.re) + magnitude(x.im); }
template <class R> INLINE R of_lane(R x, int lane) { return __shfl_sync(~0u, x, lane); }
template <class R> INLINE Complex<R> of_lane(Complex<R> x, int lane) { return {of_lane(x.re, lane), of_lane(x.im, lane)}; }
template <class R> INLINE R minus_product(R c, R a, R b) { return fused(-a, b, c); }
template <class R> INLINE Complex<R> minus_product(Complex<R> c, Complex<R> a, Complex<R> b) {
    return {fused(a.im, b.im, fused(-a.re, b.re, c.re)), fused(-a.im, b.re, fused(-a.re, b.im, c.im))};
}
template <class R> __device__ __noinline__ R quotient(R x, R by) { return x / by; }
template <class R> __device__ __noinline__ Complex<R> quotient(Complex<R> x, Complex<R> by) {
    const bool is_flat = magnitude(by.re) >= magnitude(by.im);
    const R ratio = is_flat ? by.im / by.re : by.re / by.im, p = is_flat ? (R)1 : ratio, q = is_flat ? ratio : (R)1;
    const R denominator = by.re * p + by.im * q;
    return {(x.re * p + x.im * q) / denominator, (x.im * p - x.re * q) / denominator};
}

template <class T> INLINE T of_real(typename Parts<T>::Real re) {
    T x;
    set_real(x, re);
    return x;
}

// A batch of matrices.
template <class T> struct Matrices {
    T* first;
    i64 by_matrix, by_row, by_column, is_conjugated;

    INLINE T& at(i64 matrix, i64 row, i64 column) const { return first[matrix * by_matrix + row * by_row + column * by_column]; }
    INLINE T get(i64 matrix, i64 row, i64 column) const {
        const T x = at(matrix, row, column);
        return is_conjugated ? conjugate(x) : x;
    }
};

// In each kernel, `blocks` neighbouring blocks share a matrix.

// A block copies a tile of 32 × 32, reading along whichever axis is dense.
template <class T> INLINE void copy_matrices(Matrices<T> from, Matrices<T> to, i64 rows, i64 columns, u32 blocks) {
    __shared__ T tile[PANEL][PANEL + 1];
    const u32 matrix = blockIdx.x / blocks, along = (columns + PANEL - 1) / PANEL;
    const i64 top = blockIdx.x % blocks / along * (i64)PANEL, left = blockIdx.x % blocks % along * (i64)PANEL;
    const bool is_transposed = from.by_row == 1 || from.by_row == -1;
    for (int at = threadIdx.x; at < PANEL * PANEL; at += blockDim.x) {
        const int i = is_transposed ? at % PANEL : at / PANEL, j = is_transposed ? at / PANEL : at % PANEL;
        if (top + i < rows && left + j < columns) tile[i][j] = from.get(matrix, top + i, left + j);
    }
    __syncthreads();
    for (int at = threadIdx.x; at < PANEL * PANEL; at += blockDim.x) {
        const int i = at / PANEL, j = at % PANEL;
        if (top + i < rows && left + j < columns) to.at(matrix, top + i, left + j) = tile[i][j];
    }
}

// c -= a × b, or if it is fresh c = a × b, for at most a panel of terms. A block of 256 threads has a tile of 64 × 64.
template <class T>
INLINE void subtract_product(Matrices<T> a, Matrices<T> b, Matrices<T> c, i64 rows, i64 columns, int terms, bool is_upper,
                             bool is_fresh, u32 blocks) {
    constexpr int SIDE = 64, DEPTH = sizeof(T) == 16 ? PANEL / 2 : PANEL;
    __shared__ T of_a[DEPTH][SIDE + 1], of_b[DEPTH][SIDE];
    const u32 matrix = blockIdx.x / blocks, along = (columns + SIDE - 1) / SIDE;
    const i64 top = blockIdx.x % blocks / along * (i64)SIDE, left = blockIdx.x % blocks % along * (i64)SIDE;
    if (is_upper && left < top) return;
    const int y = threadIdx.x / 16, x = threadIdx.x % 16;
    const bool is_transposed = a.by_row == 1 || a.by_row == -1;
    // Beyond an edge, the last row or column stands in, and is not stored.
    T sums[4][4];
    EACH(i, 4) EACH(j, 4) sums[i][j] = c.at(matrix, least(top + y + 16 * i, rows - 1), least(left + x + 16 * j, columns - 1));
    if (is_fresh) EACH(i, 4) EACH(j, 4) sums[i][j] = of_real<T>(0);
#pragma unroll 1
    for (int first = 0; first < terms; first += DEPTH) {
        EACH(round, DEPTH * SIDE / 256) {
            const int at = round * 256 + threadIdx.x;
            const int k = is_transposed ? at / SIDE : at % DEPTH, i = is_transposed ? at % SIDE : at / DEPTH;
            const T factor = a.get(matrix, least(top + i, rows - 1), least(first + k, terms - 1));
            of_a[k][i] = is_fresh ? negative(factor) : factor;
            of_b[at / SIDE][at % SIDE] = b.get(matrix, least(first + at / SIDE, terms - 1), least(left + at % SIDE, columns - 1));
        }
        __syncthreads();
#pragma unroll 2
        for (int k = 0; k < least(DEPTH, terms - first); ++k) {
            EACH(i, 4) EACH(j, 4) sums[i][j] = minus_product(sums[i][j], of_a[k][y + 16 * i], of_b[k][x + 16 * j]);
        }
        __syncthreads();
    }
    EACH(i, 4) EACH(j, 4) {
        const i64 row = top + y + 16 * i, column = left + x + 16 * j;
        if (row < rows && column < columns) c.at(matrix, row, column) = sums[i][j];
    }
}
