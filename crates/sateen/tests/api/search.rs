//! Sorts, searches, sets and rearrangements.

use sateen::prelude::*;
use sateen::{ErrorKind, Side};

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
