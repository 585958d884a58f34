//! Element types, and every function of Sateen written once over a lane trait.
//!
//! This crate is internal: use `sateen` or `sateen-fixed`. It needs neither `std` nor an allocator, and depends on
//! no other part of Sateen.
//!
//! A formula (in [`formulas`]) is generic over [`lane::Lanes`], which offers only what IEEE 754 defines exactly. Each
//! device implements that trait, by computing or by printing code, so all of them get the same bits. The table in
//! [`operations!`] ties formulas to names and dtypes, and [`Pointwise::dispatch`] hands them to a back end.

#![no_std]
#![deny(unsafe_code)]

mod cast;
pub mod digests;
mod dtype;
mod element;
pub mod formulas;
pub mod hardware;
pub mod lane;
pub mod philox;
mod pointwise;
pub mod reduce;
pub mod scalar;
mod table;
mod value;

pub use dtype::{DType, Kind};
pub use element::{Bits, Element, Float, Integer, Numeric, Ordered, Real};
pub use half::{bf16, f16};
pub use num_complex::Complex;
pub use pointwise::{Distribution, Formula, Pointwise, Visitor};
pub use table::{Op, Yields};
pub use value::Scalar;
