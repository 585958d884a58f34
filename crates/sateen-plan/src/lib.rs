//! Layouts, functions of arrays, fusion and loop plans.
//!
//! This crate is internal: use `sateen`. It knows no device, and depends only on `sateen-math`.
//!
//! [`fusion::plan`] cuts a [`Function`] into a [`Plan`]: a list of [`Task`]s, most of them fused [`Kernel`]s,
//! which a [`Backend`] prepares and launches.

#![deny(unsafe_op_in_unsafe_fn)]

pub mod backend;
pub mod binding;
mod callee;
mod error;
mod explain;
pub mod fourier;
pub mod function;
pub mod fusion;
mod inline;
pub mod kernel;
pub mod layout;
pub mod linalg;
pub mod loops;
pub mod order;
pub mod plan;
mod product;
pub mod reducer;
pub mod reference;
pub mod shape;
pub mod task;
pub mod view;

pub use backend::Backend;
pub use error::{Error, ErrorKind, Result};
pub use function::Function;
pub use kernel::Kernel;
pub use layout::Layout;
pub use plan::Plan;
pub use shape::Shape;
pub use task::Task;
pub use view::{Index, View};

/// Whether this build can make and run loops, as `scan` and linear algebra do. Otherwise their planning is not compiled.
pub const HAS_LOOPS: bool = cfg!(feature = "loops");
