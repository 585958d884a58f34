//! The vectors of two halves of a band matrix, as they become those of the whole.

use super::secular::Secular;
use super::sweeps::rotate;
use crate::matrix::{Matrix, View};
use crate::product::{Effect, multiply};
use crate::team::Team;

/// Where a vector is not zero.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Support {
    First,
    Both,
    Second,
}

pub struct Basis {
    vectors: Matrix<f64>,
    supports: Vec<Support>,
    /// The elements that belong to the first half.
    split: usize,
}

impl Basis {
    /// The rows of both halves, each padded with zeros for the other's columns. With `between`, a unit vector for one more
    /// column lies between them.
    pub fn join(team: Team<'_>, [first, second]: [View<'_, f64>; 2], between: bool) -> Basis {
        let (top, split) = (first.rows() + usize::from(between), first.columns() + usize::from(between));
        let mut vectors = Matrix::zeros(team, top + second.rows(), split + second.columns());
        let mut all = vectors.all();
        all.part(..first.rows(), ..first.columns()).copy_from(team, first);
        all.part(first.rows()..top, first.columns()..split).fill(1.0);
        all.part(top.., split..).copy_from(team, second);
        let supports = (0..all.rows()).map(|row| if row < top { Support::First } else { Support::Second }).collect();
        Basis { vectors, supports, split }
    }

    pub fn rotate(&mut self, [a, b]: [usize; 2], rotation: [f64; 2]) {
        rotate(&mut self.vectors.all(), [a, b], rotation);
        if self.supports[a] != self.supports[b] {
            (self.supports[a], self.supports[b]) = (Support::Both, Support::Both);
        }
    }

    /// The combinations of the rows `poles` that the equation's vectors give, and then the rows `deflated` as they are.
    pub fn finish(
        self,
        team: Team<'_>,
        secular: &Secular,
        are_left: bool,
        poles: &[usize],
        deflated: &[usize],
    ) -> Matrix<f64> {
        let (Basis { vectors, supports, split }, count) = (self, poles.len());
        // In this order, each half's product leaves out the rows that are zero there.
        let mut order = Vec::with_capacity(count);
        let [first_end, both_end, _] = [Support::First, Support::Both, Support::Second].map(|support| {
            order.extend((0..count).filter(|&i| supports[poles[i]] == support));
            order.len()
        });
        let (weights, mut result) = (secular.vectors(team, &order, are_left), vectors);
        let mut rows = Matrix::zeros(team, result.view().rows(), result.view().columns());
        let source = |place: usize| order.get(place).map_or_else(|| deflated[place - count], |&i| poles[i]);
        rows.all().each_row(team, &|place, row| row.copy_from_slice(result.view().row(source(place))));
        let ([mixed, mut kept], rows, weights) = (result.all().split_rows(count), rows.view(), weights.view());
        kept.copy_from(team, rows.part(count.., ..));
        let [first, second] = mixed.split_columns(split);
        multiply(team, first, Effect::Set, weights.part(.., ..both_end), rows.part(..both_end, ..split));
        multiply(team, second, Effect::Set, weights.part(.., first_end..), rows.part(first_end..count, split..));
        result
    }
}
