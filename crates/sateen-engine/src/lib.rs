//! Untyped arrays, devices, expressions and their evaluation: all of Sateen's run-time behaviour.
//!
//! This crate is internal: use `sateen`, a typed shell over it, or the Python package, which binds it.
//!
//! An [`Array`] is a reference-counted view of a buffer on a [`Device`]. A [`Term`] is a lazy expression over arrays.
//! [`evaluate`] plans terms (or finds their plan cached), and launches the plan on the device's back end.

#![deny(unsafe_code)]

mod array;
mod bits;
#[allow(unsafe_code)]
mod buffer;
#[allow(unsafe_code)]
mod device;
mod digest;
mod evaluate;
mod exports;
pub mod files;
#[allow(unsafe_code)]
mod host;
pub mod print;
pub mod promote;
mod random;
#[allow(unsafe_code)]
mod record;
mod search;
mod sort;
mod term;
mod trace;
mod views;

pub use array::{Array, Order};
pub use buffer::Foreign;
pub use device::{Device, Stats, opened_gpus};
pub use evaluate::{Assignment, Destination, Plain, apply_directly, evaluate, explain, tasks};
pub use exports::Export;
pub use random::Rng;
pub use record::{Recorder, Recording};
pub use sateen_cpu::Isa;
pub use sateen_cuda::search_in as search_cuda_libraries_in;
pub use sateen_plan::shape::{MAX_RANK, Shape};
pub use sateen_plan::{Error, ErrorKind, Index, Layout, Result, View, ensure, error};
pub use search::{Side, Unique};
pub use term::{Along, IndexMode, Key, Lease, Over, Term, cast_number};
pub use trace::{Fused, Trace};
pub use views::Views;
