//! Reductions, scans and products, and the mistakes that are easy to make in them.

use sateen::ErrorKind;
use sateen::prelude::*;

use crate::{assert_refused, cost, counting, on_every_device};

#[test]
fn axes_may_be_one_several_all_or_kept() {
    on_every_device(|device| {
        let x = counting::<u8>(&[2, 3, 2], device)?;
        assert_eq!(x.sum(..).item()?, 66u64);
        assert_eq!(x.sum([0, 2]).to_vec()?, [14, 22, 30]);
        assert_eq!(x.max(-1).to_vec()?, [1, 3, 5, 7, 9, 11]);
        assert_eq!(x.min(keepdims(vec![x.ndim() - 1, 0])).shape()?, [1, 3, 1]);
        assert_eq!(x.count_nonzero(keepdims(..)).eval()?.get([0, 0, 0])?, 11);
        assert_eq!((x.any(..).item()?, x.all([1, 2]).to_vec()?), (true, vec![false, true]));
        assert_refused(x.sum(3).eval(), ErrorKind::Index, "sum: axis 3 is out of range for rank 3");
        assert_refused(x.sum_abs(3).eval(), ErrorKind::Index, "sum_abs: axis 3");
        assert_refused(x.sum([1, -2]).eval(), ErrorKind::Value, "repeated");
        assert_refused(x.slice(s![..0])?.max(0).eval(), ErrorKind::Shape, "no elements");
        Ok(())
    });
}

#[test]
fn a_sum_or_product_takes_a_result_dtype() {
    on_every_device(|device| {
        let x = Tensor::<u8>::full([3], 100, device)?;
        assert_eq!((x.sum_as::<u8>(..).item()?, x.prod_as::<f32>(..).item()?), (44, 1e6));
        Ok(())
    });
}

#[test]
fn a_product_does_not_start_from_0_nor_a_minimum_from_1e38() {
    on_every_device(|device| {
        let x = Tensor::<f64>::from_nested([3e100, 2e100], device)?;
        assert_eq!((x.prod(..).item()?, x.slice(s![..0])?.prod(..).item()?), (3e100 * 2e100, 1.0));
        assert_eq!((x.min(..).item()?, (-&x).max(..).item()?), (2e100, -2e100));
        assert_eq!(Tensor::full([3], f32::INFINITY, device)?.min_abs(..).item()?, f32::INFINITY);
        Ok(())
    });
}

#[test]
fn all_finite_needs_every_element() {
    on_every_device(|device| {
        let x = Tensor::from_nested([[1.0, 2.0], [1.0, f32::INFINITY], [f32::NAN, 1.0]], device)?;
        assert_eq!(
            (x.all_finite(1).to_vec()?, x.any_nan(1).to_vec()?),
            (vec![true, false, false], vec![false, false, true])
        );
        Ok(())
    });
}

#[test]
fn a_column_argmax_gives_the_row_of_the_first_greatest_or_the_first_nan() {
    on_every_device(|device| {
        let x = Tensor::from_nested([[0.0, 5.0, 1.0], [9.0, 5.0, f32::NAN], [2.0, 1.0, f32::NAN]], device)?;
        assert_eq!((x.argmax(0).to_vec()?, x.argmin(0).to_vec()?), (vec![1, 0, 1], vec![0, 2, 1]));
        Ok(())
    });
}

#[test]
fn variance_survives_a_large_mean_and_shares_a_pass_with_it() {
    on_every_device(|device| {
        let x = ((counting::<i32>(&[8, 100], device)? % 2).cast::<f32>() + 1e6).eval()?;
        assert!((x.var(..).item()? - 0.25).abs() < 1e-6);
        assert!((x.var_with(1, 1.0).eval()?.get(0)? - 25.0 / 99.0).abs() < 1e-6);
        assert!((x.std_with(1, 1.0).eval()?.get(0)? - 5.0 / 99f32.sqrt()).abs() < 1e-6);
        assert_eq!(cost(device, || sateen::eval((x.mean(1), x.std(1))))?.0, 1);
        Ok(())
    });
}

#[test]
fn a_reduction_is_added_to_a_destination_in_one_launch_at_any_rank() {
    on_every_device(|device| {
        let (x, mut totals) =
            (Tensor::<f32>::ones([3, 4, 5, 6, 7], device)?, Tensor::full([7, 6, 4, 3], 10.0, device)?);
        assert_eq!(cost(device, || totals.t_mut().add_assign(x.sum(2)))?, (1, 0));
        assert!(totals.equal(15.0).all(..).item()?);
        assert_eq!(cost(device, || totals.assign(x.t().mean(2)))?, (1, 0));
        assert!(totals.equal(1.0).all(..).item()?);
        Ok(())
    });
}

#[test]
fn the_named_reductions_widen_before_they_square_or_subtract() {
    on_every_device(|device| {
        let x = Tensor::<f32>::from_nested([3.0, -4.0], device)?;
        let all = [x.sum_squares(..), x.mean_squares(..), x.sum_abs(..), x.mean_abs(..), x.max_abs(..), x.min_abs(..)];
        assert_eq!(sateen::stack(all, 0).to_vec()?, [25.0, 12.5, 7.0, 3.5, 4.0, 3.0]);
        assert_eq!(x.sum_abs_diff(x.flip(0)?, ..).item()?, 14.0);
        assert_eq!(x.standardize(0, 0.0).to_vec()?, [1.0, -1.0]);
        assert_eq!(x.standardize_by(1.0, x.abs() - 2.0).to_vec()?, [2.0, -2.5]);

        let bytes = Tensor::<i8>::from_nested([-128, 100], device)?;
        assert_eq!((bytes.sum_squares(..).item()?, bytes.max_abs(..).item()?), (26384, 128));
        assert_eq!(Tensor::<u8>::from_nested([1, 255], device)?.sum_abs_diff(3, ..).item()?, 254);
        let halves = Tensor::<f32>::from_nested([400.0, 0.0, 0.0, 0.0], device)?.cast::<f16>().eval()?;
        assert_eq!(halves.mean_squares(..).item()?, f16::from_f32(40000.0));
        assert_eq!(Tensor::full([2], Complex::new(3.0f32, 4.0), device)?.sum_squares(..).item()?, 50.0);
        Ok(())
    });
}

#[test]
fn a_users_reduction_keeps_its_order_and_may_have_a_state_of_other_dtypes() {
    on_every_device(|device| {
        // Joining numbers digit by digit is associative, but does not commute.
        let digits = (counting::<u8>(&[2, 5], device)? + 0).eval()?;
        let join = |digits: TensorView<u8>| {
            let state = (digits.cast::<i64>(), Expr::full([], 10.0f32, device));
            sateen::reduce(state, 1, (-1, 1.0), |(a, scale), (b, next)| (a * next.cast() + b, scale * next)).0.to_vec()
        };
        assert_eq!((join(digits.view())?, join(digits.flip(1)?)?), (vec![1234, 56789], vec![43210, 98765]));
        assert_eq!(join(digits.slice(s![.., ..0])?)?, [-1, -1]);
        assert_refused(digits.reduce(.., 0, |a, _| a + &digits).eval(), ErrorKind::Value, "only elementwise");
        Ok(())
    });
}

#[test]
fn a_running_sum_has_the_bits_of_each_prefixs_sum() {
    on_every_device(|device| {
        let x = Rng::new(2).normal::<f32>(0.0, 1.0, [3000], device).eval()?;
        let running = x.cumulative_sum(0).eval()?;
        for last in [0, 2, 1024, 2999] {
            assert_eq!(running.get(last)?, x.slice(s![..=last])?.sum(..).item()?);
        }
        assert_eq!((counting::<u8>(&[2, 3], device)? + 5).cumulative_prod(-1).to_vec()?, [5, 30, 210, 8, 72, 720]);
        Ok(())
    });
}

#[test]
fn matmul_is_batched_strided_and_accumulating() {
    on_every_device(|device| {
        let (a, b) = (counting::<f32>(&[2, 1, 3, 4], device)?, counting::<f32>(&[3, 5, 8], device)?);
        let b = b.slice(s![.., .., ..;-2])?.matrix_transpose()?;
        let expected = (a.expand_dims(-1)? * b.expand_dims(1)?).sum(-2);
        assert_eq!(a.matmul(&b).eval()?.digest()?, expected.eval()?.digest()?);
        assert_eq!(a.matmul_exact(&b).to_vec()?, expected.to_vec()?);
        let mut total = Tensor::<f32>::ones([2, 3, 3, 5], device)?;
        total.add_matmul(&a, &b)?;
        assert_eq!(total.to_vec()?, (expected + 1.0).to_vec()?);
        assert_refused(a.matmul(&a).eval(), ErrorKind::Shape, "matmul: shapes [2, 1, 3, 4] and [2, 1, 3, 4]");
        Ok(())
    });
}

#[test]
fn a_product_may_be_wider_than_its_operands() {
    on_every_device(|device| {
        let x = Tensor::<i8>::full([3], 100, device)?;
        assert_eq!((x.matmul(&x).item()?, x.matmul_as::<i32>(&x).item()?), (30000i32 as i8, 30000));
        let halves = (x.cast::<f16>() * 3.0).eval()?;
        assert_eq!(halves.matmul_as::<f32>(&halves).item()?, 270000.0);
        Ok(())
    });
}

#[test]
fn a_conjugated_operand_is_not_copied() {
    on_every_device(|device| {
        let z = (counting::<Complex<f32>>(&[2, 2], device)? + Complex::new(0.0, 1.0)).eval()?;
        let mut gram = Tensor::zeros([2, 2], device)?;
        assert_eq!(cost(device, || gram.assign(z.conj().t().matmul(&z)))?, (1, 0));
        assert_eq!(gram.get([0, 1])?, Complex::new(8.0, -2.0));
        assert_eq!(z.column(0)?.vecdot(z.column(1)?, 0).item()?, Complex::new(8.0, -2.0));
        Ok(())
    });
}

#[test]
fn tensordot_sums_over_pairs_of_axes_and_a_norm_does_not_overflow() {
    on_every_device(|device| {
        let x = counting::<i64>(&[2, 3, 4], device)?;
        assert_eq!(x.tensordot(&x, [0, 2], [0, 2]).diagonal(0).to_vec()?, x.sum_squares([0, 2]).to_vec()?);
        for scale in [2f64.powi(1000), 2f64.powi(-1000)] {
            assert_eq!(Tensor::from_nested([3.0 * scale, 4.0 * scale], device)?.norm(..).item()?, 5.0 * scale);
        }
        assert_refused(x.cast::<f32>().norm(3).eval(), ErrorKind::Index, "norm: ");
        Ok(())
    });
}

/// Checks the reductions and products of (1, 3), in the dtypes that their signatures promise.
fn check_numeric<T: Numeric>(device: &Device) -> sateen::Result<()> {
    let (x, sum) = (Tensor::from_nested([1.0, 3.0].map(T::from_f64), device)?, T::Sum::from_f64);
    let sums = [x.sum(..), x.prod(..), x.cumulative_sum(0).slice(s![1]), x.cumulative_prod(0).slice(s![1])];
    assert_eq!(sateen::stack(sums, 0).to_vec()?, [4.0, 3.0, 4.0, 3.0].map(sum));
    let sizes = [x.sum_squares(..), x.sum_abs(..), x.max_abs(..), x.min_abs(..), x.sum_abs_diff(2, ..)];
    assert_eq!(sateen::stack(sizes, 0).to_vec()?, [10.0, 4.0, 3.0, 1.0, 2.0].map(Element::from_f64));
    for product in [x.matmul(&x), x.matmul_exact(&x), x.vecdot(&x, 0), x.tensordot(&x, 0, 0)] {
        assert_eq!(product.scale(2).item()?, T::from_f64(20.0));
    }
    Ok(())
}

fn check_float<T: Float>(device: &Device) -> sateen::Result<()> {
    let x = Tensor::from_nested([1.0, 3.0].map(T::from_f64), device)?;
    assert_eq!((x.standardize(0, 0.0) + x.mean(..)).to_vec()?, x.to_vec()?);
    let statistics = [x.var(..), x.std(..), x.mean_squares(..), x.mean_abs(..), (&x * 0.5 + 2.5).norm(..)];
    assert_eq!(sateen::stack(statistics, 0).to_vec()?, [1.0, 1.0, 5.0, 2.0, 5.0].map(T::Real::from_f64));
    check_numeric::<T>(device)
}

#[test]
fn every_numeric_dtype_has_its_reductions_and_products() {
    let signed = [check_numeric::<i8>, check_numeric::<i16>, check_numeric::<i32>, check_numeric::<i64>];
    let unsigned = [check_numeric::<u8>, check_numeric::<u16>, check_numeric::<u32>, check_numeric::<u64>];
    let real = [check_float::<bf16>, check_float::<f16>, check_float::<f32>, check_float::<f64>];
    let complex = [check_float::<Complex<f16>>, check_float::<Complex<f32>>, check_float::<Complex<f64>>];
    [&signed[..], &unsigned, &real, &complex].concat().into_iter().for_each(on_every_device);
}
