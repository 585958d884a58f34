// Multiplies stages with ordinary instructions. DOWN × ACROSS threads each keep ROWS × COLUMNS sums in registers, and
// read TERMS terms of their lines at once.

// One thread's EDGE lines of a stage, which THREADS threads share. READ conjugates an element, or leaves it.
template <class Stage, int EDGE, int THREADS, int TERMS, typename Stage::Sum READ(typename Stage::Sum)> struct Lines {
    using Sum = typename Stage::Sum;
    // Lines that adjoin in shared memory are read in groups of 16 bytes.
    enum : int { GROUP = Stage::BY_LINES ? 1 : fewest(EDGE, 16 / sizeof(Sum)) };
    Sum at[TERMS][EDGE];

    static INLINE int line(int thread, int e) { return (e / GROUP * THREADS + thread) * GROUP + e % GROUP; }

    INLINE void load(const Sum* stage, int thread, int term) {
        stage = opaque(stage + Stage::at(line(thread, 0), 0));
        if constexpr (Stage::BY_LINES) {
            EACH(e, EDGE) {
                Sums<Sum, TERMS> run;
                run.load(stage + Stage::at(line(0, e), term));
                EACH(t, TERMS) at[t][e] = READ(run.get(t));
            }
        } else {
            EACH(t, TERMS) EACH(group, EDGE / GROUP) {
                Sums<Sum, GROUP> run;
                run.load(stage + Stage::at(line(0, group * GROUP), term + t));
                EACH(e, GROUP) at[t][group * GROUP + e] = READ(run.get(e));
            }
        }
    }
};

template <class LeftStage, class RightStage, int ROWS, int COLUMNS, int TERMS_, class Sum, Sum STEP(Sum, Sum, Sum),
          Sum READ_LEFT(Sum), Sum READ_RIGHT(Sum)>
struct Chains {
    enum : int { TERMS = TERMS_, SUMS = ROWS * COLUMNS };
    enum : int { DOWN = LeftStage::LINES / ROWS, ACROSS = RightStage::LINES / COLUMNS };
    using Left = Lines<LeftStage, ROWS, DOWN, TERMS, READ_LEFT>;
    using Right = Lines<RightStage, COLUMNS, ACROSS, TERMS, READ_RIGHT>;
    struct Operands { Left left; Right right; };
    Sum sums[SUMS];

    // A warp covers four rows by eight columns of threads. Shared memory answers twice as fast where threads 0 and 1 ask
    // for the same address, or 0 and 2 do, so each four make a square. In a tile of under 32 threads, the others repeat.
    enum : int { PAIR = fewest(DOWN, 2), WIDE = fewest(ACROSS, 8) };
    static INLINE int down() { return threadIdx.x / (PAIR * WIDE) % (DOWN / PAIR) * PAIR + threadIdx.x % PAIR; }
    static INLINE int across() { return threadIdx.x / (DOWN * WIDE) % (ACROSS / WIDE) * WIDE + threadIdx.x / PAIR % WIDE; }

    static INLINE void load(Operands& operands, const Sum* left, const Sum* right, int term) {
        operands.left.load(left, down(), term);
        operands.right.load(right, across(), term);
    }

    INLINE void multiply(const Operands& operands) {
        EACH(t, TERMS) EACH(i, ROWS) EACH(turn, COLUMNS) {
            // Going to and fro, each step shares an operand with the one before.
            const int j = i % 2 ? COLUMNS - 1 - turn : turn;
            sums[i * COLUMNS + j] = STEP(operands.left.at[t][i], operands.right.at[t][j], sums[i * COLUMNS + j]);
        }
    }

    INLINE void lay_out(Sum* tile, int pitch) const {
        constexpr int GROUP = Right::GROUP;
        tile += Left::line(down(), 0) * pitch + Right::line(across(), 0);
        EACH(i, ROWS) EACH(group, COLUMNS / GROUP) {
            Sums<Sum, GROUP> run;
            EACH(j, GROUP) run.put(j, sums[i * COLUMNS + group * GROUP + j]);
            run.store(tile + Left::line(0, i) * pitch + Right::line(0, group * GROUP));
        }
    }
};
