// Zeroes some words. Each thread takes ITEMS of them.
template <int THREADS, int ITEMS> INLINE void clear(u32* words, i64 count) {
    const i64 first = (i64)blockIdx.x * THREADS * ITEMS + threadIdx.x;
    EACH(i, ITEMS) if (first + i * THREADS < count) words[first + i * THREADS] = 0;
}
