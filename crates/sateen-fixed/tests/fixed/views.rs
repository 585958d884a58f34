use sateen_fixed::prelude::*;
use sateen_fixed::{Error, concat, stack};

/// Each element spells its index.
fn cube() -> Tensor<i32, Shape3<2, 3, 4>> {
    Tensor::from_fn(|[i, j, k]: [usize; 3]| (100 * i + 10 * j + k) as i32)
}

fn message<T: core::fmt::Debug>(result: Result<T, Error>) -> String {
    result.unwrap_err().to_string()
}

#[test]
fn a_constant_is_laid_out_as_its_array() {
    const TABLE: Tensor<u8, Shape4<1, 2, 1, 2>> = Tensor::new([[[[1, 2]], [[3, 4]]]]);
    const FIRST: u8 = TABLE.as_slice()[0];
    assert_eq!((FIRST, TABLE.as_slice(), size_of_val(&TABLE)), (1, &[1, 2, 3, 4][..], 4));
    assert_eq!(Tensor::<f32, Shape0>::from(2.0).sqrt().square().item(), 2f32.sqrt().powi(2));
    assert_eq!(Matrix::<i8, 2, 3>::eye().to_array(), [[1, 0, 0], [0, 1, 0]]);
    assert_eq!(format!("{:?}", Vector::<u8, 3>::arange().flip(Axis::<0>)), "[2, 1, 0]");
}

#[test]
fn views_pick_the_right_elements() -> Result<(), Error> {
    let x = cube();
    assert_eq!(x.slice_axis(Axis::<1>, 2)?.to_array(), [[20, 21, 22, 23], [120, 121, 122, 123]]);
    let turned = x.permute_dims((Axis::<2>, Axis::<0>, Axis::<1>));
    assert_eq!((turned.shape(), turned[[3, 1, 2]], turned.strides()), (&[4, 2, 3][..], 123, [1, 12, 4]));
    let face = x.slice_axis(Axis::<0>, 1)?;
    assert_eq!(face.block::<2, 2>([1, 2])?.t().to_array(), [[112, 122], [113, 123]]);
    assert_eq!(face.narrow_by::<2, _>(Axis::<1>, 3, -2)?.row(1)?.to_array(), [113, 111]);
    assert_eq!(face.column(1)?.expand_dims(Axis::<1>).broadcast_to::<Shape2<3, 2>>().row(2)?.to_array(), [121; 2]);
    assert_eq!(x.narrow::<1, _>(Axis::<2>, 3)?.squeeze(Axis::<2>).to_array(), [[3, 13, 23], [103, 113, 123]]);
    let wide = x.expand_dims(Axis::<1>).flip(Axis::<3>);
    assert_eq!((wide.get([1, 0, 2, 0])?, wide.get_flat(5)?), (123, 12));
    assert_eq!(x.narrow::<0, _>(Axis::<1>, 3)?.sum(..), 0);
    Ok(())
}

#[test]
fn reshape_is_a_view_wherever_the_strides_allow() -> Result<(), Error> {
    let x = cube();
    let halves = x.narrow::<2, _>(Axis::<2>, 1)?;
    assert!(halves.reshape::<Shape2<6, 2>>()?.iter().eq(halves.iter()));
    assert!(halves.reshape::<Shape4<3, 2, 1, 2>>()?.iter().eq(halves.iter()));
    let stepped = x.narrow_by::<2, _>(Axis::<2>, 0, 2)?;
    assert!(stepped.reshape::<Shape1<12>>()?.iter().eq(stepped.iter()));
    assert_eq!(
        message(halves.reshape::<Shape1<12>>()),
        "reshape: no strides give that shape; copy with `to_owned` first"
    );
    Ok(())
}

#[test]
fn indices_out_of_bounds_are_errors() {
    let mut x = Matrix::<i32, 2, 3>::ones();
    assert_eq!(message(x.row(2)), "row: index 2 is out of bounds for an extent of 2");
    assert_eq!(message(x.block::<2, 2>([0, 2])), "block: 2 elements from 2 in steps of 1 do not fit in an extent of 3");
    assert_eq!(message(x.narrow_by::<2, _>(Axis::<1>, 0, 0)), "narrow: the step must not be 0");
    for (start, step) in [(0, -1), (3, -1), (usize::MAX, 1), (1, isize::MAX), (1, isize::MIN)] {
        assert!(x.narrow_by::<3, _>(Axis::<1>, start, step).is_err());
    }
    assert!(x.get([0, 3]).is_err() && x.get_flat(6).is_err() && x.set([2, 0], 0).is_err());
    assert!(x.swap_elements([0, 0], [0, 3]).is_err() && x.increment([0, 3], 1).is_err());
    assert_eq!(x, Matrix::ones());
}

#[test]
fn borrowed_slices_are_checked() -> Result<(), Error> {
    type Square = Shape2<2, 2>;
    let mut data = [0, 1, 2, 3, 4, 5];
    assert_eq!(TensorView::<_, Square>::with_strides(&data, [-4, 1])?.to_array(), [[4, 5], [0, 1]]);
    assert_eq!(TensorView::<_, Square>::with_strides(&data, [0, 5])?.to_array(), [[0, 5], [0, 5]]);
    assert_eq!(message(TensorView::<_, Square>::over(&data)), "view: the shape needs 4 elements, but there are 6");
    for strides in [[5, 1], [-5, 1], [isize::MAX, isize::MAX], [isize::MIN, isize::MIN]] {
        assert!(TensorView::<_, Square>::with_strides(&data, strides).is_err());
    }
    for strides in [[1, 1], [0, 1], [2, -2]] {
        assert!(message(TensorViewMut::<_, Square>::with_strides_mut(&mut data, strides)).contains("apart"));
    }
    TensorViewMut::<_, Square>::with_strides_mut(&mut data, [4, 1])?.fill(9);
    assert_eq!(data, [9, 9, 2, 3, 9, 9]);
    Ok(())
}

#[test]
fn disjoint_parts_are_written_together() -> Result<(), Error> {
    let mut x = Matrix::new([[1, 2, 3], [4, 5, 6]]);
    let mut columns = x.view_mut().unstack(Axis::<1>);
    columns.next().unwrap().swap(&mut columns.next_back().unwrap());
    drop(columns);
    assert_eq!(x.to_array(), [[3, 2, 1], [6, 5, 4]]);
    let (mut top, bottom) = x.view_mut().split_at::<1, 1, _>(Axis::<0>);
    top += &bottom;
    x.swap_elements([0, 0], [1, 2])?;
    x.increment([1, 0], 10)?;
    assert_eq!(x.to_array(), [[4, 7, 5], [16, 5, 9]]);
    x.row_mut(0)?.add_scaled(2, Vector::new([1, 0, -1]));
    x.block_mut::<1, 2>([1, 1])?.add_product(3, Vector::new([1, 2]));
    x.t_mut().increment_flat(1, -16)?;
    assert_eq!(x.into_shape(), Vector::new([6, 7, 3, 0, 8, 15]));
    Ok(())
}

#[test]
fn tensors_join_along_any_axis() {
    let (a, b) = (Matrix::new([[1, 2], [3, 4]]), Matrix::new([[5, 6]]));
    assert_eq!(concat(&a, &b, Axis::<0>), Matrix::new([[1, 2], [3, 4], [5, 6]]));
    let wide: Matrix<_, 2, 3> = concat(&a, &b.t(), Axis::<1>);
    assert_eq!(wide.to_array(), [[1, 2, 5], [3, 4, 6]]);
    assert_eq!(stack([&a, &-a], Axis::<2>).to_array(), [[[1, -1], [2, -2]], [[3, -3], [4, -4]]]);
}
