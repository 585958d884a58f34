//! One thread's part in a matrix product: rectangles of the result, or products of two vectors.

mod factors;
mod rectangle;

use crate::launch::Launch;
use crate::loops::product::dots::{CHAINS, Chains};
use crate::prepare::product::Dots;
pub use rectangle::Rectangle;

impl Dots {
    /// Computes one group of [`CHAINS`] products. A group that is not full repeats its last.
    pub fn run_group(&self, launch: Launch<'_>, group: usize) {
        let (matmul, size, last) = (&self.matmul, self.matmul.dtype.size(), self.matmul.results() - 1);
        let places = std::array::from_fn(|chain| {
            let number = last.min(group * CHAINS + chain);
            let starts = factors::corner(matmul, number, [0, 0]);
            ([0, 1].map(|side| launch.readable(side).offset(starts[side], size)), launch.writable(2) + number * size)
        });
        let strides = [matmul.left.column, matmul.right.row].map(|stride| stride * size as isize);
        self.function.run(&Chains { places, terms: matmul.k, strides })
    }
}
