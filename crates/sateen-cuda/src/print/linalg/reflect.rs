//! Lists the launches of `reflect.cu`: scaling against overflow, and blocks of reflections.

use std::ops::Range;

use sateen_math::DType;
use sateen_plan::Result;

use super::{Call, Effect, Launches, Matrices, PANEL, Place, call};

pub const THREADS: usize = 256;

impl Launches<'_> {
    /// Launches a block for each of some rows, and passes their length.
    pub(super) fn by_row(&mut self, function: &str, call: Call, [rows, length]: [usize; 2]) -> Result<()> {
        self.add(call.size("columns", length), function, [rows, THREADS])
    }

    /// Scales each matrix into the range in which sums of squares are safe. Gives where its largest magnitude was noted.
    pub(super) fn normalise(&mut self, matrices: Matrices, extents: [usize; 2]) -> Result<Place> {
        let largest = self.program.reserve_zeroed(self.batch * size_of::<u64>());
        self.by_row("measure", call(&[matrices]).pointer("largest", DType::U64, largest), extents)?;
        self.rescale(matrices, largest, 1, extents).map(|()| largest)
    }

    /// Multiplies by the factor of [`Launches::normalise`] to this `power`, and makes all NaN if that matrix was not finite.
    pub(super) fn rescale(
        &mut self,
        matrices: Matrices,
        largest: Place,
        power: i64,
        extents: [usize; 2],
    ) -> Result<()> {
        let call = call(&[matrices]).pointer("largest", DType::U64, largest);
        self.by_row("rescale", call.integer("power", DType::I32, power), extents)
    }
}

/// Reflections whose vectors are rows of `length` elements, each with zeros before the diagonal.
pub struct Reflections {
    pub vectors: Matrices,
    pub taus: Matrices,
    pub length: usize,
    /// A block's `Tᵀ`, and for each row that it reflects, the dot products with its vectors and then their weights.
    scratch: [Matrices; 3],
}

impl Reflections {
    /// They will be applied to at most so many `rows` at a time.
    pub fn new(launches: &mut Launches<'_>, [vectors, taus]: [Matrices; 2], length: usize, rows: usize) -> Reflections {
        let scratch = [PANEL, rows, rows].map(|rows| launches.reserve(vectors.dtype, [rows, PANEL]));
        Reflections { vectors, taus, length, scratch }
    }

    /// Applies a block of them, or its adjoint, to so many `rows`, which start at the block's first element.
    pub fn apply(
        &self,
        launches: &mut Launches<'_>,
        block: Range<usize>,
        (rows, count): (Matrices, usize),
        is_adjoint: bool,
    ) -> Result<()> {
        let (vectors, width, length) =
            (self.vectors.from(block.start, block.start), block.len(), self.length - block.start);
        let [triangle, dots, weights] = self.scratch;
        let products = call(&[vectors, rows, triangle, dots]).size("width", width).size("count", count);
        let tiles = (width.div_ceil(8) + count.div_ceil(8)) * width.div_ceil(8);
        launches.add(products.size("terms", length), "long_products", [tiles, THREADS])?;
        let call = call(&[triangle, self.taus.from(block.start, 0)]).size("count", width);
        call.launch(launches.program, "block_triangle", [launches.batch, PANEL])?;
        let triangle = if is_adjoint { triangle.adjoint() } else { triangle };
        launches.multiply([dots, triangle, weights], [count, width, width], Effect::Set)?;
        launches.multiply([weights, vectors, rows], [count, length, width], Effect::Subtract)
    }
}
