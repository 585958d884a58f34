// A row that is too long for one block's registers, shared by the blocks of a cluster, which write to each other's shared
// memory. It needs compute capability 9.0.
//
// Each reduction has an `mbarrier` in every block, which counts the bytes that arrive there. A barrier across the cluster
// would cost a fence on all of the GPU's memory.

INLINE u32 shared_address(const void* pointer) {
    u32 address;
    asm("{.reg .u64 wide; cvta.to.shared.u64 wide, %1; cvt.u32.u64 %0, wide;}" : "=r"(address) : "l"(pointer));
    return address;
}

// No block's memory may be written until its barriers are ready. Each says so at once, and waits for the others later.
template <int N> INLINE void announce_start(u64 (&barriers)[N]) {
    if (threadIdx.x == 0) EACH(n, N) {
        asm volatile("mbarrier.init.shared.b64 [%0], 1;" :: "r"(shared_address(barriers + n)) : "memory");
    }
    asm volatile("fence.mbarrier_init.release.cluster; barrier.cluster.arrive.relaxed;" ::: "memory");
}
INLINE void await_cluster() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

// A `Board` for one result, with all a warp's lanes along the row. The first READERS of the BLOCKS get a copy.
template <class R, class S, int BLOCKS, int READERS> struct ClusterBoard {
    using State = typename R::State;
    enum : int { WARPS = S::WARPS * BLOCKS, WORDS = (sizeof(State) + 3) / 4 };
    // How many warps' states a lane collects.
    enum : int { OWN = WARPS <= 32 ? 1 : WARPS <= 64 ? 2 : WARPS <= 128 ? 4 : 8 };
    union Padded { State state; u32 words[WORDS]; } posted[WARPS];

    INLINE void post(const S& share, State* states, u64& barrier) {
        if (threadIdx.x == 0 && share.block < READERS) {
            asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
                         :: "r"(shared_address(&barrier)), "n"(4 * WORDS * WARPS) : "memory");
        }
        if (READERS > 1) spread<1>(share, states);
        const Padded own = {states[0]};
        if (share.lane < READERS) EACH(w, WORDS) {
            asm volatile("{.reg .u32 to, counter;"
                         "mapa.shared::cluster.u32 to, %0, %2; mapa.shared::cluster.u32 counter, %1, %2;"
                         "st.async.shared::cluster.mbarrier::complete_tx::bytes.b32 [to], %3, [counter];}"
                         :: "r"(shared_address(posted[share.block * S::WARPS + share.warp].words + w)),
                            "r"(shared_address(&barrier)), "r"(share.lane), "r"(own.words[w]) : "memory");
        }
    }

    INLINE void collect(const S& share, State* states, u64& barrier) const {
        for (u32 done = 0; !done;) {
            asm volatile("{.reg .pred done; mbarrier.try_wait.parity.acquire.cluster.shared.b64 done, [%1], 0;"
                         "selp.u32 %0, 1, 0, done;}" : "=r"(done) : "r"(shared_address(&barrier)) : "memory");
        }
        const auto left = share.block_left + (share.block * S::WARPS - share.lane * OWN) * share.stretch;
        State own[OWN];
        EACH(warp, OWN) own[warp] = posted[least(share.lane * OWN + warp, WARPS - 1)].state;
        tree<R, OWN, 1>(own, share.stretch, left);
        across_lanes<R, (WARPS + OWN - 1) / OWN, 1>(own[0], OWN * share.stretch, left);
        states[0] = own[0];
        spread<1>(share, states);
    }
};
