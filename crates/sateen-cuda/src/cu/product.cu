// The exact matrix product: one chain of fused steps, from +0 in rising k, through each block of BLOCK terms, and the
// blocks summed in the one order. A block of DOWN × ACROSS threads makes one tile, with EDGE × EDGE results in each
// thread's registers, and fetches its next DEPTH terms while it multiplies the present ones.

// An operand's share of a tile: WIDTH lines (rows of the left one, columns of the right) by DEPTH terms. TERMS_ADJOIN
// says which way it lies in memory, and so which way neighbouring threads read.
template <class T, class Sum, int WIDTH, int DEPTH, int THREADS, bool TERMS_ADJOIN, int ALIGN, Sum READ(Sum)>
struct Panel {
    enum : int { SLOTS = (WIDTH * DEPTH + THREADS - 1) / THREADS };
    struct alignas(16) Shared { Sum at[DEPTH][WIDTH + 4]; };

    const T* origin;
    i64 line_stride, term_stride;
    int lines;
    Run<T, 1, ALIGN> fetched[SLOTS];

    static INLINE int line(int j) {
        return (TERMS_ADJOIN ? (threadIdx.x + j * THREADS) / DEPTH : threadIdx.x + j * THREADS) % WIDTH;
    }
    static INLINE int term(int j) {
        return (TERMS_ADJOIN ? threadIdx.x + j * THREADS : (threadIdx.x + j * THREADS) / WIDTH) % DEPTH;
    }

    // Past an edge, the last line or term stands in.
    INLINE void fetch(int terms) {
        if (terms >= DEPTH && lines == WIDTH && WIDTH * DEPTH >= THREADS) {
            const T* first = origin + line(0) * line_stride + term(0) * term_stride;
            const i64 step = TERMS_ADJOIN ? THREADS / DEPTH * line_stride : THREADS / WIDTH * term_stride;
            EACH(j, SLOTS) fetched[j].load(first + j * step);
        } else {
            EACH(j, SLOTS) {
                const T* start = origin + least(line(j), lines - 1) * line_stride;
                fetched[j].load(start + least(term(j), terms - 1) * term_stride);
            }
        }
        origin += DEPTH * term_stride;
    }
    INLINE void share(Shared& shared) const { EACH(j, SLOTS) shared.at[term(j)][line(j)] = READ(fetched[j].get(0)); }
};

// Where a thread's e-th line lies in the tile: in groups of up to four, which are read together.
template <int EDGE, int THREADS> INLINE int line_of(int thread, int e) {
    constexpr int GROUP = EDGE < 4 ? EDGE : 4;
    return (e / GROUP * THREADS + thread) * GROUP + e % GROUP;
}

// `terms` is at most BLOCK << LEVELS. `result` has `pitch` columns, of which the tile takes `right.lines`.
template <class Sum, Sum STEP(Sum, Sum, Sum), Sum ADD(Sum, Sum), int DOWN, int ACROSS, int EDGE, int DEPTH, int BLOCK,
          int LEVELS, int GROUP, int ALIGN, class Left, class Right, class Result>
INLINE void product(Left left, Right right, int terms, Result* result, i64 pitch) {
    __shared__ typename Left::Shared lefts[2];
    __shared__ typename Right::Shared rights[2];
    // A warp covers four rows by eight columns of threads, which keeps its reads of shared memory few.
    constexpr int WIDE = ACROSS < 8 ? ACROSS : 8;
    const int down = threadIdx.x / WIDE % DOWN, across = threadIdx.x / (WIDE * DOWN) * WIDE + threadIdx.x % WIDE;
    Sum sums[EDGE][EDGE], waiting[LEVELS ? LEVELS : 1][EDGE][EDGE];
    int side = 0;
    const auto step = [&](int term) {
        Sum a[EDGE], b[EDGE];
        EACH(e, EDGE) a[e] = lefts[side].at[term][line_of<EDGE, DOWN>(down, e)];
        EACH(e, EDGE) b[e] = rights[side].at[term][line_of<EDGE, ACROSS>(across, e)];
        EACH(i, EDGE) EACH(j, EDGE) sums[i][j] = STEP(a[i], b[j], sums[i][j]);
    };

    left.fetch(terms);
    right.fetch(terms);
    for (int block = 0; terms > 0; ++block) {
        EACH(i, EDGE) EACH(j, EDGE) sums[i][j] = Sum{};
#pragma unroll 1
        for (int done = 0; done < BLOCK && terms > 0; done += DEPTH, terms -= DEPTH, side ^= 1) {
            left.share(lefts[side]);
            right.share(rights[side]);
            __syncthreads();
            if (terms > DEPTH) {
                left.fetch(terms - DEPTH);
                right.fetch(terms - DEPTH);
            }
            if (terms >= DEPTH) {
                EACH(term, DEPTH) step(term);
            } else {
#pragma unroll 1
                for (int term = 0; term < terms; ++term) step(term);
            }
        }
#pragma unroll 1
        for (int level = 0; level < LEVELS; ++level) {
            if (block >> level & 1) {
                EACH(i, EDGE) EACH(j, EDGE) sums[i][j] = ADD(waiting[level][i][j], sums[i][j]);
            } else if (terms > 0) {
                EACH(i, EDGE) EACH(j, EDGE) waiting[level][i][j] = sums[i][j];
                break;
            }
        }
    }

    EACH(i, EDGE) EACH(group, EDGE / GROUP) {
        const int row = line_of<EDGE, DOWN>(down, i), column = line_of<EDGE, ACROSS>(across, group * GROUP);
        Run<Result, GROUP, ALIGN> run;
        EACH(j, GROUP) run.put(j, sums[i][group * GROUP + j]);
        if (row < left.lines && column < right.lines) run.store(result + row * pitch + column);
    }
}
