//! Every function, written once over [`Lanes`](crate::lane::Lanes). `docs/accuracy.md` has their measured errors.
//!
//! A formula is `#[inline(always)]` and free of branches on its common path, so that a loop around it vectorises.
//! A NaN's sign and payload differ between processors, so no result but another NaN may depend on them.
#![allow(missing_docs)] // The table documents each function.

pub mod basic;
mod binade;
pub mod circular;
pub mod complex;
pub mod complex_circular;
pub mod complex_exponential;
pub mod complex_power;
pub mod complex_squaring;
#[rustfmt::skip]
mod constants;
pub mod exponential;
pub mod integer;
pub mod logarithm;
mod long;
pub mod narrow;
pub mod power;
pub mod random;
pub mod real;
pub mod special;
pub mod squaring;
pub mod wide;
