// Fourier transforms. The threads of a row hold its elements in registers during a stage, and pass them on through
// shared memory. The `butterfly` of each radix is printed after this file.

extern __shared__ __align__(16) unsigned char dynamic_shared[];

template <class T> struct alignas(2 * sizeof(T)) Point {
    T re, im;

    INLINE Point operator+(Point b) const { return {re + b.re, im + b.im}; }
    INLINE Point operator-(Point b) const { return {re - b.re, im - b.im}; }
    INLINE Point operator*(Point w) const { return {fused(re, w.re, -(im * w.im)), fused(im, w.re, re * w.im)}; }
    INLINE Point turned() const { return {im, -re}; }
    INLINE Point swapped() const { return {im, re}; }
    INLINE Point conjugate() const { return {re, -im}; }
    INLINE Point scaled(T factor) const { return {re * factor, im * factor}; }
    INLINE Point scaled_add(T factor, Point c) const { return {fused(re, factor, c.re), fused(im, factor, c.im)}; }
};

// Reads the table, which no kernel writes. As assembly, the read may move ahead of stores and barriers.
INLINE Point<f32> factor(const Point<f32>* at) {
    Point<f32> w;
    asm("{.reg .u64 at; cvta.to.global.u64 at, %2; ld.global.nc.v2.f32 {%0, %1}, [at];}" : "=f"(w.re), "=f"(w.im) : "l"(at));
    return w;
}
INLINE Point<f64> factor(const Point<f64>* at) {
    Point<f64> w;
    asm("{.reg .u64 at; cvta.to.global.u64 at, %2; ld.global.nc.v2.f64 {%0, %1}, [at];}" : "=d"(w.re), "=d"(w.im) : "l"(at));
    return w;
}

template <class P> INLINE P fold(P a, P mirrored, P w) {
    const P b = mirrored.conjugate();
    return (a + b) + (a - b) * w;
}

// A thread's row among those of its block, and its number among that row's threads. Neighbouring threads take
// neighbouring rows where ACROSS is set, and otherwise neighbouring elements.
template <int ROWS, int THREADS, bool ACROSS> struct Seat {
    const int row = ACROSS ? threadIdx.x % ROWS : threadIdx.x / THREADS;
    const int thread = ACROSS ? threadIdx.x / ROWS : threadIdx.x % THREADS;
};

// Where element `j` lies after a stage that put output `k` of butterfly `b` at `k * PITCH + b`.
template <int RADIX, int STRIDE, int PITCH> INLINE int place(u32 j) {
    return j / STRIDE % RADIX * PITCH + j / (STRIDE * RADIX) * STRIDE + j % STRIDE;
}

// Calls `each(round, number)` for the numbers below COUNT that fall to this thread.
template <int COUNT, int THREADS, class Each> INLINE void rounds(int thread, Each each) {
    EACH(round, (COUNT + THREADS - 1) / THREADS) {
        if ((round + 1) * THREADS <= COUNT || thread + round * THREADS < COUNT) each(round, thread + round * THREADS);
    }
}

// `read(b, ahead)` gives element `b + ahead`, and `write(b, k, value)` takes output `k` of butterfly `b`. With WAIT, no
// thread writes before all have read. The factors are `[k - 1, group]`.
template <int RADIX, int GROUPS, int STRIDE, int THREADS, bool WAIT, class P, class Read, class Write>
INLINE void stage(int thread, const P* factors, Read read, Write write) {
    constexpr int COUNT = GROUPS * STRIDE;
    P x[(COUNT + THREADS - 1) / THREADS][RADIX];
    rounds<COUNT, THREADS>(thread, [&](int round, int b) { EACH(j, RADIX) x[round][j] = read(b, j * COUNT); });
    rounds<COUNT, THREADS>(thread, [&](int round, int b) {
        butterfly(x[round]);
        const P* own = factors + (u32)b / STRIDE;
        if constexpr (GROUPS > 1) EACH(k, RADIX - 1) x[round][k + 1] = x[round][k + 1] * factor(own + k * GROUPS);
    });
    if constexpr (WAIT) __syncthreads();
    rounds<COUNT, THREADS>(thread, [&](int round, int b) { EACH(k, RADIX) write(b, k, x[round][k]); });
}
