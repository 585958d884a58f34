//! Untyped arrays, devices, expressions and their evaluation: all of Sateen's run-time behaviour.
//!
//! This crate is internal: use `sateen`, a typed shell over it, or the Python package, which binds it.
//!
//! An [`Array`] is a reference-counted view of a buffer on a [`Device`]. A [`Term`] is a lazy expression over arrays.
//! [`evaluate`] plans terms (or finds their plan cached), and launches the plan on the device's back end.
//!
//! The modules stand in layers, in the order in which they are declared here. Each uses only those before it.

#![deny(unsafe_code)]
#![cfg_attr(
    not(feature = "default"),
    allow(dead_code, unused_imports, reason = "what only a feature uses is left in place")
)]

// Rules that need no array.
mod marks;
mod number;
mod overlap;
mod plans;
pub mod promote;
mod views;
mod word;

// Memory, and views of it.
#[allow(unsafe_code)]
mod device;

#[allow(unsafe_code)]
mod buffer;

mod node;

mod array;

mod exports;

#[allow(unsafe_code)]
mod import;

// Expressions, running them, and choosing when.
mod term;

mod evaluate;

mod defer;

// The library, which is built on all of those.
mod digest;
mod draws;
#[cfg(feature = "export")]
mod export;
pub mod files;
#[allow(unsafe_code)]
mod host;
mod index;
#[cfg(any(feature = "linalg", feature = "transforms"))]
pub mod linalg;
mod make;
pub mod print;
mod random;
#[allow(unsafe_code)]
mod record;
mod sample;
#[cfg(feature = "transforms")]
mod scan;
mod search;
#[allow(unsafe_code)]
mod small;
mod statistics;
#[cfg(feature = "transforms")]
mod transform;

#[cfg(feature = "transforms")]
pub use defer::tape::Pullback;
#[cfg(feature = "fusing")]
pub use defer::{Explanation, Fusing, apply_directly, flush, forget_unused, try_defer, try_defer_from};
pub use defer::{evaluate, is_tracing, trace};
pub use device::{Device, Stats, opened_gpus};
pub use evaluate::direct::Plain;
pub use evaluate::immediate::Computed;
pub use evaluate::{explain, tasks};
#[cfg(feature = "export")]
pub use export::{Argument, export};
pub use exports::Export;
pub use import::Foreign;
pub use index::Key;
pub use make::Order;
pub use node::{Array, Lease, Term};
pub use number::{DefaultMode, cast_scalar};
pub use random::Rng;
pub use record::{Recorder, Recording};
pub use sateen_cpu::{Isa, interrupt};
#[cfg(feature = "cuda")]
pub use sateen_cuda::search_in as search_cuda_libraries_in;
#[cfg(feature = "export")]
pub use sateen_export::Language;
pub use sateen_plan::order::Combine;
pub use sateen_plan::shape::{MAX_RANK, Shape};
pub use sateen_plan::{Error, ErrorKind, Index, Layout, Result, View, ensure, error};
#[cfg(feature = "transforms")]
pub use scan::scan;
pub use search::Unique;
#[cfg(feature = "fusing")]
pub use small::{apply_to_numbers, cast_to_number, takes_numbers};
pub use statistics::{Bins, Interpolation};
pub use term::{Along, Assignment, Destination, IndexMode, Over, Overlap, Padding, Side, Traced, cast_number};
pub use term::{FourierOptions, Norm, Signal};
#[cfg(feature = "transforms")]
pub use transform::{Derived, Linearized, checkpoint, custom_vjp, traced_custom_vjp, vmap};
pub use views::Views;
pub use word::Word;
