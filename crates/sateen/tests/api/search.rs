//! Sorts, searches, sets and rearrangements.

use sateen::prelude::*;
use sateen::{ErrorKind, Indexing, Side};

use crate::{assert_refused, counting, on_every_device};

#[test]
fn sorts_are_stable_with_nans_last_and_the_zeros_equal() {
    on_every_device(|device| {
        let x = Tensor::<f32>::from_nested([f32::NAN, 0.0, 2.0, -0.0, -f32::NAN, -1.0], device)?;
        assert_eq!(x.argsort(0)?.to_vec()?, [5, 1, 3, 2, 0, 4]);
        assert_eq!(x.argsort_descending(-1)?.to_vec()?, [0, 4, 2, 1, 3, 5]);
        let sorted = x.sorted(0)?;
        assert_eq!(sorted.searchsorted(&x, Side::Left).to_vec()?, [4, 1, 3, 1, 4, 0]);
        assert_eq!(sorted.searchsorted(0.0, Side::Right).item()?, 3);
        assert_eq!(x.unique_counts()?.1.to_vec()?, [1, 2, 1, 1, 1]);
        assert_refused(x.sorted(1), ErrorKind::Index, "sort: axis 1 is out of range");
        Ok(())
    });
}

#[test]
fn sets_and_positions_follow_row_major_order() {
    on_every_device(|device| {
        let x = Tensor::<i8>::from_nested([[0, 7], [-3, 7]], device)?;
        let (values, inverse) = x.unique_inverse()?;
        assert_eq!((values.to_vec()?, inverse.to_vec()?), (vec![-3, 0, 7], vec![1, 2, 0, 2]));
        let all = x.unique_all()?;
        assert_eq!((all.indices.to_vec()?, all.counts.to_vec()?), (vec![2, 0, 1], vec![1, 1, 2]));
        assert_eq!(all.values.index([&all.inverse_indices]).eval()?.digest()?, x.digest()?);
        let positions = x.nonzero()?;
        assert_eq!((positions[0].to_vec()?, positions[1].to_vec()?), (vec![0, 1, 1], vec![1, 0, 1]));
        assert_eq!(x.isin(&x.row(0)?)?.to_vec()?, [true, true, false, true]);
        Ok(())
    });
}

#[test]
fn rearrangements_are_expressions() {
    on_every_device(|device| {
        let x = counting::<i32>(&[2, 3], device)?;
        assert_eq!(x.roll(1, -1).triu(0).to_vec()?, [2, 0, 1, 0, 3, 4]);
        assert_eq!(x.square().diff(1).repeat(2, 0).tril(0).to_vec()?, [1, 0, 1, 3, 7, 9, 7, 9]);
        assert_eq!(x.row(1)?.tile([2, 1]).to_vec()?, [3, 4, 5, 3, 4, 5]);
        Ok(())
    });
}

#[test]
fn each_slice_is_repeated_by_its_own_count() {
    on_every_device(|device| {
        let (x, counts) = (counting::<i32>(&[2, 3], device)?, Tensor::<i64>::from_nested([1, 0, 2], device)?);
        assert_eq!(x.repeat_each(&counts, -1).to_vec()?, [0, 2, 2, 3, 5, 5]);
        assert_refused(x.repeat_each(&counts - 1, 1).eval(), ErrorKind::Value, "a count is negative");
        assert_refused(x.repeat_each(&counts, 0).eval(), ErrorKind::Shape, "repeat");
        Ok(())
    });
}

#[test]
fn a_grid_has_an_axis_for_each_vector() {
    on_every_device(|device| {
        let (a, b) = (counting::<u8>(&[2], device)?, counting::<u8>(&[3], device)?);
        let [i, j] = sateen::meshgrid([&a, &b], Indexing::Ij);
        assert_eq!((i * 3 + j).to_vec()?, [0, 1, 2, 3, 4, 5]);
        assert_eq!(sateen::meshgrid([&a, &b, &a], Indexing::Xy)[2].shape()?, [3, 2, 2]);
        assert_refused(sateen::meshgrid([&a + &b, a.expr()], Indexing::Xy)[1].eval(), ErrorKind::Shape, "add");
        Ok(())
    });
}

#[test]
fn a_number_is_searched_for_with_all_its_digits() {
    on_every_device(|device| {
        let edges = Tensor::<f32>::from_nested([1.5, 2.5, 3.5], device)?.into_dyn();
        assert_eq!(edges.searchsorted(2.5000001, Side::Left).cast::<i64>().item()?, 2);
        Ok(())
    });
}
