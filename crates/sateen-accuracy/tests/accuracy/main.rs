//! Error bounds and special values, against the C library.
#![cfg(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu"))]

mod bounds;
mod special;
