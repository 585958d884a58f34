use sateen_fixed::prelude::*;

fn main() {
    let x = Matrix::<f32, 2, 3>::zeros();
    let _ = x + Vector::<f32, 2>::zeros();
    let _ = x.matmul(&x);
    let _ = x.flip(Axis::<2>);
}
