//! Measures the error of Sateen's functions, and digests their results so that devices can be compared.
//!
//! The reference is the GNU C library on x86-64, with `astro-float` for huge angles; neither shares code with Sateen.
//! Other targets need none: the file of digests shows that they compute the same bits.
#![cfg(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu"))]
#![deny(unsafe_code)]

pub mod command;
pub mod error;
pub mod glibc;
mod inputs;
mod power;
pub mod run;
pub mod subjects;
pub mod sweep;
