//! Shapes and axes: their limits, and the rules that combine them.

use smallvec::SmallVec;

use crate::{Result, ensure, error};

/// The extent of each axis.
pub type Shape = SmallVec<[usize; 4]>;

/// The highest rank.
pub const MAX_RANK: usize = 32;

/// The most elements of a shape, so that a position in bytes of the widest dtype fits an `isize`.
pub const MAX_SIZE: usize = isize::MAX as usize / 16;

/// `Shape::from_slice`, with no call of `memcpy` for the few extents that most shapes have.
#[inline(always)]
pub fn copy<T: Copy + Default>(items: &[T]) -> SmallVec<[T; 4]> {
    match items.len() {
        length @ ..=4 => {
            SmallVec::from_buf_and_len(std::array::from_fn(|i| items.get(i).copied().unwrap_or_default()), length)
        }
        _ => SmallVec::from_slice(items),
    }
}

/// `a == b`, with no call of `memcmp`.
#[inline(always)]
pub fn same(a: &[usize], b: &[usize]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a == b)
}

/// The number of elements of a checked shape.
#[inline]
pub fn size(shape: &[usize]) -> usize {
    // The unrolled loop of a product takes longer to enter than most shapes do to multiply.
    match *shape {
        [] => 1,
        [length] => length,
        [rows, columns] => rows * columns,
        _ => shape.iter().product(),
    }
}

/// Checks the rank, and that the non-zero extents multiply to [`MAX_SIZE`] or less. Gives the number of elements.
#[inline]
pub fn check(operation: &str, shape: &[usize]) -> Result<usize> {
    ensure!(shape.len() <= MAX_RANK, Shape, "{operation}: rank {} is over the limit of {MAX_RANK}", shape.len());
    let reach = shape.iter().try_fold(1usize, |product, &extent| product.checked_mul(extent.max(1)));
    ensure!(reach.is_some_and(|reach| reach <= MAX_SIZE), Shape, "{operation}: shape {shape:?} has too many elements");
    Ok(size(shape))
}

/// The shape that both operands broadcast to.
#[inline]
pub fn broadcast(operation: &str, a: &[usize], b: &[usize]) -> Result<Shape> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = Shape::from_slice(long);
    let mut grown = false;
    for (extent, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        if *extent != other && other != 1 {
            ensure!(*extent == 1, Shape, "{operation}: shapes {a:?} and {b:?} do not broadcast together");
            (*extent, grown) = (other, true);
        }
    }
    if grown {
        check(operation, &shape)?;
    }
    Ok(shape)
}

/// The position of `axis`, which counts from the end if it is negative.
#[inline]
pub fn axis(operation: &str, axis: isize, rank: usize) -> Result<usize> {
    position(axis, rank).ok_or_else(|| error!(Index, "{operation}: axis {axis} is out of range for rank {rank}"))
}

/// `index` within `0..extent`, counting from the end if it is negative.
#[inline]
pub fn position(index: isize, extent: usize) -> Option<usize> {
    let position = if index < 0 { extent.checked_add_signed(index)? } else { index as usize };
    (position < extent).then_some(position)
}

/// A set of axes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct AxisSet(u64);

impl AxisSet {
    /// The given axes, none of them twice, or all if `axes` is `None`.
    #[inline]
    pub fn new(operation: &str, axes: Option<&[isize]>, rank: usize) -> Result<AxisSet> {
        ensure!(rank <= MAX_RANK, Shape, "{operation}: rank {rank} is over the limit of {MAX_RANK}");
        let Some(axes) = axes else { return Ok((0..rank).collect()) };
        let mut set = AxisSet::default();
        for &given in axes {
            let axis = axis(operation, given, rank)?;
            ensure!(!set.contains(axis), Value, "{operation}: axis {axis} is repeated in {axes:?}");
            set.0 |= 1 << axis;
        }
        Ok(set)
    }

    /// Whether `axis` is in the set.
    #[inline]
    pub fn contains(self, axis: usize) -> bool {
        self.0 >> axis & 1 == 1
    }

    /// Whether the set has no axis.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The extents of the axes in the set.
    #[inline]
    pub fn select(self, shape: &[usize]) -> Shape {
        let mut extents = Shape::new();
        (0..shape.len()).filter(|&axis| self.contains(axis)).for_each(|axis| extents.push(shape[axis]));
        extents
    }

    /// The other axes of a shape of `rank`.
    #[inline]
    pub fn complement(self, rank: usize) -> AxisSet {
        AxisSet(!self.0 & ((1 << rank) - 1))
    }
}

impl FromIterator<usize> for AxisSet {
    fn from_iter<I: IntoIterator<Item = usize>>(axes: I) -> AxisSet {
        AxisSet(axes.into_iter().fold(0, |bits, axis| bits | 1 << axis))
    }
}

/// The shape that `wanted` means for the elements of `shape`. One extent may be −1, for whatever is left.
pub fn resolve(shape: &[usize], wanted: &[isize]) -> Result<Shape> {
    let unknown = wanted.iter().filter(|&&extent| extent == -1).count();
    let valid = unknown <= 1 && wanted.iter().all(|&extent| extent >= -1);
    ensure!(valid, Shape, "reshape: {wanted:?} may have one extent of -1, and no other negative one");
    let mut resolved: Shape = wanted.iter().map(|extent| extent.unsigned_abs()).collect();
    let (known, count) = (check("reshape", &resolved)?, size(shape));
    if let Some(axis) = wanted.iter().position(|&extent| extent == -1) {
        ensure!(known > 0, Shape, "reshape: the -1 in {wanted:?} could be any extent");
        resolved[axis] = count / known;
    }
    ensure!(size(&resolved) == count, Shape, "reshape: {shape:?} has {count} elements, which do not fit {wanted:?}");
    Ok(resolved)
}

/// Sorts the numbers of axes by a key, keeping ties in order. Each closure given to `sort_by_key` is another copy of the
/// sort to compile, so they share this one.
pub fn sort_axes(axes: &mut [usize], key: &dyn Fn(usize) -> i128) {
    axes.sort_by_key(|&axis| key(axis))
}
