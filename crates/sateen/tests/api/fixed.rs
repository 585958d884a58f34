//! `sateen-fixed` gives the bits that every device gives.

use sateen::fixed::{self, Axis, Matrix, Shape, Shape1, Shape2, Shape3, Views as _};
use sateen::prelude::*;
use sateen::{ErrorKind, Result};

use crate::{assert_refused, on_every_device};

/// Asserts equal shapes and bits, with all NaNs alike.
#[track_caller]
fn same<T: Element, S: Shape>(name: &str, small: fixed::Tensor<T, S>, large: Expr<'_, T>) -> Result<()> {
    let (small, large) = (Tensor::from_fixed(&small, &Device::cpu())?, large.eval()?);
    assert_eq!(
        small.digest()?,
        large.digest()?,
        "{name} of {}: {:?} and {:?}",
        T::DTYPE,
        small.to_vec()?,
        large.to_vec()?
    );
    Ok(())
}

/// The same values of many sizes in both libraries.
fn pair<T: Element, S: Shape>(seed: u64, device: &Device) -> Result<(fixed::Tensor<T, S>, Tensor<T>)> {
    let mut rng = Rng::new(seed);
    let [a, b] = [(); 2].map(|()| rng.normal::<f64>(0.0, 1.5, S::EXTENTS, device));
    let large = (a * b.exp()).cast::<T>().eval()?;
    Ok((large.to_fixed()?, large))
}

#[test]
fn every_function_of_floats_has_the_same_bits() {
    on_every_device(|device| {
        let [a, b, c] = [1, 2, 3].map(|seed| pair::<f32, Shape1<67>>(seed, device).unwrap());
        macro_rules! call {
            (Integer $($row:tt)*) => {};
            (Bits $($row:tt)*) => {};
            ($class:ident $name:ident $($operand:ident)*) => {
                let [$($operand,)* ..] = [&b, &c];
                same(stringify!($name), a.0.$name($($operand.0),*), Ops::$name(&a.1 $(, &$operand.1)*))?;
            };
        }
        macro_rules! rows {
            ($($(#[$doc:meta])* $op:ident $name:ident($first:ident $(, $operand:ident)*): $class:ident -> $yields:ident,
               $details:tt;)*) => { $(call!($class $name $($operand)*);)* };
        }
        sateen_math::operations!(rows);
        Ok(())
    });
}

fn reductions<T: Real>(device: &Device) -> Result<()> {
    let (small, large) = pair::<T, Shape2<45, 11>>(1, device)?;
    macro_rules! along {
        ($($name:ident)*) => {$( same(stringify!($name), small.$name(Axis::<0>), large.$name(0))?; )*};
    }
    along!(sum prod mean var std min max argmin argmax cumulative_sum cumulative_prod);
    along!(sum_squares mean_squares sum_abs mean_abs max_abs min_abs any_nan all_finite);
    same("whole sum", small.sum(..).into(), large.sum(..))?;
    same("std_with", small.t().std_with(.., 1.0).into(), large.t().std_with(.., 1.0))?;
    same("sum_abs_diff", small.sum_abs_diff(small.flip(Axis::<0>), Axis::<1>), large.sum_abs_diff(large.flip(0)?, 1))?;
    same("standardize", small.standardize(Axis::<1>, 1e-3), large.standardize(1, 1e-3))
}

#[test]
fn reductions_have_the_same_bits() {
    on_every_device(|device| {
        reductions::<f32>(device)?;
        reductions::<f16>(device)?;
        let (small, large) = pair::<Complex<f64>, Shape3<3, 9, 2>>(2, device)?;
        same("complex prod", small.sqrt().prod(Axis::<1>), large.sqrt().prod(1))
    });
}

fn product<T: Numeric, const K: usize>(device: &Device, shape: impl Fn(&Tensor<T>) -> Expr<'_, T>) -> Result<()> {
    let a = shape(&pair::<T, Shape2<3, K>>(1, device)?.1).eval()?;
    let b = shape(&pair::<T, Shape2<K, 5>>(2, device)?.1).eval()?;
    let (left, right): (Matrix<T, 3, K>, Matrix<T, K, 5>) = (a.to_fixed()?, b.to_fixed()?);
    same("matmul", left.matmul(&right), a.matmul_exact(&b))
}

#[test]
fn products_have_the_same_bits() {
    on_every_device(|device| {
        product::<f32, 3100>(device, |x| x.expr())?;
        product::<bf16, 70>(device, |x| x.expr())?;
        product::<i8, 70>(device, |x| x.expr())?;
        product::<Complex<f32>, 70>(device, |x| x.sqrt() + x)
    });
}

#[test]
fn generators_make_the_same_draws_and_share_their_states() {
    on_every_device(|device| {
        type S = Shape2<7, 9>;
        let (mut small, mut large) = (fixed::Rng::new(u64::MAX - 5).split(), Rng::new(u64::MAX - 5).split());
        same("uniform", small.uniform::<f32, S>(-3.0, 0.1), large.uniform(-3.0, 0.1, [7, 9], device))?;
        same("uniform", small.uniform::<bf16, S>(bf16::ONE, bf16::E), large.uniform(1.0, bf16::E, [7, 9], device))?;
        same("normal", small.normal::<f64, S>(2.0, 0.3), large.normal(2.0, 0.3, [7, 9], device))?;
        same("normal", small.normal::<f16, S>(f16::PI, f16::E), large.normal(f16::PI, f16::E, [7, 9], device))?;
        same("integers", small.integers::<i8, S>(-100..=27).unwrap(), large.integers(-100..=27, [7, 9], device))?;
        same("integers", small.integers::<u64, S>(..).unwrap(), large.integers(.., [7, 9], device))?;
        same("integers", small.integers::<i64, S>(-7..).unwrap(), large.integers(-7.., [7, 9], device))?;
        same("permutation", small.permutation::<50>(), large.permutation(50, device)?.into())?;
        assert_eq!(fixed::Rng::from_bytes(&large.to_bytes()).unwrap().to_bytes(), small.to_bytes());
        Ok(())
    });
}

#[test]
fn kept_axes_real_factors_and_wider_sums_have_the_same_bits() {
    on_every_device(|device| {
        let (small, large) = pair::<f32, Shape3<3, 9, 5>>(1, device)?;
        let spread = small.var(fixed::keepdims(Axis::<1>)) + 1e-5;
        same("kept", spread, large.var(keepdims(1)) + 1e-5)?;
        same("kept middle", small / spread.sqrt(), &large / (large.var(keepdims(1)) + 1e-5).sqrt())?;
        same("kept first", small - small.max(fixed::keepdims(Axis::<0>)), &large - large.max(keepdims(0)))?;
        same("kept last", small - small.sum(fixed::keepdims(Axis::<2>)), &large - large.sum(keepdims(2)))?;
        same("swap_axes", small.swap_axes(Axis::<2>, Axis::<0>).to_owned(), large.expr().swap_axes(2, 0))?;
        same("sum_as", small.sum_as::<f16, _>(Axis::<1>), large.sum_as::<f16>(1))?;
        same("sum_as", small.sum_as::<i8, _>(Axis::<1>), large.sum_as::<i8>(1))?;
        let (mut z, wide) = (small.cast::<Complex<f32>>().sqrt(), large.cast::<Complex<f32>>().sqrt());
        same("times", 3.0 * z * small, wide.clone().scale(3.0).scale(&large))?;
        same("scale", z.cast::<Complex<f16>>().scale(f16::PI), wide.clone().cast::<Complex<f16>>().scale(f16::PI))?;
        z /= 0.0;
        same("over", z, wide.unscale(0.0))
    });
}

#[test]
fn another_shape_is_refused() -> Result<()> {
    let x = Tensor::<f32>::zeros([2, 3], &Device::cpu())?;
    assert_refused(x.to_fixed::<Shape2<3, 2>>(), ErrorKind::Shape, "to_fixed: shape [2, 3] is not [3, 2]");
    Ok(())
}
