use sateen_fixed::prelude::*;
use sateen_fixed::{Shape, f16};
use sateen_math::reduce::tree;

use crate::sample;

fn sum(elements: impl Iterator<Item = f32>) -> f32 {
    let elements: Vec<f32> = elements.collect();
    tree(elements.len(), |i| elements[i], |a, b| a + b).unwrap()
}

fn variance(elements: impl Iterator<Item = f32>) -> f32 {
    let elements: Vec<f32> = elements.collect();
    let merge = |(a, mean_a, m2_a): (f32, f32, f32), (b, mean_b, m2_b): (f32, f32, f32)| {
        let (share, delta) = (b / (a + b), mean_b - mean_a);
        (a + b, delta.mul_add(share, mean_a), (delta * delta).mul_add(a * share, m2_a + m2_b))
    };
    let (count, _, m2) = tree(elements.len(), |i| (1.0, elements[i] - elements[0], 0.0), merge).unwrap();
    m2 / count
}

fn follows_the_tree<S: Shape>() {
    let x = sample::<f32, S>(S::SIZE as u64);
    assert_eq!((x.sum(..), x.var(..)), (sum(x.iter()), variance(x.iter())), "{:?}", S::EXTENTS);
}

#[test]
fn whole_sums_and_variances_follow_the_tree_at_awkward_lengths() {
    follows_the_tree::<Shape0>();
    follows_the_tree::<Shape1<7>>();
    follows_the_tree::<Shape1<32>>();
    follows_the_tree::<Shape1<33>>();
    follows_the_tree::<Shape2<7, 32>>();
    follows_the_tree::<Shape3<3, 37, 41>>();
}

#[test]
fn every_axis_follows_the_tree() {
    let x = sample::<f32, Shape2<301, 11>>(1);
    assert!(x.sum(Axis::<0>).iter().eq(x.unstack(Axis::<1>).map(|column| sum(column.iter()))));
    assert!(x.var(Axis::<0>).iter().eq(x.unstack(Axis::<1>).map(|column| variance(column.iter()))));
    assert!(x.sum(Axis::<1>).iter().eq(x.unstack(Axis::<0>).map(|row| sum(row.iter()))));
    assert_eq!(x.t().mean(Axis::<1>), x.sum(Axis::<0>) / 301.0);
    let y = sample::<f32, Shape3<2, 13, 3>>(2);
    assert_eq!(y.sum(Axis::<1>), Matrix::from_fn(|[i, k]: [usize; 2]| sum((0..13).map(|j| y[[i, j, k]]))));
}

#[test]
fn a_running_sum_has_the_bits_of_each_prefix() {
    let x = sample::<f32, Shape3<2, 21, 3>>(1);
    let wanted = Tensor::from_fn(|[i, j, k]: [usize; 3]| sum((0..=j).map(|j| x[[i, j, k]])));
    assert_eq!(x.cumulative_sum(Axis::<1>), wanted);
    assert_eq!(Vector::new([2u8, 200, 3]).cumulative_prod(Axis::<0>).to_array(), [2u64, 400, 1200]);
}

#[test]
fn no_identity_takes_part() {
    assert!(Vector::new([-0.0f32; 3]).sum(..).is_sign_negative());
    assert_eq!(Vector::new([f32::MAX, f32::INFINITY]).min(..), f32::MAX);
    let empty = Matrix::<f32, 0, 2>::zeros();
    assert_eq!((empty.sum(..), empty.prod(Axis::<0>).to_array()), (0.0, [1.0; 2]));
    assert!(empty.mean(..).is_nan() && empty.var(..).is_nan() && empty.all(..) && !empty.any(..));
}

#[test]
fn narrow_elements_accumulate_widely() {
    assert_eq!(Vector::<u8, 300>::full(255).sum(..), 76500);
    let large = Vector::<f16, 4>::full(f16::MAX);
    assert_eq!((large.mean(..), large.sum(..)), (f16::MAX, f16::INFINITY));
}

#[test]
fn extremes_take_the_first_of_equals_and_nan_wins() {
    let x = Matrix::new([[1.0, 7.0, 0.0], [7.0, f32::NAN, -0.0], [7.0, f32::NAN, 0.0]]);
    assert_eq!((x.argmax(Axis::<0>).to_array(), x.argmin(Axis::<0>).to_array()), ([1, 1, 0], [0, 1, 0]));
    assert!(x.max(..).is_nan() && x.min(Axis::<0>)[2].is_sign_negative());
    assert_eq!(
        (x.all_finite(Axis::<0>).to_array(), x.any_nan(..), x.count_nonzero(..)),
        ([true, false, true], true, 6)
    );
}

#[test]
fn variance_survives_a_large_mean_and_not_an_infinity() {
    assert_eq!((Vector::new([1.0f32, 2.0, 3.0]) + 1e7).var_with(.., 1.0), 1.0);
    assert!(Vector::new([1.0, f32::INFINITY]).std(..).is_nan() && Vector::new([f32::INFINITY]).var(..).is_nan());
}

#[test]
fn standardising_is_the_composition() {
    let x = sample::<f64, Shape2<6, 4>>(1);
    assert_eq!(x.standardize(Axis::<0>, 1e-6), x.standardize_by(x.mean(Axis::<0>), x.std(Axis::<0>) + 1e-6));
    assert_eq!(x.t().standardize(Axis::<1>, 0.0).t(), x.standardize(Axis::<0>, 0.0));
    assert_eq!(x.standardize(.., 0.0), (x - x.mean(..)) / x.std(..));
}
