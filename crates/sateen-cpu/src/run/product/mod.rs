//! One thread's part in a matrix product: rectangles of the result, or products of two vectors.

mod factors;
mod rectangle;

use crate::launch::Launch;
use crate::prepare::product::Dots;
pub use rectangle::Rectangle;

impl Dots {
    /// Computes as many products as its loop takes at a time.
    pub fn run_group(&self, launch: Launch<'_>, group: usize) {
        let (matmul, size) = (&self.matmul, self.matmul.dtype.size());
        self.function.run(group, matmul.results(), |number| {
            let starts = factors::corner(matmul, number, [0, 0]);
            ([0, 1].map(|side| launch.readable(side).offset(starts[side], size)), launch.writable(2) + number * size)
        })
    }
}
