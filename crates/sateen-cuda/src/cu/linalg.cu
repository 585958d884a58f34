// Cholesky's factorization, LU and substitution, a panel of 32 steps at a time. Each element takes its fused
// multiply-adds in the order of the steps, as in the plain loops that define them, and so has the host's bits.

constexpr int PANEL = 32;

template <class T> struct Parts { using Real = T; };
template <class R> struct Parts<Complex<R>> { using Real = R; };

// Each operation for a real R, and then for a complex one.
template <class R> INLINE R real_part(R x) { return x; }
template <class R> INLINE R real_part(Complex<R> x) { return x.re; }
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

// c -= a × b, for a whole panel of terms. A block of 256 threads has a tile of 64 × 64.
template <class T>
INLINE void subtract_product(Matrices<T> a, Matrices<T> b, Matrices<T> c, i64 rows, i64 columns, bool is_upper, u32 blocks) {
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
    for (int first = 0; first < PANEL; first += DEPTH) {
        EACH(round, DEPTH * SIDE / 256) {
            const int at = round * 256 + threadIdx.x;
            const int k = is_transposed ? at / SIDE : at % DEPTH, i = is_transposed ? at % SIDE : at / DEPTH;
            of_a[k][i] = a.get(matrix, least(top + i, rows - 1), first + k);
            of_b[at / SIDE][at % SIDE] = b.at(matrix, first + at / SIDE, least(left + at % SIDE, columns - 1));
        }
        __syncthreads();
#pragma unroll 8
        for (int k = 0; k < DEPTH; ++k) {
            EACH(i, 4) EACH(j, 4) sums[i][j] = minus_product(sums[i][j], of_a[k][y + 16 * i], of_b[k][x + 16 * j]);
        }
        __syncthreads();
    }
    EACH(i, 4) EACH(j, 4) {
        const i64 row = top + y + 16 * i, column = left + x + 16 * j;
        if (row < rows && column < columns) c.at(matrix, row, column) = sums[i][j];
    }
}

// The first `width` rows of the factor. A thread has a column. In every block, the first warp has those of the diagonal.
template <class T> INLINE void cholesky_panel(Matrices<T> from, Matrices<T> to, int width, i64 columns, u32 blocks) {
    using Real = typename Parts<T>::Real;
    __shared__ T corner[PANEL][PANEL];
    __shared__ Real reciprocals[PANEL];
    const u32 matrix = blockIdx.x / blocks, block = blockIdx.x % blocks;
    const bool leads = threadIdx.x < PANEL;
    const i64 column = threadIdx.x + (leads ? 0 : block * (i64)(blockDim.x - PANEL));
    T x[PANEL];
    EACH(i, PANEL) x[i] = from.at(matrix, least(i, width - 1), least(column, columns - 1));
    EACH(k, PANEL) if (k < width) {
        Real diagonal = 0;
        if (leads) {
            diagonal = root(of_lane(real_part(x[k]), k));
            const Real reciprocal = 1 / diagonal;
            corner[k][threadIdx.x] = conjugate(times(x[k], reciprocal));
            if (threadIdx.x == 0) reciprocals[k] = reciprocal;
        }
        __syncthreads();
        x[k] = times(x[k], reciprocals[k]);
        EACH(i, PANEL) if (i > k) x[i] = minus_product(x[i], corner[k][i], x[k]);
        if (column < columns && (!leads || block == 0)) to.at(matrix, k, column) = column == k ? T{diagonal} : x[k];
    }
}

// Solves with the lower triangle of `l`, of `width` rows. A thread has a column of `b`.
template <class T, bool UNIT> INLINE void substitute_panel(Matrices<T> l, Matrices<T> b, int width, i64 columns, u32 blocks) {
    __shared__ T corner[PANEL][PANEL + 1];
    const u32 matrix = blockIdx.x / blocks;
    const i64 column = blockIdx.x % blocks * (i64)blockDim.x + threadIdx.x;
    T x[PANEL];
    EACH(i, PANEL) x[i] = b.at(matrix, least(i, width - 1), least(column, columns - 1));
#pragma unroll 8
    for (int at = threadIdx.x; at < PANEL * PANEL; at += blockDim.x) {
        corner[at % PANEL][at / PANEL] = l.get(matrix, least(at / PANEL, width - 1), least(at % PANEL, width - 1));
    }
    __syncthreads();
    if (column >= columns) return;
    EACH(k, PANEL) if (k < width) {
        if (!UNIT) x[k] = quotient(x[k], corner[k][k]);
        EACH(i, PANEL) if (i > k) x[i] = minus_product(x[i], corner[k][i], x[k]);
        b.at(matrix, k, column) = x[k];
    }
}

// Leaves in every lane the greatest `size` of the warp, and the first `row` that has it.
template <class Real> INLINE void find_pivot(Real& size, int& row) {
    EACH(round, 5) {
        const int partner = threadIdx.x % 32 ^ 1 << round, other_row = of_lane(row, partner);
        const Real other = of_lane(size, partner);
        if (other > size || (other == size && other_row < row)) size = other, row = other_row;
    }
}

// Factors the first `width` columns in one block, in a transposed copy. A column takes the earlier steps only when its own
// turn comes, and is divided by its pivot in the next column's pass, so each step makes one pass.
template <class T> INLINE void lu_panel(Matrices<T> a, Matrices<T> copy, i32* pivots, int width, int rows) {
    using Real = typename Parts<T>::Real;
    __shared__ T upper[PANEL][PANEL];
    __shared__ Real sizes[32];
    __shared__ int candidates[32];
    const u32 matrix = blockIdx.x, lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    T* const columns = &copy.at(matrix, 0, 0);
    const auto at = [&](int row, int column) -> T& { return columns[column * copy.by_row + row]; };
    const auto divided = [&](int row, int column) {
        const T x = at(row, column), pivot = upper[column][column];
        return at(row, column) = size_of(pivot) == 0 ? x : quotient(x, pivot);
    };
    // A warp moves 8 rows of 4 columns at a time, which takes few sectors on either side.
    for (int row = warp * 8 + lane / 4; row < rows; row += blockDim.x / 4) {
        T moved[8];
        EACH(i, 8) moved[i] = a.at(matrix, row, least<int>(4 * i + lane % 4, width - 1));
        EACH(i, 8) if (4 * i + lane % 4 < width) at(row, 4 * i + lane % 4) = moved[i];
    }
    __syncthreads();
    for (int j = 0; j < width; ++j) {
        Real greatest = -2;
        int pivot = j;
        for (int row = threadIdx.x; row < rows; row += blockDim.x) {
            if (row < j) continue;
            T x = at(row, j);
#pragma unroll 8
            for (int k = 0; k < j - 1; ++k) x = minus_product(x, at(row, k), upper[k][j]);
            if (j > 0) x = minus_product(x, divided(row, j - 1), upper[j - 1][j]);
            at(row, j) = x;
            const Real size = size_of(x) >= 0 ? size_of(x) : -1;
            if (size > greatest) greatest = size, pivot = row;
        }
        find_pivot(greatest, pivot);
        if (lane == 0) sizes[warp] = greatest, candidates[warp] = pivot;
        __syncthreads();
        if (warp == 0) {
            const u32 own = least(lane, blockDim.x / 32 - 1);
            greatest = sizes[own], pivot = candidates[own];
            find_pivot(greatest, pivot);
            const int column = least<int>(lane, width - 1);
            const T old = at(j, column);
            T x = at(pivot, column);
            for (int k = 0; k < j; ++k) {
                const T multiplier = of_lane(x, k);
                if (lane > j) x = minus_product(x, multiplier, upper[k][lane]);
            }
            __syncwarp();
            if (lane < width) at(pivot, lane) = old, at(j, lane) = x;
            upper[j][lane] = x;
            if (lane == 0) pivots[matrix * (i64)PANEL + j] = pivot;
        }
        __syncthreads();
    }
    for (int row = width + threadIdx.x; row < rows; row += blockDim.x) divided(row, width - 1);
    __syncthreads();
    for (int row = warp * 8 + lane / 4; row < rows; row += blockDim.x / 4) {
        T moved[8];
        EACH(i, 8) moved[i] = at(row, least<int>(4 * i + lane % 4, width - 1));
        EACH(i, 8) if (4 * i + lane % 4 < width) a.at(matrix, row, 4 * i + lane % 4) = moved[i];
    }
}

// The identity permutation of `rows`, and then its sign.
template <class T> INLINE void start_permutation(Matrices<T> order, i64 rows) {
    using Real = typename Parts<T>::Real;
    for (i64 row = threadIdx.x; row <= rows; row += blockDim.x) order.at(blockIdx.x, row, 0) = T{(Real)(row < rows ? row : 1)};
}

// Makes a panel's exchanges in the other columns, and in the permutation, which counts as one more. A thread has a column.
// `a` and `order` start at the panel's first row, from which `rows` are left.
template <class T>
INLINE void exchange_rows(Matrices<T> a, Matrices<T> order, i32* pivots, i64 start, int width, i64 rows, i64 columns, u32 blocks) {
    const u32 matrix = blockIdx.x / blocks;
    const i64 column = blockIdx.x % blocks * (i64)blockDim.x + threadIdx.x;
    if (column > columns || (column >= start && column < start + width)) return;
    T* const first = column < columns ? &a.at(matrix, 0, column) : &order.at(matrix, 0, 0);
    const i64 pitch = column < columns ? a.by_row : 1;
    int sign = 1;
    for (int row = 0; row < width; ++row) {
        const int pivot = pivots[matrix * (i64)PANEL + row];
        if (pivot == row) continue;
        const T upper = first[row * pitch], lower = first[pivot * pitch];
        first[row * pitch] = lower, first[pivot * pitch] = upper, sign = -sign;
    }
    if (column == columns) first[rows] = T{real_part(first[rows]) * sign};
}
