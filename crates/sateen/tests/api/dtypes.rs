//! Casts, the table of functions as methods, and promotion with run-time dtypes.

use sateen::prelude::*;
use sateen::{Bits, ErrorKind, Integer, Ordered, Result};

use crate::{assert_refused, counting, on_every_device};

/// The element types that stand for each class of the table.
macro_rules! samples {
    (Element, $check:ident, $device:expr) => {
        $check::<bool>($device).and($check::<Complex<f32>>($device))
    };
    (Numeric, $check:ident, $device:expr) => {
        $check::<u8>($device).and($check::<Complex<f64>>($device))
    };
    (Float, $check:ident, $device:expr) => {
        $check::<f32>($device).and($check::<Complex<f16>>($device))
    };
    (Real, $check:ident, $device:expr) => {
        $check::<bf16>($device)
    };
    (Ordered, $check:ident, $device:expr) => {
        $check::<bool>($device).and($check::<f64>($device))
    };
    ($integers:ident, $check:ident, $device:expr) => {
        $check::<i16>($device)
    };
}

macro_rules! check_rows {
    ($($(#[$doc:meta])* $op:ident $name:ident($first:ident $(, $operand:ident)*): $class:ident -> $yields:ident,
       $details:tt;)*) => {$({
        fn check<T: $class>(device: &Device) -> Result<()> {
            let mut values = [0.75, 2.0, 3.0].into_iter().map(T::from_f64);
            let ($first, $($operand),*) = (values.next().unwrap(), $({ let $operand = values.next(); $operand.unwrap() }),*);
            let x = Tensor::scalar($first, device)?;
            let expected = Tensor::scalar(sateen::scalar::$name($first, $($operand),*), device)?.digest()?;
            assert_eq!(x.$name($($operand),*).eval()?.digest()?, expected, "{} of {}", stringify!($name), T::DTYPE);
            let dynamic = x.as_dyn().$name($(Tensor::scalar($operand, device)?.into_dyn()),*).eval()?;
            // With run-time dtypes, truth values are divided as `int8`.
            let divides = T::DTYPE == DType::Bool && matches!(stringify!($name), "floor_divide" | "remainder");
            let dynamic = if divides { dynamic.into_typed::<i8>()?.astype(DType::Bool).eval()? } else { dynamic };
            assert_eq!(dynamic.digest()?, expected, "{} of dynamic {}", stringify!($name), T::DTYPE);
            Ok(())
        }
        on_every_device(|device| samples!($class, check, device));
    })*};
}

#[test]
fn every_row_of_the_table_is_a_method_with_the_bits_of_its_scalar_function() {
    sateen_math::operations!(check_rows);
}

#[test]
fn a_cast_rounds_once_saturates_and_never_drops_an_imaginary_part() {
    on_every_device(|device| {
        let x = Tensor::from_nested([-1.9, 300.0, f64::NAN], device)?;
        assert_eq!((x.cast::<i8>().to_vec()?, x.cast::<u8>().to_vec()?), (vec![-1, 127, 0], vec![0, 255, 0]));
        // Through `f32` this would be a tie, and round down.
        let above_half = Tensor::scalar(1.0 + 2f64.powi(-11) + 2f64.powi(-40), device)?;
        assert_eq!(above_half.cast::<f16>().item()?, f16::ONE + f16::EPSILON);
        let z = Tensor::scalar(Complex::new(0.0f32, 1.0), device)?;
        assert!(z.cast::<bool>().item()?);
        assert_refused(z.cast::<f32>().eval(), ErrorKind::DType, "take `real` first");
        Ok(())
    });
}

#[test]
fn integers_wrap_and_divide_by_zero_without_a_trap() {
    on_every_device(|device| {
        let x = Tensor::from_nested([i32::MIN, 7], device)?;
        assert_eq!(((&x - 1).to_vec()?, x.floor_divide(0).to_vec()?), (vec![i32::MAX, 6], vec![0, 0]));
        assert_eq!(x.floor_divide(-1).to_vec()?, [i32::MIN, -7]);
        Ok(())
    });
}

#[test]
fn run_time_dtypes_promote_as_in_numpy_2() {
    use DType::*;
    on_every_device(|device| {
        let of = |dtype| DynTensor::zeros_of(dtype, [2], device);
        let pairs = [
            (I8, U8, I16),
            (I64, U64, F64),
            (Bool, F16, F16),
            (I16, F16, F32),
            (BF16, F16, F32),
            (BF16, U16, F32),
            (F64, Complex64, Complex128),
        ];
        for (a, b, both) in pairs {
            assert_eq!((of(a)? + of(b)?).eval()?.dtype(), both);
        }
        for (integer, float) in [(U8, F16), (I16, F32), (I32, F64)] {
            assert_eq!(of(integer)?.sqrt().dtype()?, float);
        }
        assert_eq!([(of(U8)? + 1).dtype()?, (of(U8)? * 0.5).dtype()?, (0.5 * of(F16)?).dtype()?], [U8, F64, F16]);
        assert_eq!([(1 / of(I8)?).dtype()?, of(I8)?.mean(..).dtype()?, of(U8)?.sum(..).dtype()?], [F64, F64, U64]);
        assert_refused((of(U8)? + 300).eval(), ErrorKind::Value, "out of range for uint8");
        assert_refused((of(F32)? & of(F32)?).eval(), ErrorKind::DType, "not defined for float32");
        Ok(())
    });
}

#[test]
fn a_dynamic_tensor_is_assigned_within_a_kind_and_typed_only_as_what_it_is() {
    on_every_device(|device| {
        let mut x = counting::<u8>(&[3], device)?.into_dyn();
        x.update(|x| x * 2)?;
        x.slice_mut(s![0])?.assign(9)?;
        assert_refused(x.update(|x| x / 2), ErrorKind::DType, "cannot write a float64 result to an array of uint8");
        assert_refused(x.view().into_typed::<i8>(), ErrorKind::DType, "holds uint8, not int8");
        assert_eq!(x.into_typed::<u8>()?.to_vec()?, [9, 2, 4]);
        Ok(())
    });
}

#[test]
fn truth_values_are_divided_as_int8_unless_the_tensor_is_typed() {
    on_every_device(|device| {
        let a = Tensor::from_nested([false, false, true, true], device)?;
        let b = Tensor::from_nested([false, true, false, true], device)?;
        assert_eq!(a.as_dyn().floor_divide(b.as_dyn()).eval()?.into_typed::<i8>()?.to_vec()?, [0, 0, 0, 1]);
        assert_eq!((a.as_dyn() % true).eval()?.into_typed::<i8>()?.to_vec()?, [0; 4]);
        assert_eq!(
            (a.floor_divide(&b).to_vec()?, (&a % &b).to_vec()?),
            (vec![false, false, false, true], vec![false; 4])
        );
        Ok(())
    });
}

#[test]
fn a_write_through_an_index_casts_as_it_does_in_python() {
    on_every_device(|device| {
        let (mut x, last) = (DynTensor::zeros_of(DType::I8, [3], device)?, Tensor::scalar(-1, device)?);
        x.put(&last, 2.75, 0, IndexMode::Check)?;
        x.assign_at([&last - 1], -1.5)?;
        assert_refused(x.assign_at([&last], 300), ErrorKind::Value, "out of range for int8");
        assert_refused(x.assign_at([&last], Complex::new(1.0, 1.0)), ErrorKind::DType, "imaginary part");
        assert_eq!(x.into_typed::<i8>()?.to_vec()?, [0, -1, 2]);
        Ok(())
    });
}

#[test]
fn rounding_to_decimals_keeps_the_dtype() {
    on_every_device(|device| {
        assert_eq!(Tensor::<i16>::from_nested([15, 25, -149], device)?.round_to(-1).to_vec()?, [20, 20, -150]);
        assert_eq!(Tensor::from_nested([0.375f32, f32::MAX], device)?.round_to(2).to_vec()?, [0.38, f32::MAX]);
        assert_eq!(Tensor::scalar(Complex::new(0.25, -1.75), device)?.round_to(1).item()?, Complex::new(0.2, -1.8));
        for &dtype in DType::ALL {
            for decimals in [-1, 0, 1] {
                assert_eq!(DynTensor::zeros_of(dtype, [2], device)?.round_to(decimals).eval()?.dtype(), dtype);
            }
        }
        Ok(())
    });
}
