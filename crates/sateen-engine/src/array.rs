//! The untyped array: a reference-counted view of a buffer. Clones and views alias.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use sateen_math::{DType, Scalar};
use sateen_plan::backend::Address;
use sateen_plan::{Layout, Result, View, ensure, error, shape};

use crate::buffer::{Buffer, Claim};
use crate::evaluate::Memory;
use crate::term::Source;
use crate::trace::Role;
use crate::{Assignment, Device, Term, Views, evaluate};

/// Elements of one dtype in one device's memory. It is a leaf of expressions, so using it in one builds nothing.
#[derive(Clone)]
#[repr(transparent)]
pub struct Array(pub(crate) Term);

/// What an [`Array`] is.
#[derive(Clone)]
pub struct Elements {
    pub(crate) buffer: Arc<Buffer>,
    /// The first element. With `layout`, it names only positions within the buffer.
    pub(crate) address: Address,
    pub(crate) dtype: DType,
    pub(crate) layout: Layout,
    /// If set, no two elements share a position.
    pub(crate) writable: bool,
    pub(crate) device: Device,
}

impl std::ops::Deref for Array {
    type Target = Elements;

    #[inline]
    fn deref(&self) -> &Elements {
        let Source::Array(elements) = &self.0.0.source else { unreachable!("an array is made from its elements") };
        elements
    }
}

/// Which axis of a new tensor is adjacent in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Order {
    /// The last, as in C.
    #[default]
    RowMajor,
    /// The first, as in Fortran.
    ColumnMajor,
}

impl Array {
    /// A dense array of a checked shape. The caller writes every element before anything reads it.
    #[inline(always)]
    pub(crate) fn unwritten(shape: &[usize], dtype: DType, device: &Device) -> Result<Array> {
        let (buffer, address) = Buffer::allocate(device, shape::size(shape) * dtype.size())?;
        Ok(Elements { buffer, address, dtype, layout: Layout::dense(shape), writable: true, device: device.clone() }
            .into())
    }

    /// A dense array with `value` everywhere.
    pub fn full(shape: &[usize], value: Scalar, device: &Device) -> Result<Array> {
        Term::full(shape, value, device)?.eval()
    }

    /// A dense array of zeros.
    pub fn zeros(shape: &[usize], dtype: DType, device: &Device) -> Result<Array> {
        Array::full(shape, Scalar::new(false).cast(dtype), device)
    }

    /// Zeros in a given order. With a `pitch`, rows (or columns) start that many elements apart.
    pub fn zeros_with(
        shape: &[usize],
        dtype: DType,
        device: &Device,
        order: Order,
        pitch: Option<usize>,
    ) -> Result<Array> {
        if order == Order::ColumnMajor {
            let reversed: Vec<usize> = shape.iter().rev().copied().collect();
            return Array::zeros_with(&reversed, dtype, device, Order::RowMajor, pitch)?.transpose();
        }
        let (Some(pitch), [outer @ .., row]) = (pitch, shape) else { return Array::zeros(shape, dtype, device) };
        ensure!(pitch >= *row, Shape, "zeros: a pitch of {pitch} is less than the {row} elements that it separates");
        Array::zeros(&[outer, &[pitch]].concat(), dtype, device)?.narrow(-1, 0, *row)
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

    /// The address of the first element in the device's memory.
    #[inline]
    pub fn address(&self) -> usize {
        self.address
    }

    /// Whether it can be written to. A broadcast view cannot, nor can memory lent for reading.
    pub fn is_writable(&self) -> bool {
        self.writable
    }

    /// Whether a live recording uses its memory, so that a replay could touch it at any time.
    pub fn is_recorded(&self) -> bool {
        self.buffer.recordings.load(Ordering::Acquire) > 0
    }

    /// Whether it only stands for an array while a function is traced. Its address then means nothing.
    #[inline]
    pub fn is_traced(&self) -> bool {
        self.buffer.role().is_some()
    }

    /// A traced array like this one.
    pub(crate) fn stand_in(&self, trace: u64, role: Role) -> Array {
        Elements { buffer: Buffer::traced(&self.device, trace, role), ..self.elements() }.into()
    }

    /// A view that cannot be written to.
    pub fn read_only(&self) -> Array {
        Elements { writable: false, ..self.elements() }.into()
    }

    /// The addresses between its lowest and its highest byte.
    #[inline]
    pub fn span(&self) -> Range<usize> {
        let (reach, size) = (self.layout.reach(), self.dtype.size() as isize);
        self.address.wrapping_add_signed(reach.start * size)..self.address.wrapping_add_signed(reach.end * size)
    }

    /// Whether the two may share an element. Interleaved views, such as two columns or the even and the odd elements,
    /// do not.
    #[inline]
    pub fn may_overlap(&self, other: &Array) -> bool {
        let apart = self.buffer.is_ours() && other.buffer.is_ours() && !self.shares_buffer(other);
        !apart && self.meets(other)
    }

    fn meets(&self, other: &Array) -> bool {
        let (a, b) = (self.span(), other.span());
        if self.device != other.device || a.start.max(b.start) >= a.end.min(b.end) {
            return false;
        }
        let byte_loops = |array: &Array| {
            let loops = array.shape().iter().zip(array.layout.strides()).filter(|&(&extent, _)| extent > 1);
            loops.map(|(extent, stride)| (extent - 1, stride.unsigned_abs() * array.dtype.size())).collect::<Vec<_>>()
        };
        // Modulo a period, each array lies within one window: that of the loops whose strides it does not divide.
        let loops = [byte_loops(self), byte_loops(other)];
        !loops.iter().flatten().map(|&(_, stride)| stride).filter(|&period| period > 0).any(|period| {
            let width = |loops: &[(usize, usize)]| {
                loops
                    .iter()
                    .filter(|(_, stride)| stride % period != 0)
                    .map(|(steps, stride)| steps * stride)
                    .sum::<usize>()
            };
            let gap = (b.start % period + period - a.start % period) % period;
            width(&loops[0]) + self.dtype.size() <= gap && gap + width(&loops[1]) + other.dtype.size() <= period
        })
    }

    /// Whether both are the same elements of the same memory.
    #[inline]
    pub fn is_same_view(&self, other: &Array) -> bool {
        self.address == other.address
            && Arc::ptr_eq(&self.buffer, &other.buffer)
            && self.dtype == other.dtype
            && self.layout == other.layout
    }

    /// Whether both view the same allocation.
    pub fn shares_buffer(&self, other: &Array) -> bool {
        Arc::ptr_eq(&self.buffer, &other.buffer)
    }

    /// The same memory, with its work going to `stream`, which is ordered after every use so far.
    pub fn on_stream(&self, stream: &Device) -> Result<Array> {
        ensure!(self.device == *stream, Device, "an array on {} cannot use a stream of {stream}", self.device);
        if !self.is_traced() {
            Claim::new(stream, &mut [(&*self.buffer, false)])?;
        }
        Ok(Elements { device: stream.clone(), ..self.elements() }.into())
    }

    /// Makes the later work of `stream`, a stream of its device, wait for every use of the array so far.
    pub fn precede(&self, stream: &Device) -> Result<()> {
        self.on_stream(&self.device)?;
        stream.follow(&self.device)
    }

    /// The same elements under another shape, if that needs no copy.
    pub fn reshape_view(&self, shape: &[isize]) -> Result<Option<Array>> {
        let layout = self.layout.reshape(&shape::resolve(self.shape(), shape)?);
        Ok(layout.map(|layout| self.with_layout(layout, 0)))
    }

    /// The same elements under another shape: a view if strides allow, else a copy.
    pub fn reshape(&self, shape: &[isize]) -> Result<Array> {
        self.reshape_view(shape)?.map_or_else(|| self.term().reshape(shape)?.eval(), Ok)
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
        Ok(Elements { address: real.address + real.dtype.size(), ..real.elements() }.into())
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
    #[inline]
    pub(crate) fn with_layout(&self, layout: Layout, offset: isize) -> Array {
        self.other_elements(layout, offset).into()
    }

    #[inline]
    fn other_elements(&self, layout: Layout, offset: isize) -> Elements {
        let Elements { buffer, address, dtype, writable, device, .. } = &**self;
        let address = address.wrapping_add_signed(offset * dtype.size() as isize);
        Elements { buffer: buffer.clone(), address, dtype: *dtype, layout, writable: *writable, device: device.clone() }
    }

    /// A copy of its description, to make another array from.
    #[inline]
    pub(crate) fn elements(&self) -> Elements {
        Elements::clone(self)
    }

    #[inline]
    pub(crate) fn memory(&self) -> Memory<'_> {
        Memory { buffer: &self.buffer, address: self.address }
    }

    /// The array as an expression, which reads it when it is evaluated.
    #[inline]
    pub fn term(&self) -> Term {
        self.0.clone()
    }

    /// A dense copy on the same device.
    pub fn copy(&self) -> Result<Array> {
        self.term().eval()
    }

    /// Writes `value`, which is broadcast and cast to fit. It reads the old elements, even where it overlaps them.
    pub fn assign(&self, value: &Term) -> Result<()> {
        evaluate(&[Assignment::to(self.clone(), value.clone())?]).map(drop)
    }

    /// Writes `source`, which may have any layout, dtype and device, and is broadcast and cast to fit.
    pub fn copy_from(&self, source: &Array) -> Result<()> {
        View::broadcast("copy", source.shape(), self.shape())?;
        self.assign(&if source.device == self.device { source.term() } else { source.to_device(&self.device)?.term() })
    }
}

impl Views for Array {
    #[inline]
    fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    fn view(&self, view: View) -> Array {
        assert_eq!(view.sources().len(), self.rank(), "the view is of another shape");
        let (layout, offset) = self.layout.view(&view);
        let (inner, outer) = (layout.reach(), self.layout.reach());
        let within = inner.is_empty() || (outer.start <= inner.start + offset && inner.end + offset <= outer.end);
        assert!(within, "the view is of another shape");
        Elements { writable: self.writable && !view.repeats(), ..self.other_elements(layout, offset) }.into()
    }
}

impl std::fmt::Debug for Array {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Array({} {:?}, strides {:?}, on {})", self.dtype, self.shape(), self.layout.strides(), self.device)
    }
}
