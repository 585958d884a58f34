//! The untyped array: a reference-counted view of a buffer. Clones and views alias.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use sateen_math::DType;
use sateen_plan::shape::AxisSet;
use sateen_plan::{Index, Layout, Result, View, ensure, error, shape};

use crate::buffer::{Buffer, Memory};
use crate::device::Device;
use crate::node::{Array, Draft, Elements, Source, Term};
use crate::overlap::Footprint;
use crate::promote;
use crate::views::Views;

impl Array {
    /// A dense array of a checked shape. The caller writes every element before anything reads it.
    #[inline(always)]
    pub(crate) fn unwritten(shape: &[usize], dtype: DType, device: &Device) -> Result<Array> {
        Ok(Array::filling(Buffer::allocate(device, shape::size(shape) * dtype.size())?, shape, dtype, device))
    }

    /// All of a buffer of the right size, as a dense array.
    #[inline(always)]
    pub(crate) fn filling(buffer: Arc<Buffer>, shape: &[usize], dtype: DType, device: &Device) -> Array {
        buffer.holds_complex.store(dtype.is_complex(), Ordering::Relaxed);
        let layout = Layout::dense(shape);
        Array::from(Elements { buffer, offset: 0, dtype, layout, writable: true, device: device.clone() })
    }

    /// All the elements of a buffer that Sateen made, along one axis.
    pub(crate) fn whole_buffer(&self) -> Array {
        let holds_complex = self.buffer.holds_complex.load(Ordering::Relaxed);
        let dtype = if holds_complex { promote::complex_of(self.dtype.real()) } else { self.dtype };
        Array::filling(self.buffer.clone(), &[self.buffer.bytes() / dtype.size()], dtype, &self.device)
    }

    /// The view with extent 1 on each axis along which it only repeats.
    pub(crate) fn without_repeats(&self) -> Array {
        let repeats =
            (0..self.rank()).filter(|&axis| self.layout.strides()[axis] == 0 && self.shape()[axis] > 1).collect();
        if AxisSet::is_empty(repeats) {
            return self.clone();
        }
        let first = self.view(View::first_of(self.shape(), repeats));
        first.view(View::expand(first.shape(), repeats, self.rank()))
    }

    /// Whether a function that is being differentiated has a derivative through its elements.
    pub(crate) fn carries_gradient(&self) -> bool {
        self.buffer.tape.load(Ordering::Relaxed) != 0
    }

    /// The dtype.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The shape and the strides, in elements.
    #[inline]
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The device, with the stream that work on this array goes to.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The address of the first element in the device's memory. While operations may be deferred, it means something
    /// only after [`Array::share`].
    #[inline]
    pub fn address(&self) -> usize {
        self.memory().address()
    }

    /// Whether it can be written to. A broadcast view cannot, nor can memory lent for reading.
    pub fn is_writable(&self) -> bool {
        self.writable
    }

    /// Whether a live recording uses its memory, so that a replay could touch it at any time.
    pub fn is_recorded(&self) -> bool {
        self.buffer.recordings.load(Ordering::Acquire) > 0
    }

    /// A view that cannot be written to.
    pub fn read_only(&self) -> Array {
        Elements { writable: false, ..self.elements() }.into()
    }

    /// The addresses between its lowest and its highest byte.
    #[inline]
    pub fn span(&self) -> Range<usize> {
        self.footprint(self.address()).span()
    }

    /// The bytes that it would touch if its first element lay at `address`.
    #[inline]
    pub(crate) fn footprint(&self, address: usize) -> Footprint<'_> {
        Footprint { address, dtype: self.dtype, layout: &self.layout }
    }

    /// Whether the two may share an element. Interleaved views, such as two columns or the even and the odd elements,
    /// do not.
    #[inline]
    pub fn may_overlap(&self, other: &Array) -> bool {
        if self.shares_buffer(other) {
            return self.footprint(self.offset).meets(other.footprint(other.offset));
        }
        !(self.buffer.is_ours() && other.buffer.is_ours())
            && self.device == other.device
            && self.footprint(self.address()).meets(other.footprint(other.address()))
    }

    /// Whether both are the same elements of the same memory.
    #[inline]
    pub fn is_same_view(&self, other: &Array) -> bool {
        self.offset == other.offset
            && Arc::ptr_eq(&self.buffer, &other.buffer)
            && self.dtype == other.dtype
            && self.layout == other.layout
    }

    /// Whether both view the same allocation.
    pub fn shares_buffer(&self, other: &Array) -> bool {
        Arc::ptr_eq(&self.buffer, &other.buffer)
    }

    /// The same elements under another shape, if that needs no copy.
    pub fn reshape_view(&self, shape: &[isize]) -> Result<Option<Array>> {
        let layout = self.layout.reshape(&shape::resolve(self.shape(), shape)?);
        Ok(layout.map(|layout| self.with_layout(layout, 0)))
    }

    /// A read-only view with any layout whose elements lie between this array's lowest and highest. They may overlap, and
    /// may be those of the gaps between its own.
    pub fn restrided(&self, layout: Layout) -> Result<Array> {
        let (own, reach, shape, strides) = (self.layout.reach(), layout.reach(), layout.shape(), layout.strides());
        let fits = reach.is_empty() || (own.start <= reach.start && reach.end <= own.end);
        ensure!(fits, Shape, "as_strided: shape {shape:?} with strides {strides:?} reaches outside the array");
        Ok(Elements { writable: false, layout, ..self.elements() }.into())
    }

    /// A view of the real parts. An array that is not complex is its own.
    pub fn real_part(&self) -> Result<Array> {
        let layout = if self.dtype.is_complex() { self.layout.parts()? } else { self.layout.clone() };
        Ok(Elements { dtype: self.dtype.real(), layout, ..self.elements() }.into())
    }

    /// A view of the imaginary parts of a complex array.
    pub fn imaginary_part(&self) -> Result<Array> {
        ensure!(self.dtype.is_complex(), DType, "imag: {} has no imaginary part to view", self.dtype);
        let real = self.real_part()?;
        Ok(Elements { offset: real.offset + real.dtype.size(), ..real.elements() }.into())
    }

    /// A view of one element, by its position in row-major order.
    pub fn at_flat(&self, flat: usize) -> Result<Array> {
        let size = self.layout.size();
        let outside = || error!(Index, "flat index {flat} is out of range for shape {:?}", self.shape());
        let (mut rest, mut offset) = ((flat < size).then_some(flat).ok_or_else(outside)?, 0);
        for (extent, stride) in self.shape().iter().zip(self.layout.strides()).rev() {
            offset += (rest % extent) as isize * stride;
            rest /= extent;
        }
        Ok(self.with_layout(Layout::dense(&[]), offset))
    }

    /// Other elements of the same buffer; the caller sees to that.
    #[inline(always)]
    pub(crate) fn with_layout(&self, layout: Layout, offset: isize) -> Array {
        Array::from(self.other_elements(layout, offset))
    }

    /// A slice that needs no [`View`], if it is one. The node is filled where it lies.
    #[inline(always)]
    fn plain_slice(&self, indices: &[Index]) -> Option<Array> {
        let mut draft = Draft::new();
        let node = draft.node();
        node.set_source(Source::Array(self.other_elements(Layout::dense(&[]), 0)));
        let Source::Array(Elements { layout, offset, .. }) = &mut node.source else { unreachable!("it was just set") };
        let first = layout.grow_slice(&self.layout, indices);
        *offset = offset.wrapping_add_signed(first.unwrap_or(0) * self.dtype.size() as isize);
        node.shape.clear();
        for &extent in layout.shape() {
            node.shape.push(extent);
        }
        (node.dtype, *node.brief.get_mut()) = (self.dtype, 0);
        // Dropped as an array, an unused node goes back to the thread's spare ones.
        Some(Array(Term(draft.into()))).filter(|_| first.is_some())
    }

    #[inline(always)]
    fn other_elements(&self, layout: Layout, offset: isize) -> Elements {
        let Elements { buffer, dtype, writable, device, .. } = &**self;
        let offset = self.offset.wrapping_add_signed(offset * dtype.size() as isize);
        Elements { buffer: buffer.clone(), offset, dtype: *dtype, layout, writable: *writable, device: device.clone() }
    }

    /// A copy of its description, to make another array from.
    #[inline]
    pub(crate) fn elements(&self) -> Elements {
        Elements::clone(self)
    }

    #[inline]
    pub(crate) fn memory(&self) -> Memory<'_> {
        Memory { buffer: &self.buffer, offset: self.offset }
    }

    /// The array as an expression, which reads it when it is evaluated.
    #[inline]
    pub fn term(&self) -> Term {
        self.0.clone()
    }
}

impl Views for Array {
    #[inline]
    fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    #[inline(always)]
    fn slice(&self, indices: &[Index]) -> Result<Array> {
        let plain = (!indices.contains(&Index::Ellipsis)).then(|| self.plain_slice(indices)).flatten();
        plain.map_or_else(|| Ok(self.view(View::slice(self.shape(), indices)?)), Ok)
    }

    #[inline]
    fn view(&self, view: View) -> Array {
        let (layout, offset) = self.layout.view(&view);
        let mut elements = self.other_elements(layout, offset);
        elements.writable &= !view.repeats();
        Array::from(elements)
    }
}

impl std::fmt::Debug for Array {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Array({} {:?}, strides {:?}, on {})", self.dtype, self.shape(), self.layout.strides(), self.device)
    }
}
