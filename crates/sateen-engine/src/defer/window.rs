//! Reads and writes strided parts of a value that has no memory, as if it lay dense in some.

use sateen_math::Op;
use sateen_plan::function::{Operation, Part};
use sateen_plan::order::Combine;
use sateen_plan::{Layout, Shape, View, shape};
use smallvec::SmallVec;

use crate::node::Term;
use crate::overlap::Footprint;
use crate::views::Views;

/// A slice that leaves out at most this many positions of an axis, as in a stencil or `points[:, 0]`, has few places to
/// start at. Its start is part of the plan, where it lets more be shared. Any other start is an argument.
const FEW_STARTS: usize = 8;
/// The elements of a GPU's widest access to `f32`. Starts that are multiples of it get a plan of their own.
const RUN: usize = 4;

/// Whether the starts of slices become arguments, so that one plan serves a moving slice.
#[derive(Clone, Copy, PartialEq)]
pub enum Starts {
    Moving,
    Fixed,
}

/// The elements of `whole` that `view` touches, with its address counted from the first of `whole`.
#[inline]
pub fn read(whole: &Term, view: Footprint<'_>, starts: Starts) -> Term {
    let layout = view.layout;
    if view.dtype != whole.dtype() {
        let (part, layout, address) = complex_part(whole, view);
        return read(&part_of(whole, part), Footprint { address, layout: &layout, ..view }, starts);
    }
    if is_all(whole, view) {
        let is_same = shape::same(whole.shape(), layout.shape());
        return if is_same { whole.clone() } else { whole.reshaped(layout.shape().into()) };
    }
    let offset = view.address / view.dtype.size();
    let seen = View::picking(whole.shape(), layout, offset).map(|view| (whole.clone(), view)).or_else(|| {
        let shape = shape_for(layout, whole.size())?;
        View::picking(&shape, layout, offset).map(|view| (whole.reshaped(shape), view))
    });
    let Some((mut source, mut view)) = seen else {
        let window = Operation::Window(Box::new(layout.clone()), offset as isize);
        return Term::node(window, [whole.clone()], whole.dtype(), layout.shape().into());
    };
    // A view of an array is another array, whose address is an argument already.
    for axis in (0..source.rank()).filter(|_| starts == Starts::Moving && whole.as_array().is_none()) {
        let (range, mut shape) = (view.range(axis), shape::copy(source.shape()));
        if shape[axis] - range.len() > FEW_STARTS {
            let unit = if axis + 1 == shape.len() { unit_of(range.start, range.len()) } else { 1 };
            shape[axis] = range.len();
            view.skip(axis, range.start);
            let (operands, dtype) = ([source, Term::scalar((range.start / unit) as i64)], whole.dtype());
            source = Term::node(Operation::Slice { axis, unit }, operands, dtype, shape);
        }
    }
    if shape::same(view.shape(), source.shape()) && view.keeps_order(source.shape()) {
        source
    } else {
        source.view(view)
    }
}

impl Term {
    /// The elements that `layout` picks from position `offset` on, if the term lay dense in memory.
    pub(crate) fn window(&self, layout: &Layout, offset: usize) -> Term {
        read(self, Footprint { address: offset * self.dtype().size(), dtype: self.dtype(), layout }, Starts::Fixed)
    }
}

/// Whether `view` is all of `whole`, in order.
#[inline]
pub fn is_all(whole: &Term, view: Footprint<'_>) -> bool {
    view.dtype == whole.dtype() && view.layout.size() == whole.size() && view.layout.is_dense()
}

/// `whole` with the elements of some views replaced. They have its dtype, and do not overlap.
pub fn update<'a>(whole: &Term, writes: impl Iterator<Item = (Footprint<'a>, Term)>, starts: Starts) -> Term {
    let (mut parts, mut operands) = (Vec::new(), vec![whole.clone()]);
    for (Footprint { address, dtype, layout }, value) in writes {
        let offset = address / dtype.size();
        let unit = unit_of(offset, layout.shape().last().map_or(1, |&extent| extent));
        let start = (offset / unit) as isize;
        parts.push(Part { layout: layout.clone(), unit });
        operands
            .extend([value, if starts == Starts::Moving { Term::scalar(start as i64) } else { Term::extent(start) }]);
    }
    Term::node(Operation::Update(parts.into()), operands, whole.dtype(), whole.shape().into())
}

/// `whole` after any one write. With `bins`, the values are combined into those, counted from the view's first element.
pub fn write(whole: &Term, view: Footprint<'_>, value: Term, bins: Option<(Term, Combine)>, starts: Starts) -> Term {
    let integers = |a: Term, op, b: Term| a.binary(op, &b).expect("both are `i64`");
    if view.dtype != whole.dtype() {
        let (part, layout, address) = complex_part(whole, view);
        let bins = bins.map(|(bins, combine)| (integers(bins, Op::BitwiseRightShift, Term::constant(1i64)), combine));
        let mut parts = [0, 1].map(|part| part_of(whole, part));
        parts[part] = write(&parts[part], Footprint { address, layout: &layout, ..view }, value, bins, starts);
        return Term::complex(&parts[0], &parts[1]).expect("the parts are alike");
    }
    let Some((mut bins, combine)) = bins else { return update(whole, [(view, value)].into_iter(), starts) };
    let (mut width, offset) = (value.size() / bins.size(), view.address / view.dtype.size());
    if !offset.is_multiple_of(width) || !whole.size().is_multiple_of(width) {
        // The view's rows are not rows of the whole, so each element becomes a bin.
        let firsts = integers(bins.reshaped([bins.size(), 1][..].into()), Op::Multiply, Term::extent(width as isize));
        (bins, width) = (integers(firsts, Op::Add, Term::iota(&[width], None).expect("it is a row's shape")), 1);
    }
    if !is_all(whole, view) {
        let first = (offset / width) as isize;
        let first = if starts == Starts::Moving { Term::scalar(first as i64) } else { Term::extent(first) };
        bins = integers(bins, Op::Add, first);
    }
    whole.scattered(combine, &bins, &value).expect("the values have been cast")
}

fn unit_of(start: usize, length: usize) -> usize {
    if start.is_multiple_of(RUN) && length.is_multiple_of(RUN) { RUN } else { 1 }
}

/// For a view of one part of complex elements: which part, and its layout and address if that part lay dense alone.
fn complex_part(whole: &Term, view: Footprint<'_>) -> (usize, Layout, usize) {
    let (size, pair) = (view.dtype.size(), whole.dtype().size());
    let strides: SmallVec<[isize; 4]> = view.layout.strides().iter().map(|stride| stride / 2).collect();
    let layout = Layout::new("view", view.layout.shape(), &strides).expect("it reaches half as far");
    (view.address % pair / size, layout, view.address / pair * size)
}

fn part_of(complex: &Term, part: usize) -> Term {
    complex.unary([Op::Real, Op::Imag][part]).expect("a complex dtype has parts")
}

/// The shape of `size` elements that has the layout's strides among its own, as after a `reshape`, if there is one.
fn shape_for(layout: &Layout, size: usize) -> Option<Shape> {
    let loops = layout.shape().iter().zip(layout.strides()).filter(|&(&extent, &stride)| extent > 1 && stride != 0);
    let mut strides: Shape = loops.map(|(_, stride)| stride.unsigned_abs()).chain([1, size]).collect();
    strides.sort_unstable_by(|a, b| b.cmp(a));
    strides.dedup();
    let extents = strides.windows(2).map(|pair| pair[0].is_multiple_of(pair[1]).then(|| pair[0] / pair[1]));
    extents.collect::<Option<Shape>>().filter(|shape| shape.len() <= shape::MAX_RANK)
}
