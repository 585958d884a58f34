// A row that is too long for one block's registers, shared by the BLOCKS blocks of a cluster, which write to each other's
// shared memory. It needs compute capability 9.0.

// No block's memory may be written until it has started, so each says so at once, and waits for the others later.
INLINE void announce_start() { asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory"); }
INLINE void await_cluster() { asm volatile("barrier.cluster.wait.aligned;" ::: "memory"); }
INLINE void sync_cluster() {
    asm volatile("barrier.cluster.arrive.aligned;" ::: "memory");
    await_cluster();
}

// A `Board` for one result, with all a warp's lanes along the row. Each block has a copy.
template <class R, class S, int BLOCKS> struct ClusterBoard {
    enum : int { WARPS = S::WARPS * BLOCKS, OWN = WARPS <= 32 ? 1 : WARPS <= 64 ? 2 : WARPS <= 128 ? 4 : 8 };
    typename R::State posted[WARPS];

    INLINE void post(const S& share, typename R::State* states) {
        spread<1>(share, states);
        if (share.lane >= BLOCKS) return;
        typename R::State* place = posted + share.block * S::WARPS + share.warp;
        asm("mapa.u64 %0, %0, %1;" : "+l"(place) : "r"(share.lane));
        *place = states[0];
    }

    INLINE void collect(const S& share, typename R::State* states) const {
        const auto left = share.block_left + (share.block * S::WARPS - share.lane * OWN) * share.stretch;
        typename R::State own[OWN];
        EACH(warp, OWN) own[warp] = posted[least(share.lane * OWN + warp, WARPS - 1)];
        tree<R, OWN, 1>(own, share.stretch, left);
        across_lanes<R, (WARPS + OWN - 1) / OWN, 1>(own[0], OWN * share.stretch, left);
        states[0] = own[0];
        spread<1>(share, states);
    }
};
