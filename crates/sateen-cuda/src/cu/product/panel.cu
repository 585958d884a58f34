// Brings an operand's share of a tile into shared memory, one stage at a time. A stage is LINES lines (rows of the left
// operand, or columns of the right) by DEPTH terms.

extern __shared__ __align__(16) unsigned char dynamic_shared[];

__device__ constexpr int fewest(int a, int b) { return a < b ? a : b; }

template <class Sum, int COUNT> using Sums = Run<Sum, COUNT, fewest(COUNT * sizeof(Sum), 16)>;

// The same address in shared memory, which the compiler can no longer take apart. It then adds constants to it within
// each access, where it would have kept a register for each sum.
template <class T> INLINE T* opaque(T* shared) {
    u32 address = __cvta_generic_to_shared(shared);
    asm("" : "+r"(address));
    return (T*)__cvta_shared_to_generic(address);
}

#if __CUDA_ARCH__ >= 800
// If `wanted`, starts a copy to shared memory that passes through no register.
template <int BYTES> INLINE void start_copy(void* to, const void* from, bool wanted) {
#define COPY(CACHE) \
    asm volatile("{.reg .pred p; setp.ne.u32 p, %3, 0; @p cp.async." CACHE ".shared.global.L2::128B [%0], [%1], %2;}" \
                 :: "l"(__cvta_generic_to_shared(to)), "l"(from), "n"(BYTES), "r"((u32)wanted))
    if constexpr (BYTES == 16) COPY("cg"); else COPY("ca");
#undef COPY
}
INLINE void end_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }
// Waits for all but the latest LATER groups of this thread's copies.
template <int LATER> INLINE void await_copies() { asm volatile("cp.async.wait_group %0;" :: "n"(LATER) : "memory"); }
#else
template <int BYTES> __device__ void start_copy(void* to, const void* from, bool wanted);
INLINE void end_copies() {}
template <int LATER> INLINE void await_copies() {}
#endif

// How a stage lies in shared memory: line after line if BY_LINES, else term after term, with PAD elements after each.
template <class Sum_, int LINES_, int DEPTH_, bool BY_LINES_, int PAD> struct Stage {
    using Sum = Sum_;
    enum : int { LINES = LINES_, DEPTH = DEPTH_, BY_LINES = BY_LINES_, PITCH = (BY_LINES ? DEPTH : LINES) + PAD };
    enum : int { SIZE = PITCH * (BY_LINES ? LINES : DEPTH) };

    static INLINE int at(int line, int term) { return BY_LINES ? line * PITCH + term : term * PITCH + line; }
};

// Neighbouring threads read along the terms if TERMS_ADJOIN, else along the lines, VECTOR elements each at an address
// that ALIGN divides. Unless it is ASYNCHRONOUS, a stage waits in registers between `start` and `finish`.
template <class T, class Stage_, int THREADS, bool TERMS_ADJOIN, int VECTOR, int ALIGN, bool ASYNCHRONOUS> struct Panel {
    using Stage = Stage_;
    using Sum = typename Stage::Sum;
    enum : int { TURNS = TERMS_ADJOIN && !Stage::BY_LINES, BYTES = VECTOR * sizeof(Sum) };
    enum : int { INNER = (TERMS_ADJOIN ? Stage::DEPTH : Stage::LINES) / VECTOR };
    enum : int { OUTER = TERMS_ADJOIN ? Stage::LINES : Stage::DEPTH };
    // The threads make TALL rows of WIDE. Where a stage is transposed, eight terms at once fall in different banks.
    enum : int { WIDE = fewest(INNER, TURNS ? 8 / VECTOR : THREADS), TALL = THREADS / WIDE };
    enum : int { ALONG = INNER / WIDE, COPIES = ALONG * ((OUTER + TALL - 1) / TALL) };

    const T* origin;
    i64 line_stride, term_stride;
    // How many of the tile's lines exist. The others are left as they were, and reach no result that is stored.
    int lines;
    Run<T, VECTOR, ALIGN> fetched[ASYNCHRONOUS ? 1 : COPIES];

    // The line and the term of a thread's c-th copy, from its first one.
    static INLINE int outer(int c) { return c / ALONG * TALL; }
    static INLINE int inner(int c) { return c % ALONG * WIDE * VECTOR; }
    static INLINE int line(int c) { return TERMS_ADJOIN ? outer(c) : inner(c); }
    static INLINE int term(int c) { return TERMS_ADJOIN ? inner(c) : outer(c); }
    static INLINE int own_line() { return TERMS_ADJOIN ? threadIdx.x / WIDE : threadIdx.x % WIDE * VECTOR; }
    static INLINE int own_term() { return TERMS_ADJOIN ? threadIdx.x % WIDE * VECTOR : threadIdx.x / WIDE; }
    static INLINE bool is_busy() { return TALL <= OUTER || threadIdx.x / WIDE < OUTER; }

    static INLINE Sum* own(Sum* stage) { return opaque(stage + Stage::at(own_line(), own_term())); }

    INLINE void begin() { origin += own_line() * line_stride + own_term() * term_stride; }

    // Starts on the stage from the term `first` on, if it `exists`. Its first `zeros` terms are padding.
    INLINE void start(Sum* stage, int first, bool exists, int zeros) {
        const T* const start = origin + first * term_stride;
        const int left = exists && is_busy() ? lines - own_line() : 0;
        stage = own(stage);
        EACH(c, COPIES) {
            const T* from = start + line(c) * line_stride + term(c) * term_stride;
            const bool is_padding = zeros > 0 && term(c) < zeros - own_term(), wanted = line(c) < left && !is_padding;
            if constexpr (ASYNCHRONOUS) {
                Sum* to = stage + Stage::at(line(c), term(c));
                EACH(part, BYTES / ALIGN) start_copy<ALIGN>((char*)to + part * ALIGN, (char*)from + part * ALIGN, wanted);
                if (is_padding && is_busy()) Sums<Sum, VECTOR>{}.store(to);
            } else {
                if (is_padding) fetched[c] = {};
                if (wanted) fetched[c].load(from);
            }
        }
    }

    INLINE void finish(Sum* stage) const {
        if (ASYNCHRONOUS || !is_busy()) return;
        stage = own(stage);
        EACH(c, COPIES) {
            Sum* to = stage + Stage::at(line(c), term(c));
            Sums<Sum, VECTOR> run;
            EACH(v, VECTOR) run.put(v, fetched[c].get(v));
            if constexpr (TURNS) {
                EACH(v, VECTOR) to[Stage::at(0, v)] = run.get(v);
            } else {
                run.store(to);
            }
        }
    }
};
