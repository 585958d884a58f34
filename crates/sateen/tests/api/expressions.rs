//! Operators, numbers, several results at once, and mistakes that travel.

use sateen::prelude::*;
use sateen::{ErrorKind, Recording};

use crate::{assert_refused, cost, counting, on_every_device};

#[test]
fn operators_take_tensors_views_expressions_and_numbers_on_either_side() {
    on_every_device(|device| {
        let x = Tensor::<f32>::from_nested([1.0, 2.0, 4.0], device)?;
        assert_eq!((2.0 * &x - x.flip(0)? / 4.0 + -&x).to_vec()?, [0.0, 1.5, 3.75]);
        assert_eq!((x.clone() * &x + x.clone()).to_vec()?, [2.0, 6.0, 20.0]);
        assert_eq!((1.0 / x.clone() + (x.clone() + 1)).to_vec()?, [3.0, 3.5, 5.25]);
        let n = Tensor::<i32>::from_nested([-7, 5, 12], device)?;
        assert_eq!((&n % 4).to_vec()?, [1, 1, 0]);
        assert_eq!(((!&n << 2 | 1) ^ (&n >> 1 & 6)).to_vec()?, [-7, 5, 12].map(|n: i32| (!n << 2 | 1) ^ (n >> 1 & 6)));
        assert_eq!((n.greater(0) & !n.equal(12)).to_vec()?, [false, true, false]);
        Ok(())
    });
}

#[test]
fn a_number_on_the_right_is_rounded_to_the_element_type() {
    fn halve<T: Float>(x: &Tensor<T>) -> Expr<'_, T> {
        x * 0.5
    }
    on_every_device(|device| {
        assert_eq!((Tensor::<f16>::ones([], device)? * 0.1).item()?, f16::from_f32(0.1));
        assert_eq!(halve(&Tensor::<bf16>::ones([], device)?).item()?, bf16::from_f32(0.5));
        // A complex product would give NaN here.
        let z = Tensor::scalar(Complex::new(f32::INFINITY, 2.0), device)?;
        assert_eq!(halve(&z).item()?, Complex::new(f32::INFINITY, 1.0));
        assert_eq!((2.0 * &z).item()?, Complex::new(f32::INFINITY, 4.0));
        let bytes = Tensor::<u8>::ones([2], device)?;
        assert_refused((&bytes + 256).eval(), ErrorKind::Value, "256 is out of range for uint8");
        assert_refused((&bytes * 0.5).eval(), ErrorKind::DType, "float64 is not an operand for uint8");
        Ok(())
    });
}

#[test]
fn a_mistake_travels_with_its_line_and_leaves_the_destination_alone() {
    on_every_device(|device| {
        let (a, b) = (counting::<f32>(&[2, 3], device)?, counting::<f32>(&[4], device)?);
        let (wrong, line) = (&a + &b, line!());
        let mut out = Tensor::<f32>::ones([3], device)?;
        let error = out.assign(wrong.exp().t().sum(1) * 2.0).unwrap_err();
        let expected = format!("add: shapes [2, 3] and [4] do not broadcast together (at {}:{line})", file!());
        assert_eq!(error.to_string(), expected);
        for (result, line) in [
            (out.assign(&b), line!()),
            (out.assign(a.sum(2)), line!()),
            (out.assign(a.expr().reshape([5])), line!()),
            (out.add_assign(&b), line!()),
            (out.update(|y| y.maximum(&b)), line!()),
        ] {
            assert_eq!(result.unwrap_err().location().map(|at| (at.file(), at.line())), Some((file!(), line)));
        }
        assert_eq!(out.to_vec()?, [1.0; 3]);
        Ok(())
    });
}

#[test]
fn a_users_function_of_expressions_fuses_into_one_kernel() {
    fn blend<'a>(a: Expr<'a, f32>, b: Expr<'a, f32>, weight: Expr<'a, f32>) -> Expr<'a, f32> {
        &a + (b - &a) * weight.clip(0.0, 1.0)
    }
    on_every_device(|device| {
        let x = counting::<f32>(&[4], device)?;
        let blended = blend(x.expr(), &x * 3.0, &x * 0.5);
        assert_eq!(cost(device, || blended.eval())?, (1, 1));
        assert_eq!(blended.to_vec()?, [0.0, 2.0, 6.0, 9.0]);
        assert!(blended.explain()?.starts_with("1 kernel on "));
        Ok(())
    });
}

#[test]
fn an_expression_can_own_its_tensor() {
    fn layer(x: &Tensor<f32>) -> sateen::Result<Expr<'static, f32>> {
        Ok(Expr::from((x + 1.0).eval()?).square())
    }
    on_every_device(|device| {
        let squares = layer(&counting(&[3], device)?)?;
        assert_eq!(squares.to_vec()?, [1.0, 4.0, 9.0]);
        Ok(())
    });
}

#[test]
fn tuples_and_lists_are_evaluated_in_one_pass() {
    on_every_device(|device| {
        let x = counting::<f32>(&[4], device)?;
        let group = (x.greater(1.5), [&x + 1.0, &x + 2.0], vec![x.cast::<u8>()]);
        assert_eq!(cost(device, || sateen::eval(&group))?.0, 1);
        let (large, [_, plus_two], bytes) = sateen::eval(group)?;
        assert_eq!(large.to_vec()?, [false, false, true, true]);
        assert_eq!((plus_two.get(-1)?, bytes[0].get(2)?), (5.0, 2));
        assert!(sateen::eval(Vec::<Expr<f32>>::new())?.is_empty());
        Ok(())
    });
}

#[test]
fn every_right_hand_side_reads_the_old_values() {
    on_every_device(|device| {
        let (mut a, mut b) = (counting::<i32>(&[2, 2], device)?, Tensor::<f32>::ones([2, 2], device)?);
        sateen::update((&mut a, &mut b), |(a, b)| (a.t() + b.cast(), a.cast()))?;
        assert_eq!((a.to_vec()?, b.to_vec()?), (vec![1, 3, 2, 4], vec![0.0, 1.0, 2.0, 3.0]));
        let mut list = vec![counting::<i32>(&[2], device)?, Tensor::full([2], 9, device)?];
        sateen::update(&mut list, |old| old.into_iter().rev().collect())?;
        assert_eq!((list[0].to_vec()?, list[1].to_vec()?), (vec![9, 9], vec![0, 1]));
        Ok(())
    });
}

#[test]
fn an_update_in_place_is_one_kernel_and_no_allocation() {
    on_every_device(|device| {
        let (mut y, x) = (Tensor::<f32>::ones([100], device)?, counting::<f32>(&[100], device)?);
        assert_eq!(cost(device, || y.update(|y| y * 2.0 + &x))?, (1, 0));
        assert_eq!(y.get(99)?, 101.0);
        Ok(())
    });
}

#[test]
fn one_bad_value_or_a_list_of_the_wrong_length_changes_no_destination() {
    on_every_device(|device| {
        let (mut a, mut b) = (Tensor::<i32>::ones([2], device)?, Tensor::<i32>::ones([2], device)?);
        assert_refused(sateen::assign((&mut a, &mut b), (5, counting::<i32>(&[3], device)?)), ErrorKind::Shape, "[3]");
        assert_refused(sateen::assign(vec![&mut a, &mut b], [5]), ErrorKind::Value, "differ in length");
        assert_refused(sateen::assign([&mut a, &mut b], [5, 6, 7]), ErrorKind::Value, "differ in length");
        assert_eq!((&a + &b).to_vec()?, [2, 2]);
        Ok(())
    });
}

#[test]
fn the_argument_of_an_update_is_an_error_outside_that_call() {
    on_every_device(|device| {
        let (mut y, mut kept) = (Tensor::<f32>::ones([2], device)?, None);
        y.update(|y| kept.insert(y).clone())?;
        assert_refused(kept.unwrap().eval(), ErrorKind::Value, "outside that call");
        Ok(())
    });
}

#[test]
fn an_expression_that_is_no_longer_used_does_not_block_a_write() {
    on_every_device(|device| {
        let mut x = Tensor::<f32>::ones([2], device)?;
        let doubled = x.slice(s![..])? * 2.0;
        let result = doubled.eval()?;
        x.assign(&result)?;
        assert_eq!(x.to_vec()?, [2.0; 2]);
        Ok(())
    });
}

#[test]
fn tensors_and_expressions_cross_threads() {
    fn shareable<T: Send + Sync>() {}
    shareable::<(Tensor<f32>, TensorView<bool>, TensorViewMut<u8>, DynTensor, Expr<f32>, Device, Rng, Recording)>();
    on_every_device(|device| {
        let (x, mut out) = (counting::<i64>(&[4, 500], device)?, Tensor::<i64>::zeros([4, 500], device)?);
        std::thread::scope(|scope| {
            for (row, mut part) in out.split_mut(0, [1; 4]).unwrap().into_iter().enumerate() {
                let doubled = x.expr().row(row) * 2;
                scope.spawn(move || part.assign(doubled).unwrap());
            }
        });
        assert!(out.equal(&x * 2).all(..).item()?);
        Ok(())
    });
}
