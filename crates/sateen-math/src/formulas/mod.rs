//! Every function, written once over [`Lanes`](crate::lane::Lanes).
//!
//! A formula is `#[inline(always)]` and free of branches on its common path, so that a loop around it vectorises.

pub mod basic;
pub mod complex;
pub mod integer;
pub mod narrow;
pub mod random;
pub mod real;
