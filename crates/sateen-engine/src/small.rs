//! Shorter ways for the small operations that a loop on the host is made of: single elements, arithmetic on numbers, and
//! short arrays on the CPU.
//!
//! Each has the bits of the general way. Each gives `None`, having done nothing, where its case is not at hand, and that
//! includes most mistakes, so that the general way words the error.

use std::hint::black_box;

use sateen_math::{DType, Op, Pointwise, Scalar, with_element};
use sateen_plan::{Result, shape};

use crate::buffer::Buffer;
use crate::defer::{is_at_once, is_tracing};
use crate::evaluate::immediate::{self, Choice, Computed};
use crate::evaluate::{is_settled, watch};
use crate::node::Source;
use crate::term::dependence::differentiations;
use crate::term::is_comparison;
use crate::{Array, Assignment, DefaultMode, Destination, Device, Term, Views, cast_number, cast_scalar, promote};

/// Whether this thread's operations run at once, and nothing follows them: no gradient, recording or explanation.
#[inline(always)]
pub(crate) fn is_unobserved() -> bool {
    is_at_once() && differentiations() == 0 && immediate::is_allowed()
}

/// Whether a number may now be used in the place of an array with no axes that holds it. A recording or a traced
/// function must read such an array each time that it runs, and a gradient must follow it.
#[inline(always)]
pub fn takes_numbers() -> bool {
    !is_tracing() && differentiations() == 0 && !watch::is_watched()
}

/// What [`Term::apply`] gives for numbers, each with whether it is [weak](Term::weak).
#[inline]
pub fn apply_to_numbers(op: Op, operands: &[(Scalar, bool)]) -> Option<Scalar> {
    let mut dtype = operands.first().filter(|_| operands.len() == op.arity())?.0.dtype();
    let mut numbers = [Scalar::new(false); 3];
    numbers.iter_mut().zip(operands).for_each(|(number, operand)| *number = operand.0);
    if !promote::computes_in(op, dtype) || operands.iter().any(|(value, _)| value.dtype() != dtype) {
        let dtypes = operands.iter().map(|&(value, weak)| (value.dtype(), weak));
        let common = promote::result_type(dtypes.clone())?;
        if is_comparison(op) && common.is_float() && dtypes.clone().all(|(dtype, _)| !dtype.is_float()) {
            return None;
        }
        match (op, operands) {
            (Op::Multiply | Op::Divide, &[z, factor]) | (Op::Multiply, &[factor, z])
                if z.0.dtype().is_complex() && !factor.0.dtype().is_complex() =>
            {
                return scale_parts(op, cast_scalar(z.0, common), cast_scalar(factor.0, common.real()));
            }
            _ => {}
        }
        dtype = promote::operand_type(op, common)?;
        for (number, &(value, weak)) in numbers.iter_mut().zip(operands) {
            *number = if value.dtype() == dtype { value } else { cast_number(value, weak, dtype).ok()? };
        }
    }
    Device::cpu().immediate()?;
    let _mode = DefaultMode::enter();
    // The compiler knows of no mode, and would be free to move the arithmetic out of the guard's scope.
    let result = Scalar::apply(op, black_box(&numbers[..operands.len()]));
    black_box(&result);
    result
}

/// Multiplies or divides each part of a complex number by a real one, as [`Term::apply`] does.
fn scale_parts(op: Op, z: Scalar, factor: Scalar) -> Option<Scalar> {
    let part = |part: Op| apply_to_numbers(op, &[(Scalar::apply(part, &[z])?, false), (factor, false)]);
    Some(Pointwise::Compose.evaluate(&[part(Op::Real)?.widen(), part(Op::Imag)?.widen()])?.narrow(z.dtype()))
}

/// What [`Term::cast`] gives for a number, which may be [weak](Term::weak), if a number may stand for the result.
#[inline]
pub fn cast_to_number(value: Scalar, weak: bool, dtype: DType) -> Option<Scalar> {
    let is_whole = dtype.is_complex() || !value.dtype().is_complex();
    (is_whole && takes_numbers() && Device::cpu().immediate().is_some())
        .then(|| cast_number(value, weak, dtype).ok())?
}

impl Term {
    /// [`Term::eval`], but a term with no axes gives a number.
    #[inline]
    pub fn eval_small(&self) -> Option<Result<Computed>> {
        is_unobserved().then(|| immediate::compute(self, Choice::NoSlower, true))?
    }

    /// [`Term::spread_on`] of a number, computed.
    #[inline]
    pub fn spread_small(&self, shape: &[usize], device: &Device) -> Option<Result<Array>> {
        let Source::Number(number) = &self.0.source else { return None };
        is_unobserved().then(|| immediate::full(shape, number.value, device))?
    }
}

impl Assignment {
    /// Evaluates an assignment to an existing array.
    #[inline]
    pub fn run_small(&self) -> Option<Result<()>> {
        let Destination::Existing(array) = &self.destination else { return None };
        is_unobserved().then(|| immediate::assign(array, &self.value, Choice::NoSlower))?
    }
}

impl Array {
    /// An array on the CPU for a number that has stood for it so far. It counts as made before anything that is under way,
    /// so it is no allocation of a recording's or of [`Device::without_allocation`]'s.
    pub fn of_number(value: Scalar) -> Result<Array> {
        let (device, size) = (Device::cpu(), value.dtype().size());
        let array = Array::filling(Buffer::long_made(&device, size)?, &[], value.dtype(), &device);
        // SAFETY: the new array has exactly these bytes, and nothing else knows of it.
        unsafe { device.backend()?.upload(&value.to_bytes()[..size], array.address()) }?;
        Ok(array)
    }

    /// The address of the element at a position on each axis, if it may be read or written at once.
    #[inline(always)]
    fn element_address(&self, index: &[isize], is_written: bool) -> Option<usize> {
        let (shape, strides, memory) = (self.shape(), self.layout.strides(), [self.memory()]);
        let is_at_hand = index.len() == shape.len() && self.device.immediate().is_some() && is_unobserved();
        (is_at_hand && is_settled(&memory, &memory[..usize::from(is_written)])).then_some(())?;
        let mut offset = 0;
        for ((&position, &extent), &stride) in index.iter().zip(shape).zip(strides) {
            offset += shape::position(position, extent)? as isize * stride;
        }
        Some(self.address().wrapping_add_signed(offset * self.dtype.size() as isize))
    }

    /// The element at a position on each axis. A negative one counts from the end.
    #[inline(always)]
    pub fn element(&self, index: &[isize]) -> Option<Scalar> {
        let address = self.element_address(index, false)?;
        // SAFETY: it is an element of host memory, and the lock keeps writers out.
        self.buffer.briefly(
            false,
            #[inline(always)]
            || unsafe { immediate::read(address, self.dtype) },
        )
    }

    /// Writes a number, which may be [weak](Term::weak), to that element.
    #[inline]
    pub fn set_element(&self, index: &[isize], value: Scalar, weak: bool) -> Option<()> {
        let is_lossy = value.dtype().is_complex() && !self.dtype.is_complex();
        let address = self.element_address(index, true).filter(|_| self.writable && !is_lossy)?;
        let value = if value.dtype() == self.dtype { value } else { cast_number(value, weak, self.dtype).ok()? };
        // SAFETY: it is a writable element of host memory, and the lock keeps all others out.
        let write = || with_element!(self.dtype, T => unsafe { (address as *mut T).write_unaligned(value.to()) });
        self.buffer.briefly(true, write)
    }

    /// [`Term::matmul`], computed. Two vectors give a number.
    #[inline]
    pub fn matmul_small(&self, other: &Array) -> Option<Result<Computed>> {
        is_unobserved().then(|| immediate::product(self, other))?
    }

    /// [`Term::vecdot`] along the last axis, computed. Two vectors give a number.
    #[inline]
    pub fn vecdot_small(&self, other: &Array) -> Option<Result<Computed>> {
        is_unobserved().then(|| immediate::dots(self, other))?
    }
}
