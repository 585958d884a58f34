// Multiplies stages of f64 or c128 on the tensor cores, whose steps are the chain's own. Each warp keeps ROWS × COLUMNS
// sums in registers, and reads TERMS terms of its lines at once.
//
// A complex step is two real ones on each part. So the left operand is read as reals, with twice the terms, against
// (b.re, -b.im) for the real part and (b.im, b.re) for the imaginary one. Conjugates only change those signs.
template <class LeftStage, class RightStage, int ROWS, int COLUMNS, int TERMS_, class Sum, bool CONJUGATE_LEFT,
          bool CONJUGATE_RIGHT>
struct TensorCores {
    enum : int { TERMS = TERMS_, SUMS = ROWS * COLUMNS / 32, PARTS = sizeof(Sum) / 8, STEPS = TERMS * PARTS / 4 };
    enum : int { DOWN = ROWS / 16, ACROSS = COLUMNS / 8, WARPS_ACROSS = RightStage::LINES / COLUMNS };
    struct Operands { f64 left[DOWN][2 * STEPS], right[ACROSS][PARTS][STEPS]; };
    Sum sums[SUMS];

    static INLINE int first_row() { return threadIdx.x / 32 / WARPS_ACROSS * ROWS; }
    static INLINE int first_column() { return threadIdx.x / 32 % WARPS_ACROSS * COLUMNS; }
    static INLINE f64& part_of(f64& sum, int) { return sum; }
    static INLINE f64& part_of(c128& sum, int part) { return part ? sum.im : sum.re; }

    static INLINE void load(Operands& operands, const Sum* left, const Sum* right, int term) {
        const int line = threadIdx.x % 32 / 4, own_term = threadIdx.x % 4 / PARTS, own_part = threadIdx.x % PARTS;
        left = opaque(left + LeftStage::at(first_row() + line, own_term));
        right = opaque(right + RightStage::at(first_column() + line, own_term));
        EACH(i, DOWN) EACH(s, STEPS) EACH(half, 2) {
            const Sum* element = left + LeftStage::at(16 * i + 8 * half, term + s * 4 / PARTS);
            operands.left[i][2 * s + half] = ((const f64*)element)[own_part];
        }
        EACH(j, ACROSS) EACH(s, STEPS) EACH(part, PARTS) {
            const Sum* element = right + RightStage::at(8 * j, term + s * 4 / PARTS);
            const bool flips = part ? (own_part ? CONJUGATE_LEFT : CONJUGATE_RIGHT)
                                    : own_part && CONJUGATE_LEFT == CONJUGATE_RIGHT;
            operands.right[j][part][s] = as<f64>(((const u64*)element)[own_part ^ part] ^ (u64)flips << 63);
        }
    }

    INLINE void multiply(const Operands& operands) {
        EACH(i, DOWN) EACH(j, ACROSS) EACH(part, PARTS) {
            Sum* c = sums + 4 * (i * ACROSS + j);
            mma<STEPS>(part_of(c[0], part), part_of(c[1], part), part_of(c[2], part), part_of(c[3], part),
                       operands.left[i], operands.right[j][part]);
        }
    }

    INLINE void lay_out(Sum* tile, int pitch) const {
        tile += (first_row() + threadIdx.x % 32 / 4) * pitch + first_column() + threadIdx.x % 4 * 2;
        EACH(i, DOWN) EACH(j, ACROSS) EACH(half, 2) {
            Sums<Sum, 2> run;
            EACH(e, 2) run.put(e, sums[4 * (i * ACROSS + j) + 2 * half + e]);
            run.store(tile + (16 * i + 8 * half) * pitch + 8 * j);
        }
    }
};
