//! The tasks that factor matrices or solve with them, and the errors for matrices that have no such result.
//!
//! The first three [`Routine`]s are defined by a plain loop, in which each element takes its `fma`s in the order of `k`.
//! Any blocking keeps that order, so each device has its own. A GPU also follows the host's steps for the reflections
//! of a large matrix.

use sateen_math::DType;

use crate::task::Factor;
use crate::{Error, Shape, error};

/// What is computed from each matrix `a` of `m` rows and `n` columns. The parts of a result lie dense, one after another,
/// and real numbers among them have the result's dtype too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Routine {
    /// The upper triangle of `U`, where `a = UᴴU`, from the upper triangle of `a`. What lies below is unspecified.
    ///
    /// For each `k`: `a[k][k] = sqrt(re a[k][k])`; the rest of row `k` is multiplied by the reciprocal of that; and
    /// `a[i][j] = fma(-conj a[k][i], a[k][j], a[i][j])` for `k < i ≤ j`.
    Cholesky,
    /// `L` and `U` in one matrix; then for each row, the row of `a` that it stands for; then that permutation's sign.
    ///
    /// For each `k`: row `k` is exchanged with the first from there on whose `|re| + |im|` in column `k` is greatest,
    /// where a NaN counts as −1; unless the pivot is 0 the elements below are divided by it; and
    /// `a[i][j] = fma(-a[i][k], a[k][j], a[i][j])` for `i, j > k`. A complex quotient is Smith's.
    Lu,
    /// `x`, where `L x = b`, `L` is the lower triangle of `a`, and `b` is the second operand.
    ///
    /// For each `k`: row `k` of `b` is divided by `a[k][k]`, and `b[i][j] = fma(-a[i][k], b[k][j], b[i][j])` for `i > k`.
    Substitute {
        /// Whether the diagonal counts as ones.
        unit: bool,
    },
    /// `Rᵀ` of `n × min(m, n)`, and then the columns of `Q` as rows.
    Qr(Vectors),
    /// The eigenvalues in rising order and then the eigenvectors as rows, from the lower triangle.
    Eigh(Vectors),
    /// The first of three stages that give the bits of `Eigh`: the `T` and `Q` of `s a = Q T Qᴴ`, for a power of two `s`.
    ///
    /// One row has the diagonal of `T`. The next has the elements beside that and then `1 / s`, which is NaN unless `a` is
    /// finite. Then row `j` of `n` has the `τ` of reflection `j` first, and its vector from element `j + 1` on.
    Tridiagonal,
    /// The second stage: from those first two rows, the eigenvalues of `a` and the eigenvectors of `T`, as for `Eigh`.
    Band(Vectors),
    /// The third stage: `Q` times each row of the second operand, where the first has those reflections.
    Reflect,
    /// The singular values in falling order, then the left singular vectors as rows, then the right ones. `m ≥ n`.
    Svd(Vectors),
    /// The eigenvalues and then the eigenvectors as rows, as `c128` from `f64` or `c128`.
    Eig(Vectors),
    /// The exponential, of `f64` or `c128`.
    Expm,
}

/// Which vectors a decomposition gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Vectors {
    /// None.
    None,
    /// As many as the shorter side has elements.
    Reduced,
    /// A whole basis.
    Complete,
}

impl Vectors {
    /// How many there are of `length` elements, for a matrix whose shorter side has `shorter`.
    pub fn count(self, length: usize, shorter: usize) -> usize {
        match self {
            Vectors::None => 0,
            Vectors::Reduced => shorter,
            Vectors::Complete => length,
        }
    }
}

impl Routine {
    /// The longest side of a matrix that the host decomposes within a loop or a recording.
    pub const MAX_REPEATED_ON_HOST: usize = 32;

    /// What users know it as.
    pub fn name(self) -> &'static str {
        match self {
            Routine::Cholesky => "cholesky",
            Routine::Lu => "lu",
            Routine::Substitute { .. } => "solve_triangular",
            Routine::Qr(_) => "qr",
            Routine::Eigh(_) | Routine::Tridiagonal | Routine::Band(_) | Routine::Reflect => "eigh",
            Routine::Svd(_) => "svd",
            Routine::Eig(_) => "eig",
            Routine::Expm => "expm",
        }
    }

    /// Whether the host computes it for a GPU too, for a matrix of these extents.
    pub fn needs_host(self, [rows, columns]: [usize; 2]) -> bool {
        match self {
            Routine::Cholesky | Routine::Lu | Routine::Substitute { .. } => false,
            Routine::Tridiagonal | Routine::Reflect => false,
            Routine::Qr(_) => rows <= Routine::MAX_REPEATED_ON_HOST || rows < columns,
            _ => true,
        }
    }

    /// Refuses a large decomposition on the host within `place`, which is a loop or a recording.
    pub fn check_repeatable(self, place: &str, [rows, columns]: [usize; 2]) -> crate::Result<()> {
        let (name, most) = (self.name(), Routine::MAX_REPEATED_ON_HOST);
        crate::ensure!(
            !self.needs_host([rows, columns]) || rows.max(columns) <= most,
            Value,
            "{place}: {name} of a matrix larger than {most} × {most} waits for the host; do it before or after"
        );
        Ok(())
    }

    /// The elements of one result, where the last operand has these extents.
    pub fn length(self, [m, n]: [usize; 2]) -> usize {
        let shorter = m.min(n);
        let basis = |vectors: Vectors, length: usize| vectors.count(length, shorter).saturating_mul(length);
        match self {
            Routine::Cholesky | Routine::Substitute { .. } | Routine::Reflect | Routine::Expm => m * n,
            Routine::Tridiagonal => (n + 2) * n,
            Routine::Lu => m * n + m + 1,
            Routine::Qr(vectors) => basis(vectors, m).saturating_add(n * shorter),
            Routine::Band(vectors) => n + vectors.count(n, n).saturating_mul(n),
            Routine::Eigh(vectors) | Routine::Eig(vectors) => n + basis(vectors, n),
            Routine::Svd(vectors) => basis(vectors, m).saturating_add(n + basis(vectors, n)),
        }
    }
}

/// A routine on each of a batch of matrices.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Linalg {
    /// What is computed.
    pub routine: Routine,
    /// The operands' dtype: `f32`, `f64` or one of their complex dtypes.
    pub dtype: DType,
    /// The number of matrices.
    pub batch: usize,
    /// The rows and the columns of the last operand. One before it is square, with as many rows.
    pub extents: [usize; 2],
    /// The operands, each with one batch stride.
    pub operands: Vec<Factor>,
}

/// What an [`Operation::Checked`](crate::function::Operation::Checked) makes sure of. Its witness is an `i64` that is 0
/// if all is well.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Check {
    /// That indices lie within an axis of this extent. The witness is one that does not.
    Index(usize),
    /// That each matrix of a batch has a result. A loop or a recording leaves this out, and the results are NaN.
    Matrix(Box<MatrixCheck>),
}

/// The words for a [`Check::Matrix`], whose witness counts the matrices from the first one with no result to the end.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MatrixCheck {
    /// The operation.
    pub name: &'static str,
    /// What is wrong with such a matrix, as in "singular".
    pub fault: &'static str,
    /// The shape of the batch.
    pub batch: Shape,
}

impl Check {
    /// The error for a witness that is not 0.
    pub fn error(&self, witness: i64) -> Error {
        let MatrixCheck { name, fault, batch } = match self {
            Check::Index(extent) => {
                return error!(Index, "index {witness} is out of range for an axis of extent {extent}");
            }
            Check::Matrix(check) => &**check,
        };
        if batch.is_empty() {
            return error!(LinAlg, "{name}: the matrix is {fault}");
        }
        let number = crate::shape::size(batch) - witness as usize;
        let position = (0..batch.len()).map(|axis| number / crate::shape::size(&batch[axis + 1..]) % batch[axis]);
        error!(LinAlg, "{name}: matrix {:?} of the batch is {fault}", Vec::from_iter(position))
    }
}
