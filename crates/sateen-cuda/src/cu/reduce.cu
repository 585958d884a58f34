// Reductions in the one order: neighbours first, the earlier state on the left, and never an identity.
//
// A reducer R has a State and R::join(a, b, size, left), which merges a's `size` elements with b's. `left` counts the
// elements from b's first to the end: b may have fewer than `size`, or none. R::ASSOCIATES and R::COMMUTES say whether
// another grouping or order gives the same bits. Each function below works on N independent reductions.

enum Edge { TILED, WHOLE, RAGGED };

// A reduced dimension, shared as `slots.rs` says. Each warp takes its own stretch of tiles, one in each round. LANE_STEP
// and WARP_STEP are the distances in threadIdx.x from one of its lanes or warps to the next.
template <class I, int RUN_, int RUNS_, int LANES_, int LANE_STEP_, int WARPS_, int WARP_STEP_, Edge EDGE>
struct Share {
    using Index = I;
    enum : int { RUN = RUN_, RUNS = RUNS_, LANES = LANES_, LANE_STEP = LANE_STEP_ };
    enum : int { WARPS = WARPS_, WARP_STEP = WARP_STEP_, SLOTS = RUN * RUNS, TILE = SLOTS * LANES };

    const int lane = threadIdx.x / LANE_STEP % LANES, warp = threadIdx.x / WARP_STEP % WARPS;
    Index stretch;     // The length of a warp's stretch.
    Index block_left;  // The number of elements from the start of the block's first stretch to the end.
    Index warp_left;   // The same from this warp's.
    Index tile_left;   // The same from the present tile.
    Index block, most_rounds, rounds;

    INLINE Share(Index count, Index block, Index most_rounds) : block(block), most_rounds(most_rounds) {
        stretch = most_rounds * TILE;
        block_left = count - block * WARPS * stretch;
        warp_left = block_left - warp * stretch;
        rounds = least(most_rounds, (warp_left + TILE - 1) / TILE);
    }

    // Gives the number of the warp's tile in this round.
    INLINE Index enter(Index round) {
        tile_left = warp_left - round * TILE;
        return block * WARPS * most_rounds + round + warp * most_rounds;
    }

    // The place of slot j in the tile.
    INLINE int offset(int j) const { return (j / RUN * LANES + lane) * RUN + j % RUN; }
    // The number of elements from a place in the tile to the end, counting no further than the tile goes. Where every
    // subtree is full, any large number serves.
    INLINE int left(int offset) const {
        if (EDGE == TILED) return RUNS & (RUNS - 1) ? TILE - offset : TILE;
        return (int)least(tile_left, (Index)TILE) - offset;
    }
    // The same from slot j, counting no further than its run goes.
    INLINE int left_in_run(int j) const { return EDGE == RAGGED ? left(offset(j)) : RUN; }
    INLINE bool leads() const { return lane == 0 && warp == 0; }
};

// Merges (mean, M2). The counts follow from the position, and between equal ones nothing needs dividing.
template <class T> struct Moments {
    enum : bool { ASSOCIATES = false, COMMUTES = false };
    struct State { T p0, p1; };

    static __device__ __noinline__ T share_of(i64 earlier, i64 later) { return (T)later / (T)(earlier + later); }

    template <class Index> static INLINE State join(State a, State b, Index size, Index left) {
        if (left <= 0) return a;
        const T share = left >= size ? (T)0.5 : share_of(size, left), delta = b.p0 - a.p0;
        return {fused(delta, share, a.p0), fused(delta * delta, (T)size * share, a.p1 + b.p1)};
    }
};

// `first ? a : b`, which the compiler would make a branch, and then doubt that the warp has come together again.
template <class T> INLINE T choose(bool first, T a, T b) {
    union { T value; f32 words[(sizeof(T) + 3) / 4]; } one = {a}, other = {b};
    EACH(w, (sizeof(T) + 3) / 4) one.words[w] = select(first, one.words[w], other.words[w]);
    return one.value;
}

template <class T> INLINE T from_lane(T value, int lane) {
    union { T value; u32 words[(sizeof(T) + 3) / 4]; } both = {value};
    EACH(w, (sizeof(T) + 3) / 4) both.words[w] = __shfl_sync(~0u, both.words[w], lane);
    return both.value;
}

// Reduces COUNT states that lie STEP apart into the first. Each stands for `size` elements.
template <class R, int COUNT, int STEP, int HALF = 1, class Index>
INLINE void tree(typename R::State* states, Index size, Index left) {
    if constexpr (HALF < COUNT) {
        EACH(pair, (COUNT + HALF - 1) / (2 * HALF)) {
            const int a = 2 * HALF * pair, b = a + HALF;
            states[a * STEP] = R::join(states[a * STEP], states[b * STEP], HALF * size, left - b * size);
        }
        tree<R, COUNT, STEP, 2 * HALF>(states, size, left);
    }
}

// Reduces the states of COUNT lanes into the first lane's. `left` counts from the calling lane's first element.
template <class R, int COUNT, int LANE_STEP, int HALF = 1, class Index>
INLINE void across_lanes(typename R::State& state, Index size, Index left) {
    if constexpr (HALF < COUNT) {
        state = R::join(state, from_lane(state, threadIdx.x + HALF * LANE_STEP), HALF * size, left - HALF * size);
        across_lanes<R, COUNT, LANE_STEP, 2 * HALF>(state, size, left);
    }
}

// Reduces a tile into its first lane's first state. Each lane starts with COUNT states, a run's length apart, of SIZE
// elements each. Reducing each across the lanes would take many shuffles, so two lanes trade instead: one merges both
// their even states and the other both their odd ones. Once the lanes less than HALF apart have traded, a lane's state
// c stands for HALF lanes' parts of run c * HALF + lane % HALF.
template <class R, int COUNT, int SIZE, int HALF = 1, class S>
INLINE void trade(const S& share, typename R::State* states) {
    const int run = share.lane % HALF, first = share.lane - run;
    if constexpr (COUNT == 1) {
        const int left = share.left((run * S::LANES + first) * SIZE);
        across_lanes<R, S::LANES / HALF, S::LANE_STEP * HALF>(states[0], SIZE * HALF, left);
        across_lanes<R, HALF, S::LANE_STEP>(states[0], SIZE * S::LANES, left);
    } else if constexpr (HALF == S::LANES) {
        trade<R, COUNT, SIZE * S::LANES>(share, states);
    } else {
        const bool later = share.lane & HALF;
        EACH(c, (COUNT + 1) / 2) {
            const auto even = states[2 * c * S::RUN], odd = states[least(2 * c + 1, COUNT - 1) * S::RUN];
            const auto got = from_lane(choose(later, even, odd), threadIdx.x ^ HALF * S::LANE_STEP);
            const int left = share.left((((2 * c + later) * HALF + run) * S::LANES + (first | HALF)) * SIZE);
            states[c * S::RUN] = R::join(choose(later, got, even), choose(later, odd, got), SIZE * HALF, left);
        }
        trade<R, (COUNT + 1) / 2, SIZE, 2 * HALF>(share, states);
    }
}

// Reduces the present tile. The results are in its first lane.
template <class R, int N, class S>
INLINE void fold(const S& share, typename R::State* slots, typename R::State* results) {
    EACH(n, N) {
        typename R::State* own = slots + n * S::SLOTS;
        EACH(r, S::RUNS) tree<R, S::RUN, 1>(own + r * S::RUN, 1, share.left_in_run(r * S::RUN));
        if constexpr (R::COMMUTES || S::LANES == 1) {
            tree<R, S::RUNS, S::RUN>(own, S::RUN * S::LANES, share.left(share.offset(0)));
            across_lanes<R, S::LANES, S::LANE_STEP>(own[0], (int)S::RUN, share.left(share.offset(0)));
        } else {
            trade<R, S::RUNS, S::RUN>(share, own);
        }
        results[n] = own[0];
    }
}

// Joins the results of up to 2^DEPTH rounds as a binary counter would: one finished subtree waits at each level. A
// shallow one is unrolled, which keeps it in registers.
template <class R, int N, int DEPTH> struct Carries {
    typename R::State waiting[R::ASSOCIATES ? 1 : DEPTH][N];

    // After the last round, `states` holds the results of the whole stretch.
    template <class S> INLINE void push(const S& share, typename S::Index round, typename R::State* states) {
        using Index = typename S::Index;
        if constexpr (R::ASSOCIATES) {
            EACH(n, N) waiting[0][n] = states[n] = round ? R::join(waiting[0][n], states[n], 1, 1) : states[n];
        } else {
            const bool last = round == share.rounds - 1;
            bool rising = true;
#pragma unroll(DEPTH <= 4 ? DEPTH : 1)
            for (int level = 0; level < DEPTH && (DEPTH <= 4 || rising); ++level) {
                if (rising && (round >> level & 1)) {
                    const Index size = (Index)S::TILE << level, left = share.warp_left - (round >> level) * size;
                    EACH(n, N) states[n] = R::join(waiting[level][n], states[n], size, left);
                } else if (rising && !last) {
                    EACH(n, N) waiting[level][n] = states[n];
                    rising = false;
                }
            }
        }
    }
};

// Gives every lane the first lane's states.
template <int N, class S, class State> INLINE void spread(const S& share, State* states) {
    if (S::LANES > 1) EACH(n, N) states[n] = from_lane(states[n], threadIdx.x - share.lane * S::LANE_STEP);
}

// Where warps leave their results for each other. A barrier stands between `post` and `collect`.
template <class R, int N, class S, int THREADS> struct Board {
    typename R::State posted[N][THREADS / S::LANES];

    static INLINE int place(const S& share, int warp) {
        const u32 thread = threadIdx.x + (warp - share.warp) * S::WARP_STEP;
        return thread / (S::LANE_STEP * S::LANES) * S::LANE_STEP + thread % S::LANE_STEP;
    }

    INLINE void post(const S& share, const typename R::State* states) {
        if (share.lane == 0) EACH(n, N) posted[n][place(share, share.warp)] = states[n];
    }

    // Every lane gets the block's results.
    INLINE void collect(const S& share, typename R::State* states) const {
        const auto left = least(share.block_left, S::WARPS * share.stretch);
        if constexpr (S::WARPS > 4 && S::WARPS <= S::LANES) {
            EACH(n, N) {
                states[n] = posted[n][place(share, least(share.lane, S::WARPS - 1))];
                across_lanes<R, S::WARPS, S::LANE_STEP>(states[n], share.stretch, left - share.lane * share.stretch);
            }
            spread<N>(share, states);
        } else {
            EACH(n, N) {
                typename R::State all[S::WARPS];
                EACH(warp, S::WARPS) all[warp] = posted[n][place(share, warp)];
                tree<R, S::WARPS, 1>(all, share.stretch, left);
                states[n] = all[0];
            }
        }
    }
};
