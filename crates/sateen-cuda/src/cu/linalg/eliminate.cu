// Cholesky's factorization, LU and substitution, a panel of 32 steps at a time. Each element takes its fused
// multiply-adds in the order of the steps, as in the plain loops that define them, and so has the host's bits.

// Takes the first element of a column out of the others, and moves them up. So a loop over the steps keeps them in registers
// without being unrolled, which would take the compiler seconds. What moves in from below is never used.
template <class T> INLINE void eliminate(T (&x)[PANEL], const T* multipliers, T known) {
    EACH(i, PANEL - 1) x[i] = minus_product(x[i + 1], multipliers[i + 1], known);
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
#pragma unroll 1
    for (int k = 0; k < width; ++k) {
        Real diagonal = 0;
        if (leads) {
            diagonal = root(of_lane(real_part(x[0]), k));
            const Real reciprocal = 1 / diagonal;
            corner[k][(threadIdx.x - k) % PANEL] = conjugate(times(x[0], reciprocal));
            if (threadIdx.x == 0) reciprocals[k] = reciprocal;
        }
        __syncthreads();
        const T known = times(x[0], reciprocals[k]);
        eliminate(x, corner[k], known);
        if (column >= columns || (leads && block > 0)) continue;
        if (column == k) to.at(matrix, k, column) = of_real<T>(diagonal);
        else to.at(matrix, k, column) = known;
    }
}

// Solves with the lower triangle of `l`, of `width` rows. A thread has a column of `b`.
template <class T, bool UNIT> INLINE void substitute_panel(Matrices<T> l, Matrices<T> b, int width, i64 columns, u32 blocks) {
    __shared__ T corner[PANEL][PANEL + 1];
    const u32 matrix = blockIdx.x / blocks;
    const i64 column = blockIdx.x % blocks * (i64)blockDim.x + threadIdx.x;
    T x[PANEL];
    EACH(i, PANEL) x[i] = b.at(matrix, least(i, width - 1), least(column, columns - 1));
    // Row k has column k of `l`, from the diagonal down.
#pragma unroll 4
    for (int at = threadIdx.x; at < PANEL * PANEL; at += blockDim.x) {
        const int i = at / PANEL, k = at % PANEL;
        corner[k][(i + PANEL - k) % PANEL] = l.get(matrix, least(i, width - 1), least(k, width - 1));
    }
    __syncthreads();
    if (column >= columns) return;
#pragma unroll 1
    for (int k = 0; k < width; ++k) {
        const T known = UNIT ? x[0] : quotient(x[0], corner[k][0]);
        eliminate(x, corner[k], known);
        b.at(matrix, k, column) = known;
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
    for (i64 row = threadIdx.x; row <= rows; row += blockDim.x) order.at(blockIdx.x, row, 0) = of_real<T>(row < rows ? row : 1);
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
    if (column == columns) first[rows] = of_real<T>(real_part(first[rows]) * sign);
}
