//! One thread's part in a matrix product: rectangles of the result, or blocks of the terms of two vectors.

mod factors;
mod rectangle;

use sateen_math::reduce::PRODUCT_BLOCK;

use crate::loops::product::{CHAINS, Chains};
use crate::prepare::product::Dots;
use crate::workers::Launch;
pub use rectangle::Rectangle;

impl Dots {
    /// For the whole blocks, and then for the short last ones: how many each product has, and their terms.
    fn kinds(&self) -> [(usize, usize); 2] {
        let (whole, rest) = (self.matmul.k / PRODUCT_BLOCK, self.matmul.k % PRODUCT_BLOCK);
        [(whole, PRODUCT_BLOCK), (usize::from(rest > 0), rest)]
    }

    /// The groups of [`CHAINS`] blocks of each kind.
    pub fn groups(&self) -> [usize; 2] {
        self.kinds().map(|(blocks, _)| (self.matmul.results() * blocks).div_ceil(CHAINS))
    }

    /// Leaves the sums of one group's blocks in the workspace. A group that is not full repeats its last block.
    pub fn run_group(&self, launch: Launch<'_>, group: usize) {
        let (matmul, size, kinds) = (&self.matmul, self.matmul.dtype.size(), self.kinds());
        let (kind, group) = group.checked_sub(self.groups()[0]).map_or((0, group), |group| (1, group));
        let ((blocks, terms), strides) = (kinds[kind], [matmul.left.column, matmul.right.row]);
        let places = std::array::from_fn(|chain| {
            let number = (group * CHAINS + chain).min(matmul.results() * blocks - 1);
            let (matrix, block) = (number / blocks, number % blocks + kind * kinds[0].0);
            let (starts, first) = (factors::corner(matmul, matrix, [0, 0]), (block * PRODUCT_BLOCK) as isize);
            let factors = [0, 1].map(|side| launch.readable(side).offset(starts[side] + first * strides[side], size));
            (factors, launch.workspace + self.offset + (matrix * matmul.k.div_ceil(PRODUCT_BLOCK) + block) * size)
        });
        self.function.run(&Chains { places, terms, strides: strides.map(|stride| stride * size as isize) })
    }
}
