//! Layouts, the expression graph, fusion and loop plans.
//!
//! This crate is internal: use `sateen`. It knows no device, and depends only on `sateen-math`.
//!
//! A [`Backend`] prepares and launches [`Task`]s, most of which are fused [`Kernel`]s.

pub mod backend;
mod error;
pub mod kernel;
pub mod reducer;
pub mod reference;
pub mod task;

pub use backend::Backend;
pub use error::{Error, ErrorKind, Result};
pub use kernel::Kernel;
pub use task::Task;
