//! Chooses the order in which an `einsum` multiplies its operands, two at a time. It depends on their shapes alone.

use std::cmp::Ordering;

use super::subscripts::LABELS;

/// Up to this many operands, every order is tried. That takes 3^n steps.
const MAX_SEARCHED: usize = 8;

/// A set of labels, a bit for each.
pub type Set = u128;

/// Pairs to multiply. The operands are numbered from 0, and each product takes the next number.
pub type Path = Vec<[usize; 2]>;

/// The number of elements that some labels span.
fn size(mut labels: Set, extents: &[usize; LABELS]) -> f64 {
    let mut size = 1.0;
    while labels != 0 {
        size *= extents[labels.trailing_zeros() as usize] as f64;
        labels &= labels - 1;
    }
    size
}

/// An order with few multiplications for operands with these labels, each of which is in another or in the result.
pub fn choose(operands: &[Set], result: Set, extents: &[usize; LABELS]) -> Path {
    match operands.len() {
        2 => vec![[0, 1]],
        ..=MAX_SEARCHED => cheapest(operands, result, extents),
        _ => greedy(operands, result, extents),
    }
}

/// Finds the best way to multiply each subset of the operands, from the best ways for its two halves.
fn cheapest(operands: &[Set], result: Set, extents: &[usize; LABELS]) -> Path {
    let all = (1usize << operands.len()) - 1;
    let mut unions = vec![0; all + 1];
    for subset in 1..=all {
        unions[subset] = unions[subset & (subset - 1)] | operands[subset.trailing_zeros() as usize];
    }
    let kept = |subset: usize| unions[subset] & (unions[all ^ subset] | result);
    // The cost of each subset, and the half that has its first operand.
    let mut best = vec![(0.0, 0); all + 1];
    for subset in (1..=all).filter(|subset| subset.count_ones() > 1) {
        let (first, rest) = (1 << subset.trailing_zeros(), subset & (subset - 1));
        let others = std::iter::successors(Some(rest), |&other| Some((other - 1) & rest).filter(|&next| next > 0));
        let cost = |other: usize| {
            let half = first | (rest ^ other);
            (best[half].0 + best[other].0 + size(kept(half) | kept(other), extents), half)
        };
        best[subset] = others.map(cost).min_by(|a, b| a.0.total_cmp(&b.0)).expect("a subset of two can be split");
    }

    fn unfold(subset: usize, best: &[(f64, usize)], count: usize, path: &mut Path) -> usize {
        if subset.count_ones() == 1 {
            return subset.trailing_zeros() as usize;
        }
        let pair = [best[subset].1, subset ^ best[subset].1].map(|half| unfold(half, best, count, path));
        path.push(pair);
        count + path.len() - 1
    }
    let mut path = Path::new();
    unfold(all, &best, operands.len(), &mut path);
    path
}

/// Always multiplies the pair that shrinks the most, among those that share a label if any do. Of equals, it takes the cheapest.
fn greedy(operands: &[Set], result: Set, extents: &[usize; LABELS]) -> Path {
    let mut left: Vec<(usize, Set, f64)> =
        operands.iter().zip(0..).map(|(&set, n)| (n, set, size(set, extents))).collect();
    let mut path = Path::new();
    while left.len() > 1 {
        // The labels that at least one, two and three of the operands have.
        let count = |[one, two, three]: [Set; 3], &(_, set, _): &_| [one | set, two | one & set, three | two & set];
        let [_, twice, thrice] = left.iter().fold([0; 3], count);
        let product = |a: Set, b: Set| (a | b) & result | (a ^ b) & twice | a & b & thrice;
        let rank = |&(i, j): &(usize, usize)| {
            let ((_, a, a_size), (_, b, b_size)) = (left[i], left[j]);
            (a & b == 0, size(product(a, b), extents) - a_size - b_size, size(a | b, extents))
        };
        let pairs = (0..left.len()).flat_map(|j| (0..j).map(move |i| (i, j))).map(|pair| (rank(&pair), pair));
        let (_, (i, j)) =
            pairs.min_by(|(a, _), (b, _)| a.partial_cmp(b).unwrap_or(Ordering::Equal)).expect("two are left");
        let ((second, b, _), (first, a, _)) = (left.remove(j), left.remove(i));
        left.push((operands.len() + path.len(), product(a, b), size(product(a, b), extents)));
        path.push([first, second]);
    }
    path
}
