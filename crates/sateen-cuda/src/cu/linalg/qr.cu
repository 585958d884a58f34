// Householder's QR of a matrix whose columns lie as rows, with the reflections of `reflect.cu`. A block has 256 threads.

// Zeros, with `diagonal` on the diagonal. A block has a row.
template <class T> INLINE void set_diagonal(Matrices<T> a, int diagonal, i64 columns, u32 blocks) {
    for (i64 column = threadIdx.x; column < columns; column += blockDim.x) {
        a.at(blockIdx.x / blocks, blockIdx.x % blocks, column) = of_real<T>(column == blockIdx.x % blocks ? diagonal : 0);
    }
}

// Every block finds the reflection of the first row of `columns`, which is column j from its diagonal on. The first block
// stores it and that column of R, and each other one reflects its own row. All four matrices start at row and column j.
template <class T>
INLINE void reflect_column(Matrices<T> columns, Matrices<T> vectors, Matrices<T> r, Matrices<T> taus, i64 j, i64 length,
                           u32 blocks) {
    const u32 matrix = blockIdx.x / blocks, row = blockIdx.x % blocks;
    const T* const x = &columns.at(matrix, 0, 0);
    const Reflector<T> h = reflector(x, length);
    const auto v = [&](i64 i) { return h.vector(i, x[i]); };
    if (row == 0) {
        for (i64 i = threadIdx.x - j; i < length; i += blockDim.x) {
            if (i < 0) r.at(matrix, 0, i) = x[i], vectors.at(matrix, 0, i) = of_real<T>(0);
            else vectors.at(matrix, 0, i) = v(i);
        }
        if (threadIdx.x == 0) r.at(matrix, 0, 0) = of_real<T>(h.beta), taus.at(matrix, 0, 0) = h.tau;
    } else if (!h.stays) {
        T* const y = &columns.at(matrix, row, 0);
        const T weight = product(conjugate(h.tau), conjugate(long_dot<T>([&](i64 i) { return y[i]; }, v, length)));
        // All the loads of a round come before its stores, so that they wait together.
#pragma unroll 1
        for (i64 start = threadIdx.x; start < length; start += 8 * 256) {
            T reflected[8];
            EACH(i, 8) reflected[i] = minus_product(y[least(start + i * 256, length - 1)], weight, v(least(start + i * 256, length - 1)));
            EACH(i, 8) if (start + i * 256 < length) y[start + i * 256] = reflected[i];
        }
    }
}
