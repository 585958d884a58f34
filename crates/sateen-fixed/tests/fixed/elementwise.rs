use sateen_fixed::prelude::*;
use sateen_fixed::{f16, scalar};

use crate::sample;

#[test]
fn vector_loops_strided_loops_and_writes_in_place_agree_with_scalars() {
    let (a, b) = (sample::<f32, Shape2<5, 19>>(1), sample::<f32, Shape2<19, 5>>(2));
    let row = sample::<f32, Shape1<19>>(3);
    let wanted = Matrix::<f32, 5, 19>::from_fn(|[i, j]| a[[i, j]].mul_add(b[[j, i]], row[j]));
    assert_eq!(a.fma(b.t(), row), wanted);
    assert_eq!(a.fma(b.t().to_owned(), row.broadcast_to::<Shape2<5, 19>>().to_owned()), wanted);
    let mut turned = b;
    turned.view_mut().t().in_place().fma(a, row);
    assert_eq!(turned.t(), wanted);
}

#[test]
fn an_operand_repeats_along_the_first_axes() {
    let (x, face) = (sample::<i32, Shape4<2, 3, 2, 5>>(1), sample::<i32, Shape2<2, 5>>(2));
    assert_eq!(x - face, Tensor::from_fn(|[i, j, k, l]: [usize; 4]| x[[i, j, k, l]] - face[[k, l]]));
    assert_eq!(x + Tensor::from(3), 3 + x);
}

#[test]
fn integers_wrap_and_halves_round_at_every_step() {
    assert_eq!((Vector::new([127i8, -128]) + 1).to_array(), [-128, -127]);
    assert_eq!(Vector::new([7, i32::MIN]).floor_divide(Vector::new([0, -1])).to_array(), [0, i32::MIN]);
    let mut x = Vector::new([2048.0f32]).cast::<f16>();
    x.in_place().add(f16::ONE).add(f16::ONE);
    assert_eq!(x.item().to_f32(), 2048.0);
}

#[test]
fn a_select_against_zero_keeps_the_sign_of_zero() {
    let x = std::hint::black_box(Vector::<f32, 64>::full(-0.0));
    assert!(x.less(0.0).select(x, 0.0).iter().all(|y| y.to_bits() == 0));
    assert!(x.greater(0.0).select(0.0, x).iter().all(|y| y.to_bits() == 1 << 31));
}

#[test]
fn closures_see_matching_elements() {
    let mut x = Matrix::new([[1.0f32, 4.0], [9.0, 16.0]]);
    assert_eq!(x.zip_map(Vector::new([true, false]), |x, keep: bool| if keep { x } else { 0.0 }).sum(..), 10.0);
    assert_eq!(x.zip3_map(x.t(), 2u8, |a, b: f32, c: u8| a - b + f32::from(c)).to_array(), [[2.0, -3.0], [7.0, 2.0]]);
    x.map_in_place(scalar::sqrt);
    assert_eq!((12.0f32 / x).to_array(), [[12.0, 6.0], [4.0, 3.0]]);
}
