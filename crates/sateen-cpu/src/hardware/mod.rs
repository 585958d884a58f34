//! Safe types for what only `unsafe` code can do inside a loop: reach memory by its address, and use instructions that
//! some processors lack.
//!
//! Each type checks what it relies on when it is made, so no argument of a safe function here can cause undefined
//! behaviour. A failed check is a panic, which a launch reports as an error.

#[cfg(target_arch = "aarch64")]
pub mod arm;
pub mod cache;
pub mod complex;
pub mod inline;
pub mod keys;
pub mod runs;
pub mod slices;
pub mod span;
pub mod target;
pub mod vector;
#[cfg(target_arch = "x86_64")]
pub mod x86;
