// Reflects a Hermitian matrix to a tridiagonal one. Every sum has the order that it has in `condense.rs` of
// `sateen-linalg`, and so the host's bits.
//
// Step j finds a vector v from row j, and multiplies the rest of the matrix by it. Many blocks share that product, in
// `multiply_rest`. One block does all else, in `turn`: it makes the step's vector w of the product, and begins the next step.

constexpr int MAX_PIECES = 16, TURN_THREADS = 512;

// Runs 32 chains, one in each lane, from zero through `sum = add(sum, x(k), y(k))` for each k below the lane's `own` count.
// `count` is the block's greatest. A chain on its own would wait for memory many times, so each of the block's 8 warps
// fetches a stretch of the terms at once, and they then hand the sums from one to the next.
template <class Sum, class T, class X, class Y, class Add> INLINE Sum relay(int count, int own, X x, Y y, Add add) {
    constexpr int FETCHED = 128 / sizeof(T);
    __shared__ Sum handed[32];
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    if (warp == 0) handed[lane] = Sum{};
#pragma unroll 1
    for (int first = 0; first < count; first += 8 * FETCHED) {
        const int start = first + warp * FETCHED;
        T xs[FETCHED] = {}, ys[FETCHED] = {};
        EACH(i, FETCHED) if (start + i < own) xs[i] = x(start + i), ys[i] = y(start + i);
#pragma unroll 1
        for (int turn = 0; turn < 8 && first + turn * FETCHED < count; ++turn) {
            __syncthreads();
            if (turn != warp) continue;
            Sum sum = handed[lane];
            EACH(i, FETCHED) if (start + i < own) sum = add(sum, xs[i], ys[i]);
            handed[lane] = sum;
        }
    }
    __syncthreads();
    return handed[lane];
}

// The working memory. Rows have `padded` elements, which are whole lines of 64 bytes.
template <class T> struct Condensing {
    static constexpr int LINE = 64 / sizeof(T);

    // Row j has column j of the matrix from the diagonal down, and becomes the vector of step j.
    Matrices<T> w;
    // The v and the w of each step of a panel, and the same with each pair of rows exchanged.
    Matrices<T> panel, partners;
    // The terms of the product: a row with each row's dot product, one with the panel's, and one for each piece of the rows.
    Matrices<T> terms;
    // The diagonal, the elements beside it, and each step's tau.
    Matrices<T> band;
    i64 n, padded;

    // The start of the line that has element j + 1, from which step j works.
    static INLINE i64 left(i64 j) { return (j + 1) / LINE * LINE; }

    // The pieces of the product of step j.
    INLINE int pieces(i64 j) const {
        const i64 most = (n - j) * (sizeof(T) / sizeof(typename Parts<T>::Real)) / 96;
        return most >= 16 ? 16 : most >= 8 ? 8 : most >= 4 ? 4 : most >= 2 ? 2 : 1;
    }

    // The first row of a piece, each of which has about as many elements of the triangle.
    INLINE i64 bound(i64 j, int piece) const {
        const i64 rows = n - left(j), below = root((f64)(pieces(j) - piece) / pieces(j)) * rows;
        return left(j) + least((rows - below + LINE - 1) / LINE * LINE, rows);
    }

    // Zeros what is not of the triangle, and the imaginary parts of the diagonal. A block has a row.
    INLINE void keep_triangle(u32 blocks) const {
        const u32 matrix = blockIdx.x / blocks, row = blockIdx.x % blocks;
        for (i64 column = threadIdx.x; column < padded; column += blockDim.x) {
            T& x = w.at(matrix, row, column);
            if (column <= row || column >= n) x = of_real<T>(column == row ? real_part(x) : 0);
        }
        if (threadIdx.x == 0) band.at(matrix, 0, row) = band.at(matrix, 2, row) = of_real<T>(0);
    }

    // The terms of the product of step j, which `done` rows of the panel precede. In the first `dot_blocks`, LANES chains
    // have the dot product of a row. In the others, a chain adds up one column of a piece's rows.
    INLINE void multiply_rest(i64 j, int done, u32 dot_blocks, u32 blocks) const {
        const u32 matrix = blockIdx.x / blocks, block = blockIdx.x % blocks, lane = threadIdx.x % 32;
        const T* const v = &panel.at(matrix, done, 0);
        if (block < dot_blocks) {
            const auto start = [&](i64 dot) { return dot < done ? left(j) : left(j + dot - done); };
            const auto lines = [&](i64 dot) { return (int)(padded - start(dot)) / LINE; };
            const u32 chain = block * 32 + lane;
            const i64 dot = least<i64>(chain / LANES<T>, done + n - j - 2), row = j + 1 + dot - done;
            const i64 first = start(dot) + LaneSum<T>::element();
            const T *const x = dot < done ? &panel.at(matrix, dot, first) : &w.at(matrix, row, first), *const y = v + first;
            const T sum = relay<LaneSum<T>, T>(
                lines(block * 32 / LANES<T>), lines(dot), [&](int k) { return x[k * LINE]; }, [&](int k) { return y[k * LINE]; },
                [](LaneSum<T> sum, T x, T y) { return sum.with(x, y); }).total();
            if (threadIdx.x < 32 && chain == dot * LANES<T>) terms.at(matrix, dot < done, dot < done ? dot : row) = sum;
            return;
        }
        const u32 along = (padded - left(j) + 31) / 32, piece = (block - dot_blocks) / along;
        const i64 leftmost = left(j) + (block - dot_blocks) % along * 32, column = least(leftmost + lane, padded - 1);
        const i64 top = bound(j, piece), first = top > j ? top : j + 1, end = bound(j, piece + 1);
        const auto rows = [&](i64 column) { return (int)(least(least(end, n), (column / LINE + 1) * LINE) - first); };
        const T* const x = &w.at(matrix, first, column);
        const T sum = relay<T, T>(
            rows(leftmost + 31), rows(column), [&](int k) { return v[first + k]; }, [&](int k) { return x[k * padded]; },
            [](T sum, T weight, T x) { return minus_product(sum, negative(weight), x); });
        if (threadIdx.x == column - leftmost) terms.at(matrix, 2 + piece, column) = sum;
    }

    // `y` less that column of each of the first `count` rows of the panel times its weight.
    INLINE T less_panel(T y, const T* weights, int count, i64 column) const {
        constexpr int FETCHED = 256 / sizeof(T) < PANEL ? 256 / sizeof(T) : PANEL;
        const T* const x = &panel.at(blockIdx.x, 0, column);
#pragma unroll 1
        for (int row = 0; row < count; row += FETCHED) {
            T elements[FETCHED] = {};
            EACH(i, FETCHED) if (row + i < count) elements[i] = x[(row + i) * padded];
            // Without this the compiler moves each load down to its use, where it waits alone.
            asm volatile("" ::: "memory");
            EACH(i, FETCHED) {
                const T next = minus_product(y, weights[row + i], elements[i]);
                if (row + i < count) y = next;
            }
        }
        return y;
    }

    // Makes the w of step j from the terms of its product.
    INLINE void finish(i64 j, int done) const {
        __shared__ T weights[PANEL];
        __shared__ i64 bounds[MAX_PIECES + 1];
        const u32 matrix = blockIdx.x;
        const int count = pieces(j);
        if (threadIdx.x < done) weights[threadIdx.x] = terms.at(matrix, 1, threadIdx.x ^ 1);
        if (threadIdx.x >= 32 && threadIdx.x - 32 <= count) bounds[threadIdx.x - 32] = bound(j, threadIdx.x - 32);
        const T tau = band.at(matrix, 2, j), *const v = &panel.at(matrix, done, 0);
        T* const y = &panel.at(matrix, done + 1, 0);
        __syncthreads();
        for (i64 column = left(j) + threadIdx.x; column < padded; column += TURN_THREADS) {
            const i64 row = least(column > j ? column : j + 1, n - 1);
            const T dot = terms.at(matrix, 0, row), own = times(v[column], real_part(band.at(matrix, 0, row)));
            T sums[MAX_PIECES], sum = of_real<T>(0);
            EACH(piece, MAX_PIECES) sums[piece] = terms.at(matrix, 2 + least(piece, count - 1), column);
            EACH(piece, MAX_PIECES) if (piece < count) {
                const bool has_row = bounds[piece] <= column && column < bounds[piece + 1];
                const T term = has_row ? plus(plus(sums[piece], dot), own) : sums[piece];
                sum = count == 1 ? term : minus_product(sum, negative(of_real<T>(1)), term);
            }
            y[column] = product(column > j ? less_panel(sum, weights, done, column) : of_real<T>(0), tau);
        }
        __syncthreads();
        const i64 first = left(j);
        const T dot = long_dot<T, TURN_THREADS>([&](i64 i) { return y[first + i]; }, [&](i64 i) { return v[first + i]; }, padded - first);
        const T weight = negative(times(product(tau, dot), (typename Parts<T>::Real)-0.5));
        for (i64 column = first + threadIdx.x; column < padded; column += TURN_THREADS) {
            partners.at(matrix, done, column) = y[column] = minus_product(y[column], weight, v[column]);
        }
        __syncthreads();
    }

    // Brings row j up to date, and finds its reflection. The first step of a panel also moves the diagonal out of the matrix.
    INLINE void begin(i64 j, int done) const {
        __shared__ T weights[PANEL];
        const u32 matrix = blockIdx.x;
        for (i64 row = j + threadIdx.x; row < n && done == 0; row += TURN_THREADS) {
            band.at(matrix, 0, row) = of_real<T>(real_part(band.at(matrix, 0, row)) + real_part(w.at(matrix, row, row)));
            for (i64 column = row / LINE * LINE; column <= row; ++column) w.at(matrix, row, column) = of_real<T>(0);
        }
        if (threadIdx.x < done) weights[threadIdx.x] = conjugate(panel.at(matrix, threadIdx.x ^ 1, j));
        __syncthreads();
        T* const x = &w.at(matrix, j, 0);
        for (i64 column = j + threadIdx.x; column < padded; column += TURN_THREADS) {
            x[column] = less_panel(x[column], weights, done, column);
        }
        if (threadIdx.x == 0) band.at(matrix, 0, j) = of_real<T>(real_part(band.at(matrix, 0, j)) + real_part(x[j]));
        if (j + 1 == n) return;
        __syncthreads();
        const Reflector<T> h = reflector<T, TURN_THREADS>(x + j + 1, n - j - 1);
        __syncthreads();
        for (i64 column = threadIdx.x; column < padded; column += TURN_THREADS) {
            const T element = column <= j ? of_real<T>(0) : column < n ? h.vector(column - j - 1, x[column]) : x[column];
            x[column] = panel.at(matrix, done, column) = partners.at(matrix, done + 1, column) = element;
        }
        if (threadIdx.x == 0) band.at(matrix, 1, j) = of_real<T>(h.beta), band.at(matrix, 2, j) = h.tau;
    }

    // Finishes step j - 1 unless `finished` is negative, and begins step j unless `begun` is. Each counts the rows of the
    // panel before that step. A block has a matrix.
    INLINE void turn(i64 j, int finished, int begun) const {
        if (finished >= 0) finish(j - 1, finished);
        if (begun >= 0) begin(j, begun);
    }

    // Writes what `Routine::Tridiagonal` gives. A block has a row.
    INLINE void pack(Matrices<T> result, u64* largest, u32 blocks) const {
        using Real = typename Parts<T>::Real;
        const u32 matrix = blockIdx.x / blocks, row = blockIdx.x % blocks;
        const Real factor = largest[matrix] >> 52 == 0x7ff ? (Real)as<f32>(0x7fc00000) : 1 / safe_factor<Real>(largest[matrix]);
        for (i64 column = threadIdx.x; column < n; column += blockDim.x) {
            T& to = result.at(matrix, row, column);
            if (row < 2) to = row == 1 && column == n - 1 ? of_real<T>(factor) : band.at(matrix, row, column);
            else to = column == 0 ? band.at(matrix, 2, row - 2) : w.at(matrix, row - 2, column);
        }
    }
};
