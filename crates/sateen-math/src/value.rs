//! One value of any dtype.

use core::fmt;
use core::num::NonZeroU64;

use crate::element::sealed::Sealed;
use crate::{Complex, DType, Element, Op, Pointwise, bf16, f16, with_element};

/// One value, with its dtype known at run time. Two scalars are equal when their dtypes and bits are.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Scalar {
    /// One more than the dtype's position. A single byte would leave padding, whose copies stall the processor.
    tag: NonZeroU64,
    parts: [u64; 2],
}

impl Scalar {
    #[inline(always)]
    const fn from_parts(dtype: DType, parts: [u64; 2]) -> Scalar {
        Scalar { tag: NonZeroU64::MIN.saturating_add(dtype as u64), parts }
    }

    /// Wraps an element.
    #[inline(always)]
    pub fn new<T: Element>(value: T) -> Scalar {
        Scalar::from_parts(T::DTYPE, value.to_parts())
    }

    /// The dtype of the value.
    #[inline(always)]
    pub fn dtype(self) -> DType {
        DType::ALL[self.tag.get() as usize - 1]
    }

    #[inline(always)]
    fn has(self, dtype: DType) -> bool {
        self.tag.get() == dtype as u64 + 1
    }

    /// The value cast to `T`, with one rounding. A complex value loses its imaginary part in a real type.
    #[inline(always)]
    pub fn to<T: Element>(self) -> T {
        if self.has(T::DTYPE) {
            return T::from_parts(self.parts);
        }
        crate::cast::cast_scalar::<T>(self.widen()).narrow(T::DTYPE).read()
    }

    /// The value cast to `dtype`, as [`Scalar::to`] does.
    #[inline]
    pub fn cast(self, dtype: DType) -> Scalar {
        if self.has(dtype) { self } else { self.converted(dtype) }
    }

    #[inline(never)]
    fn converted(self, dtype: DType) -> Scalar {
        with_element!(dtype, T => Scalar::new(self.to::<T>()))
    }

    /// Reads one element from the start of `bytes`, in this machine's byte order. Any non-zero `bool` is true.
    #[doc(hidden)]
    pub fn from_bytes(dtype: DType, bytes: &[u8]) -> Scalar {
        let part = |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let (re, im) = bytes[..dtype.size()].split_at(dtype.real().size());
        Scalar::from_parts(dtype, if dtype == DType::Bool { [u64::from(re[0] != 0), 0] } else { [part(re), part(im)] })
    }

    /// The element as it lies in memory, followed by zeros.
    #[doc(hidden)]
    #[inline]
    pub fn to_bytes(self) -> [u8; 16] {
        (u128::from(self.parts[0]) | u128::from(self.parts[1]) << (8 * self.dtype().real().size())).to_le_bytes()
    }

    /// Applies `op` to operands of one dtype, as every device does. `None` if `op` does not take that dtype.
    #[doc(hidden)]
    #[inline]
    pub fn apply(op: Op, operands: &[Scalar]) -> Option<Scalar> {
        let dtype = operands.first()?.dtype();
        let result = op.result(dtype)?;
        let mut wide = [operands[0].widen(); 3];
        wide.iter_mut().zip(operands).skip(1).for_each(|(wide, operand)| *wide = operand.widen());
        Some(Pointwise::of(op, dtype).evaluate(&wide[..op.arity()])?.cast(result))
    }

    /// The same value in its compute dtype.
    #[doc(hidden)]
    #[inline(always)]
    pub fn widen(self) -> Scalar {
        match self.dtype() {
            DType::I8 => Scalar::new(i32::from(self.read::<i8>())),
            DType::I16 => Scalar::new(i32::from(self.read::<i16>())),
            DType::U8 => Scalar::new(i32::from(self.read::<u8>())),
            DType::U16 => Scalar::new(i32::from(self.read::<u16>())),
            DType::BF16 => Scalar::new(self.read::<bf16>().to_f32()),
            DType::F16 => Scalar::new(self.read::<f16>().to_f32()),
            DType::Complex32 => {
                let Complex { re, im } = self.read::<Complex<f16>>();
                Scalar::new(Complex { re: re.to_f32(), im: im.to_f32() })
            }
            _ => self,
        }
    }

    /// Takes a value of `dtype.compute()` to `dtype`, as a store does: integers wrap and floats round.
    #[doc(hidden)]
    #[inline(always)]
    pub fn narrow(self, dtype: DType) -> Scalar {
        match dtype {
            DType::I8 | DType::U8 => Scalar::from_parts(dtype, [self.parts[0] & 0xff, 0]),
            DType::I16 | DType::U16 => Scalar::from_parts(dtype, [self.parts[0] & 0xffff, 0]),
            DType::BF16 => Scalar::new(bf16::from_f32(self.read())),
            DType::F16 => Scalar::new(f16::from_f32(self.read())),
            DType::Complex32 => {
                let Complex { re, im } = self.read::<Complex<f32>>();
                Scalar::new(Complex { re: f16::from_f32(re), im: f16::from_f32(im) })
            }
            _ => self,
        }
    }

    /// The bits taken as a `T`, which must be the value's type.
    #[inline(always)]
    pub(crate) fn read<T: Sealed>(self) -> T {
        T::from_parts(self.parts)
    }
}

// `from_bytes` and `to_bytes` take memory to be little-endian, as every device's is.
const _: () = assert!(cfg!(target_endian = "little"), "Sateen needs a little-endian target");

impl<T: Element> From<T> for Scalar {
    #[inline(always)]
    fn from(value: T) -> Scalar {
        Scalar::new(value)
    }
}

impl fmt::Debug for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        with_element!(self.dtype(), T => write!(f, "{:?} ({})", self.read::<T>(), self.dtype()))
    }
}
