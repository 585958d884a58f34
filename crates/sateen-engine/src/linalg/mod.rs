//! Linear algebra on batches of matrices, which are the last two axes.
//!
//! The public functions check their operands, and are made of a few primitives that transforms see whole. A primitive is
//! written out as terms for a small matrix, and is a routine of `sateen_plan::linalg` for any other. Only the size chooses,
//! so no device or batch changes a bit.

mod large;
mod norms;
mod operands;
pub(crate) mod primitive;
mod products;
mod small;
mod solve;
mod spectral;
pub(crate) mod value;

pub use norms::{Norm, cond, matrix_norm, norm, vector_norm};
pub use products::{cross, outer, trace};
pub use solve::{cholesky, det, inv, lu, matrix_power, slogdet, solve, solve_triangular};
pub use spectral::{eig, eigh, eigvals, eigvalsh, expm, lstsq, matrix_rank, pinv, qr, qr_upper, svd, svdvals};
