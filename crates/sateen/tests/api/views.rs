//! Views, which copy nothing, and the operations that gather and join.

use sateen::prelude::*;
use sateen::{ErrorKind, Result};

use crate::{assert_refused, cost, counting, on_every_device};

#[test]
fn slices_mean_what_they_do_in_numpy() {
    on_every_device(|device| {
        let (x, two) = (counting::<i32>(&[6], device)?, 2usize);
        let cases: [(_, &[i32]); 11] = [
            (s![1..-1], &[1, 2, 3, 4]),
            (s![two..], &[2, 3, 4, 5]),
            (s![..;-2], &[5, 3, 1]),
            (s![4..1;-1], &[4, 3, 2]),
            (s![..=two], &[0, 1, 2]),
            (s![-2..=-1], &[4, 5]),
            (s![2..=0;-1], &[2, 1, 0]),
            (s![4..usize::MAX], &[4, 5]),
            (s![..;isize::MIN], &[5]),
            (s![4..2], &[]),
            (s![-1], &[5]),
        ];
        for (entries, expected) in cases {
            assert_eq!(x.slice(entries)?.to_vec()?, expected, "{entries:?}");
        }
        assert_eq!(x.slice(s![Slice::NEW_AXIS, Slice::ELLIPSIS, Slice::NEW_AXIS])?.shape(), [1, 6, 1]);
        assert_refused(x.slice(s![6]), ErrorKind::Index, "index 6 is out of range");
        assert_refused(x.slice(s![.., ..]), ErrorKind::Index, "too many");
        assert_refused(x.slice(s![..;0]), ErrorKind::Value, "step");
        Ok(())
    });
}

#[test]
fn tensors_views_and_expressions_have_the_same_views_at_no_cost() {
    on_every_device(|device| {
        let x = counting::<i32>(&[2, 3], device)?;
        let check = |view: Result<TensorView<i32>>, lazy: Expr<i32>, shape: &[usize], expected: &[i32]| {
            let view = view?;
            assert_eq!((view.shape(), view.to_vec()?.as_slice()), (shape, expected));
            assert_eq!(lazy.eval()?.digest()?, view.digest()?);
            Ok::<_, sateen::Error>(())
        };
        macro_rules! views {
            ($($name:ident $arguments:tt => $shape:expr, $expected:expr;)*) => {$(
                assert_eq!(cost(device, || x.$name $arguments)?, (0, 0));
                check(x.view().$name $arguments, (&x + 0).$name $arguments, &$shape, &$expected)?;
            )*};
        }
        views! {
            row(-1) => [3], [3, 4, 5];
            column(1) => [2], [1, 4];
            slice_axis(1, 1..) => [2, 2], [1, 2, 4, 5];
            narrow(-1, 2, 1) => [2, 1], [2, 5];
            block([1, 1], [1, 2]) => [1, 2], [4, 5];
            permute_dims([1, 0]) => [3, 2], [0, 3, 1, 4, 2, 5];
            swap_axes(0, -1) => [3, 2], [0, 3, 1, 4, 2, 5];
            matrix_transpose() => [3, 2], [0, 3, 1, 4, 2, 5];
            flip(..) => [2, 3], [5, 4, 3, 2, 1, 0];
            expand_dims([0, -1]) => [1, 2, 3, 1], [0, 1, 2, 3, 4, 5];
            squeeze(..) => [2, 3], [0, 1, 2, 3, 4, 5];
            diagonal(1) => [2], [1, 5];
            broadcast_to([2, 2, 3]) => [2, 2, 3], [0, 1, 2, 3, 4, 5, 0, 1, 2, 3, 4, 5];
            reshape([-1, 2]) => [3, 2], [0, 1, 2, 3, 4, 5];
            flatten() => [6], [0, 1, 2, 3, 4, 5];
        }
        assert_refused(x.block([1, 1], [2, 2]), ErrorKind::Index, "out of range");
        assert_refused(x.squeeze(0), ErrorKind::Shape, "extent 1");
        Ok(())
    });
}

#[test]
fn reshape_is_a_view_whenever_strides_allow_and_one_can_be_demanded() {
    on_every_device(|device| {
        let mut x = counting::<i32>(&[2, 3, 4], device)?;
        let columns = x.slice(s![.., .., ..2])?;
        assert_eq!(cost(device, || columns.as_matrix())?, (0, 0));
        assert_eq!((columns.as_matrix()?.shape(), columns.reshape_view([6, 2])?.strides()), (&[6, 2][..], &[4, 1][..]));
        assert_eq!(columns.reshape([12])?.to_vec()?[..4], [0, 1, 4, 5]);
        assert_refused(columns.reshape_view([12]), ErrorKind::Shape, "has no view as [12]");
        assert_refused(x.t_mut().reshape_mut(24), ErrorKind::Shape, "has no view");
        x.as_matrix_mut()?.diagonal_mut(0)?.fill(-1)?;
        assert_eq!(x.get([1, 0, 3])?, -1);
        Ok(())
    });
}

#[test]
fn disjoint_parts_are_written_together_in_one_kernel() {
    on_every_device(|device| {
        let mut x = counting::<i32>(&[3, 2], device)?;
        let (left, right) = x.split_at_mut(1, 1)?;
        assert_eq!(cost(device, || sateen::update((left, right), |(a, b)| (&a + &b, a - b)))?, (1, 0));
        assert_eq!(x.to_vec()?, [1, -1, 5, -1, 9, -1]);
        assert_refused(x.split_at_mut(0, 4), ErrorKind::Index, "out of range");
        assert_refused(x.split_mut(0, [1, 1]), ErrorKind::Shape, "do not add up");
        Ok(())
    });
}

#[test]
fn real_and_imaginary_parts_are_views() {
    on_every_device(|device| {
        let mut z = Tensor::full([2], Complex::new(1.0f32, 2.0), device)?;
        let (mut re, im) = z.parts_mut()?;
        re.sub_assign(&im)?;
        assert_eq!((z.get(1)?, z.parts()?.1.to_vec()?), (Complex::new(-1.0, 2.0), vec![2.0; 2]));
        Ok(())
    });
}

#[test]
fn concat_and_stack_join_views_and_expressions() {
    on_every_device(|device| {
        let x = counting::<i32>(&[2, 2], device)?;
        assert_eq!(sateen::concat([x.t(), x.slice(s![.., ..1])?], -1).to_vec()?, [0, 2, 0, 1, 3, 2]);
        assert_eq!(sateen::stack((1..3).map(|n| &x * n), 1).to_vec()?, [0, 1, 0, 2, 2, 3, 4, 6]);
        assert_refused(sateen::concat([x.view(), x.row(0)?], 0).eval(), ErrorKind::Shape, "[2, 2] and [2]");
        Ok(())
    });
}

#[test]
fn take_checks_clips_or_wraps_its_indices() {
    on_every_device(|device| {
        let (x, indices) = (counting::<f32>(&[2, 3], device)?, Tensor::<i8>::from_nested([-1, 4], device)?);
        assert_eq!(x.take(&indices, 1, IndexMode::Clip).to_vec()?, [0.0, 2.0, 3.0, 5.0]);
        assert_eq!(x.take(&indices, 1, IndexMode::Wrap).to_vec()?, [2.0, 1.0, 5.0, 4.0]);
        assert_refused(x.take(&indices, 1, IndexMode::Check).eval(), ErrorKind::Index, "index 4 is out of range");
        assert_refused(x.take(&x, 1, IndexMode::Clip).eval(), ErrorKind::Index, "must be integers");
        assert_eq!(x.take_along_axis(x.argmax(keepdims(1)), 1, IndexMode::Check).to_vec()?, [2.0, 5.0]);
        Ok(())
    });
}

#[test]
fn put_lets_the_last_duplicate_win_and_writes_nothing_if_an_index_is_bad() {
    on_every_device(|device| {
        let (mut x, values) = (Tensor::<i64>::zeros([3], device)?, counting::<i64>(&[5000], device)?);
        x.put(&values % 2, &values, 0, IndexMode::Check)?;
        assert_refused(x.put(&values, 7, 0, IndexMode::Check), ErrorKind::Index, "out of range");
        assert_eq!(x.to_vec()?, [4998, 4999, 0]);
        Ok(())
    });
}
