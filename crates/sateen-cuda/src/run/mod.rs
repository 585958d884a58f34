//! Compiles and runs programs through NVIDIA's libraries, which are loaded when first needed. All of the crate's
//! `unsafe` code is here.

mod blas;
mod blocks;
mod bundle;
mod context;
mod device;
mod disk;
mod driver;
mod graph;
mod kernels;
mod library;
pub mod nvrtc;
mod prepared;
mod queue;
mod retired;
mod stream;
mod tensor_cores;
mod watcher;

pub use device::{count, ordinal_of};
pub use library::search_in;
pub use queue::Cuda;
