//! Factors matrices on the host, with the same bits for any instruction set and number of threads.
//!
//! This crate is internal: use `sateen`. It depends on nothing, and is lent its threads.
//!
//! Three rules fix the bits. Each element of a product is one chain of `fma` in the order of its terms, however the
//! product is cut up. A dot product has one chain for each lane of 64 bytes, and then a tree. Where threads share a sum,
//! its pieces follow from the matrix's size alone.
//!
//! Matrices lie row by row, so the vectors of a basis are rows. Each module depends only on those below it.
//!
//! | Module | Job | `unsafe` |
//! |---|---|---|
//! | `batch` | Runs a routine on each matrix at some addresses | yes |
//! | `hermitian`, `schur`, `exponential` | `eigh`; `eig`; `expm` | no |
//! | `spectral` | `qr` and `svd` | no |
//! | `condense`, `divide` | To tridiagonal or bidiagonal form, and from there by divide and conquer | no |
//! | `householder`, `lu`, `triangular` | Reflections and QR; LU; substitution and Cholesky | no |
//! | `product`, `kernels` | Products of matrices, and of matrices and vectors | yes |
//! | `matrix`, `team` | Views with bounds, and threads that wait for short jobs | yes |
//! | `number` | Real and complex elements | no |

#![deny(unsafe_code)]

#[allow(unsafe_code)]
mod batch;
mod condense;
mod divide;
mod exponential;
mod hermitian;
mod householder;
#[allow(unsafe_code)]
mod kernels;
mod lu;
#[allow(unsafe_code)]
mod matrix;
mod number;
#[allow(unsafe_code)]
mod product;
mod schur;
mod spectral;
#[allow(unsafe_code)]
mod team;
mod triangular;

pub use batch::{Batch, Element, Operand, Routine};
pub use team::{Abandoned, Crew};
