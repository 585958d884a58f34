// How the threads of a block share one dimension of a kernel's loops.

// Where a dimension ends: with a tile, with a run, or anywhere.
enum Edge { TILED, WHOLE, RAGGED };

// A thread has RUNS runs of RUN neighbouring elements: its slots. The runs of LANES threads of a warp interleave to
// make a tile, and WARPS warps take different tiles. LANE_STEP and WARP_STEP are the distances in threadIdx.x from one
// such lane or warp to the next. This is all that an outer dimension needs.
template <class I, int RUN_, int RUNS_, int LANES_, int LANE_STEP_, int WARPS_, int WARP_STEP_, Edge EDGE_>
struct Slots {
    using Index = I;
    enum : int { RUN = RUN_, RUNS = RUNS_, LANES = LANES_, LANE_STEP = LANE_STEP_, EDGE = EDGE_ };
    enum : int { WARPS = WARPS_, WARP_STEP = WARP_STEP_, SLOTS = RUN * RUNS, TILE = SLOTS * LANES };

    Index count;
    Index first;      // The index of the first slot.
    Index at[SLOTS];  // Each slot's index. A slot past the end repeats an element, so that it is safe to load.

    // Takes the warp's own of the WARPS tiles that lie `spacing` tiles apart from `tile` on.
    INLINE void take(Index tile, Index spacing) {
        const int lane = threadIdx.x / LANE_STEP % LANES, warp = threadIdx.x / WARP_STEP % WARPS;
        first = (tile + warp * spacing) * TILE + lane * RUN;
        EACH(j, SLOTS) {
            const Index run = first + j / RUN * RUN * LANES;
            at[j] = (EDGE_ == TILED ? run : least(run, (count - 1) & -RUN)) + j % RUN;
            if (EDGE_ == RAGGED && j % RUN) at[j] = least(at[j], count - 1);
        }
    }

    // The index of slot j, if it is live.
    INLINE Index index(int j) const { return first + (j / RUN * RUN * LANES + j % RUN); }
    INLINE bool live(int j) const { return EDGE_ == TILED || index(EDGE_ == WHOLE ? j - j % RUN : j) < count; }
    // The number of elements that can be loaded from at[j], for j the first slot of a run.
    INLINE int loadable(int j) const { return (int)least(count - at[j], (Index)RUN); }
};
