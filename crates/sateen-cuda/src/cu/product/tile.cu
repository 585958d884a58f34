// One tile of a matrix product: a chain of fused steps, from +0 in rising k, through each block of BLOCK terms, and the
// blocks summed in the one order. While a `Unit` multiplies one stage, the panels fetch the next STAGES - 1.
//
// Where the stages do not divide the last block, zeros go in front of its terms. There they leave the chain's +0 as it
// is; after them, they would turn a -0 into +0. The blocks run from last to first, so only the first stage has any.

// Leaves the tile's sums in `shared`, with PITCH elements from one row to the next. If it MERGES several blocks, those
// that wait for a later one lie at `waiting`, which has room for a tile on each level of the tree.
template <class Unit, int THREADS, int STAGES, int BLOCK, bool MERGES, int PITCH, class Sum, Sum ADD(Sum, Sum),
          class Left, class Right>
INLINE void multiply_tile(Left left, Right right, int terms, Sum* shared, Sum* waiting) {
    constexpr int DEPTH = Left::Stage::DEPTH, STEPS = DEPTH / Unit::TERMS, PER_BLOCK = BLOCK / DEPTH;
    constexpr int RIGHT = Left::Stage::SIZE, SIZE = RIGHT + Right::Stage::SIZE;
    const int last = MERGES ? (terms - 1) / BLOCK : 0, missing = (last + 1) * BLOCK - terms;
    const int stages = (last + 1) * PER_BLOCK;
    // Stages are numbered as if the `missing` terms came in front of the last block.
    int stage = missing / DEPTH;
    // A `slot` is where a stage lies in shared memory.
    const auto start = [&](int stage, int slot, int zeros) {
        const int blocks = MERGES ? (u32)stage / PER_BLOCK : 0;
        const int first = stage * DEPTH + (blocks ? (last - 2 * blocks) * BLOCK : last * BLOCK - missing);
        left.start(shared + slot, first, stage < stages, zeros);
        right.start(shared + slot + RIGHT, first, stage < stages, zeros);
        end_copies();
    };
    const auto finish = [&](int slot) {
        left.finish(shared + slot);
        right.finish(shared + slot + RIGHT);
    };

    left.begin();
    right.begin();
    EACH(ahead, STAGES - 1) {
        start(stage + ahead, ahead * SIZE, ahead == 0 ? missing % DEPTH : 0);
        finish(ahead * SIZE);
    }
    await_copies<STAGES - 2>();
    __syncthreads();

    Unit unit;
    typename Unit::Operands operands[2];
    Unit::load(operands[0], shared, shared + RIGHT, 0);
    int reading = 0, writing = (STAGES - 1) * SIZE;
    for (int block = last;; --block) {
        EACH(s, Unit::SUMS) unit.sums[s] = Sum{};
#pragma unroll 1
        do {
            EACH(step, STEPS) {
                if (step == STEPS - 1) {
                    finish(writing);
                    await_copies<STAGES - 2>();
                    __syncthreads();
                    writing = reading;
                    reading = reading == (STAGES - 1) * SIZE ? 0 : reading + SIZE;
                }
                const int next = (step + 1) % STEPS;
                Unit::load(operands[next % 2], shared + reading, shared + reading + RIGHT, next * Unit::TERMS);
                if (step == 0) start(stage + STAGES - 1, writing, 0);
                unit.multiply(operands[step % 2]);
            }
        } while (++stage % PER_BLOCK != 0);
        if (!MERGES) break;

        // Up the tree, the sum takes in its later neighbours, until it is one itself, and waits on that level.
        Sum* level = waiting + threadIdx.x;
#pragma unroll 1
        for (int width = 1; width <= last && (block & width) == 0; width *= 2, level += Unit::SUMS * THREADS) {
            if (block + width <= last) EACH(s, Unit::SUMS) unit.sums[s] = ADD(unit.sums[s], level[s * THREADS]);
        }
        if (block == 0) break;
        EACH(s, Unit::SUMS) level[s * THREADS] = unit.sums[s];
    }

    await_copies<0>();
    __syncthreads();
    unit.lay_out(shared, PITCH);
    __syncthreads();
}

// Gives each GROUP neighbouring sums of the tile to `finish`, with what `fetch` loads for them. A thread fetches for
// BATCH groups before it finishes any, so that those loads are in flight together.
template <int THREADS, int COLUMNS, int PITCH, int GROUP, int BATCH, class Sum, class Fetch, class Finish>
INLINE void finish_tile(const Sum* shared, int rows, int columns, Fetch fetch, Finish finish) {
    constexpr int WIDE = fewest(COLUMNS / GROUP, THREADS), TALL = THREADS / WIDE;
#pragma unroll 1
    for (int column = threadIdx.x % WIDE * GROUP; column < columns; column += WIDE * GROUP) {
#pragma unroll 1
        for (int row = threadIdx.x / WIDE; row < rows; row += BATCH * TALL) {
            decltype(fetch(0, 0)) fetched[BATCH];
            Sums<Sum, GROUP> sums[BATCH];
            EACH(b, BATCH) {
                const int within = least(row + b * TALL, rows - 1);
                fetched[b] = fetch(within, column);
                sums[b].load(shared + within * PITCH + column);
            }
            EACH(b, BATCH) if (row + b * TALL < rows) finish(row + b * TALL, column, sums[b], fetched[b]);
        }
    }
}
