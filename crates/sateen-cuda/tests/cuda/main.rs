//! The CUDA back end against the reference. Tests that need NVRTC or a GPU say so and pass without one, unless
//! `SATEEN_REQUIRE_NVRTC=1` or `SATEEN_REQUIRE_CUDA=1`.

mod compiles;
mod halves;
mod holds;
mod kernels;
mod order;
mod products;
mod rig;
mod samples;
mod tasks;
