//! Reading and writing through masks and tensors of positions.

use sateen::ErrorKind;
use sateen::prelude::*;

use crate::{assert_refused, cost, counting, on_every_device};

#[test]
fn a_mask_selects_over_as_many_axes_as_it_has() {
    on_every_device(|device| {
        let x = counting::<i32>(&[2, 3], device)?;
        let odd = (&x % 2).equal(1).eval()?;
        assert_eq!(x.index([&odd]).to_vec()?, [1, 3, 5]);
        assert_eq!(x.index(odd.nonzero()?).to_vec()?, [1, 3, 5]);
        assert_eq!((&x * 10).index(keys![..;-1, odd.row(1)?]).to_vec()?, [30, 50, 0, 20]);
        assert_eq!(x.as_dyn().index([odd.column(0)?]).shape()?, [1, 3]);
        assert_eq!(x.index([x.less(0)]).shape()?, [0]);
        Ok(())
    });
}

#[test]
fn positions_broadcast_together_and_go_first_when_a_slice_parts_them() {
    on_every_device(|device| {
        let (x, ends) = (counting::<i32>(&[2, 3, 4], device)?, Tensor::<i8>::from_nested([-1, 0], device)?);
        assert_eq!(x.index(keys![0, ends.expand_dims(1)?, &ends]).to_vec()?, [11, 8, 3, 0]);
        let parted = x.index(keys![1, .., &ends]).eval()?;
        assert_eq!((parted.shape(), parted.to_vec()?), (&[2, 3][..], vec![15, 19, 23, 12, 16, 20]));
        assert_eq!(x.index(keys![Slice::ELLIPSIS, &ends, Slice::NEW_AXIS]).shape()?, [2, 3, 2, 1]);
        assert_eq!(x.index(keys![1, 1.., -1]).to_vec()?, [19, 23]);
        Ok(())
    });
}

#[test]
fn a_write_reaches_the_elements_that_a_read_would_and_the_last_value_wins() {
    on_every_device(|device| {
        let (mut x, twice) = (counting::<i32>(&[2, 3], device)?, Tensor::<u8>::from_nested([2, 2], device)?);
        let small = x.less(2).eval()?;
        assert_eq!(cost(device, || x.assign_at([&small], -1))?, (1, 0));
        x.assign_at(keys![.., &twice], Tensor::from_nested([7, 8], device)?)?;
        assert_eq!(x.to_vec()?, [-1, -1, 8, 3, 4, 8]);
        x.t_mut().assign_at([small.t()], Tensor::from_nested([5, 6], device)?)?;
        x.assign_at(keys![1, ..;2], 0)?;
        assert_eq!(x.to_vec()?, [5, 6, 8, 0, 4, 0]);
        Ok(())
    });
}

#[test]
fn a_bad_index_is_refused_and_nothing_is_written() {
    on_every_device(|device| {
        let (mut x, rows) = (counting::<i32>(&[2, 3], device)?, Tensor::<i64>::from_nested([0, 2], device)?);
        assert_refused(x.index([&rows]).eval(), ErrorKind::Index, "out of range");
        assert_refused(x.index([rows.cast::<f32>()]).eval(), ErrorKind::Index, "must be integers");
        assert_refused(x.index([&rows; 3]).eval(), ErrorKind::Index, "too many");
        assert_refused(x.assign_at([&rows], 9), ErrorKind::Index, "out of range");
        assert_refused(x.assign_at(keys![.., rows.less(1)], 9), ErrorKind::Index, "a mask of shape [2]");
        assert_refused(x.assign_at(keys![.., &rows], Expr::full([3], 9, device)), ErrorKind::Shape, "indexing.rs");
        assert_eq!(x.to_vec()?, [0, 1, 2, 3, 4, 5]);
        Ok(())
    });
}
