use sateen_fixed::prelude::*;
use sateen_fixed::{f16, scalar};

use crate::sample;

#[test]
fn each_result_that_is_assigned_is_the_one_that_is_returned() {
    static ZEROS: Matrix<f32, 9, 3> = Matrix::zeros();
    let (a, b, mut out) = (sample::<f32, Shape2<3, 9>>(1), sample::<f32, Shape2<9, 9>>(2), ZEROS);
    out.t_mut().assign_matmul(&a, &b);
    assert_eq!(out.t(), a.matmul(&b));
    out.assign_map(a.t(), scalar::tanh);
    assert_eq!(out, a.t().tanh());
    out.assign_zip_map(a.t().greater(0.0), a.t(), |mask, x| if mask { x } else { 0.0 });
    assert_eq!(out, a.t().maximum(0.0));

    let mut column = out.column_mut(1).unwrap();
    column.assign_sum(&a.cast::<f16>(), Axis::<0>);
    assert_eq!(column, a.cast::<f16>().cast::<f32>().sum(Axis::<0>));
    column.assign_mean(&b, Axis::<1>);
    assert_eq!(column, b.mean(Axis::<1>));
    column.assign_map_reduce(&a, Axis::<0>, 0.0, scalar::abs, scalar::maximum, |x| x);
    assert_eq!(column, a.max_abs(Axis::<0>));

    let (mut rng, mut twin) = (Rng::new(3), Rng::new(3));
    out.t_mut().assign_normal(&mut rng, 1.0, 2.0);
    assert_eq!(out.t(), twin.normal::<f32, Shape2<3, 9>>(1.0, 2.0));
    out.assign_uniform(&mut rng, 1.0, 2.0);
    assert_eq!(out, twin.uniform::<f32, Shape2<9, 3>>(1.0, 2.0));
}
