// How the threads of a block share one dimension of a kernel's loops.

// Where a dimension ends: with a tile, with a run, or anywhere.
enum Edge { TILED, WHOLE, RAGGED };

// A thread has RUNS runs of RUN neighbouring elements: its slots. The runs of LANES threads of a warp interleave to
// make a tile, and each of WARPS warps takes its own stretch of tiles, one in each round. LANE_STEP and WARP_STEP are
// the distances in threadIdx.x from one such lane or warp to the next.
template <class I, int RUN_, int RUNS_, int LANES_, int LANE_STEP_, int WARPS_, int WARP_STEP_, Edge EDGE>
struct Share {
    using Index = I;
    static constexpr int RUN = RUN_, RUNS = RUNS_, LANES = LANES_, LANE_STEP = LANE_STEP_;
    static constexpr int WARPS = WARPS_, WARP_STEP = WARP_STEP_, SLOTS = RUN * RUNS, TILE = SLOTS * LANES;

    const int lane = threadIdx.x / LANE_STEP % LANES, warp = threadIdx.x / WARP_STEP % WARPS;
    Index stretch;     // The length of a warp's stretch.
    Index block_left;  // The number of elements from the start of the block's first stretch to the end.
    Index warp_left;   // The same from this warp's.
    Index tile_left;   // The same from the present tile.
    Index count, rounds;
    Index at[SLOTS];   // Each slot's index. A slot past the end repeats an element, so that it is safe to load.

    INLINE Share(Index count, Index block, Index most_rounds) : stretch(most_rounds * TILE), count(count) {
        block_left = count - block * WARPS * stretch;
        warp_left = block_left - warp * stretch;
        rounds = least(most_rounds, (warp_left + TILE - 1) / TILE);
    }

    INLINE void enter(Index round) {
        tile_left = warp_left - round * TILE;
        EACH(j, SLOTS) {
            const Index run = count - tile_left + offset(j - j % RUN);
            at[j] = (EDGE == TILED ? run : least(run, (count - 1) & -RUN)) + j % RUN;
            if (EDGE == RAGGED && j % RUN) at[j] = least(at[j], count - 1);
        }
    }

    // The place of slot j in the tile.
    INLINE int offset(int j) const { return (j / RUN * LANES + lane) * RUN + j % RUN; }
    // The number of elements from a place in the tile to the end, counting no further than the tile goes.
    INLINE int left(int offset) const { return EDGE == TILED ? TILE : (int)least(tile_left, (Index)TILE) - offset; }
    // The same from slot j, counting no further than its run goes.
    INLINE int left_in_run(int j) const {
        return EDGE == RAGGED ? left(offset(j)) : RUN;
    }
    INLINE bool live(int j) const { return EDGE == TILED || offset(EDGE == WHOLE ? j - j % RUN : j) < tile_left; }
    // The number of elements that can be loaded from at[j], for j the first slot of a run.
    INLINE int loadable(int j) const { return (int)least(count - at[j], (Index)RUN); }
    INLINE bool leads() const { return lane == 0 && warp == 0; }
};
