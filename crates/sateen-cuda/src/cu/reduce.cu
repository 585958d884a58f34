// Reductions in the one order: neighbours first, the earlier state on the left, and never an identity.
//
// A reducer R has a State and R::join(a, b, size, left), which merges a's `size` elements with b's. `left` counts the
// elements from b's first to the end: b may have fewer than `size`, or none. R::ASSOCIATES and R::COMMUTES say whether
// another grouping or order gives the same bits. Each function below works on N independent reductions.

// Merges (mean, M2). The counts follow from the position, and between equal ones nothing needs dividing.
template <class T> struct Moments {
    static constexpr bool ASSOCIATES = false, COMMUTES = false;
    struct State { T p0, p1; };

    static __device__ __noinline__ T share_of(i64 earlier, i64 later) { return (T)later / (T)(earlier + later); }

    template <class Index> static INLINE State join(State a, State b, Index size, Index left) {
        if (left <= 0) return a;
        const T share = left >= size ? (T)0.5 : share_of(size, left), delta = b.p0 - a.p0;
        return {fused(delta, share, a.p0), fused(delta * delta, (T)size * share, a.p1 + b.p1)};
    }
};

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

// Reduces the present tile. The results are in its first lane.
template <class R, int N, class S>
INLINE void fold(const S& share, typename R::State* slots, typename R::State* results) {
    EACH(n, N) {
        typename R::State* own = slots + n * S::SLOTS;
        EACH(r, S::RUNS) {
            tree<R, S::RUN, 1>(own + r * S::RUN, 1, share.left_in_run(r * S::RUN));
            const int left = share.left(share.offset(r * S::RUN));
            if (!R::COMMUTES) across_lanes<R, S::LANES, S::LANE_STEP>(own[r * S::RUN], S::RUN, left);
        }
        tree<R, S::RUNS, S::RUN>(own, S::RUN * S::LANES, share.left(share.offset(0)));
        if (R::COMMUTES) across_lanes<R, S::LANES, S::LANE_STEP>(own[0], S::RUN, share.left(share.offset(0)));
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
