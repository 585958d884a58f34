//! Error bounds and special values against the C library, where there is one, and the digests on every device.

#[cfg(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu"))]
mod bounds;
mod devices;
mod digests;
#[cfg(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu"))]
mod special;
