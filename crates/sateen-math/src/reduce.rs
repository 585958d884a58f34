//! The one order of every reduction, and the states that the built-in ones merge.
//!
//! Number the elements in logical order. Combine neighbours (0, 1), (2, 3), …, then neighbours of those results, and
//! so on; an odd one out moves up unchanged. The earlier element is always the left operand, and no identity is ever
//! combined. Any aligned block of a power-of-two length is a subtree, so it can be reduced alone.
//!
//! Variance merges (count, mean, M2) of x − x₀, where x₀ is the first reduced element. For a left state a and a right
//! state b, with the counts cast to the float type after they are added:
//!
//! ```text
//! share = count_b / (count_a + count_b)        delta = mean_b − mean_a
//! mean  = fma(delta, share, mean_a)            M2    = fma(delta × delta, count_a × share, M2_a + M2_b)
//! ```
//!
//! The variance is then (M2 + (mean − mean)) / max(count − correction, 0), so any non-finite element gives NaN.

/// `matmul_exact` runs one `fma` chain from +0 through each block of this many terms, and sums the blocks by the tree.
pub const PRODUCT_BLOCK: usize = 1024;

/// Reduces the elements `element(0)` to `element(length - 1)` in the one order; `None` if there are none.
pub fn tree<S>(length: usize, mut element: impl FnMut(usize) -> S, mut combine: impl FnMut(S, S) -> S) -> Option<S> {
    fn span<S>(
        start: usize,
        length: usize,
        element: &mut impl FnMut(usize) -> S,
        combine: &mut impl FnMut(S, S) -> S,
    ) -> S {
        if length == 1 {
            return element(start);
        }
        let half = length.next_power_of_two() / 2;
        let left = span(start, half, element, combine);
        let right = span(start + half, length - half, element, combine);
        combine(left, right)
    }
    (length > 0).then(|| span(0, length, &mut element, &mut combine))
}
