//! Runs plans on the processor, with SIMD and threads. `docs/cpu.md` follows one kernel through it.
//!
//! This crate is internal: use `sateen`. It depends on `sateen-plan` and `sateen-math`.
//!
//! Nothing is compiled at run time: a fused kernel is interpreted, as a list of precompiled loops over tiles that stay
//! in the cache. Each module depends only on those below it.
//!
//! | Module | Job | `unsafe` |
//! |---|---|---|
//! | `backend` | Implements `Backend`: gives each address its bounds, and deals jobs out to threads | yes |
//! | `immediate` | Runs one small operation with no plan | yes |
//! | `run` | What one thread does with its jobs | no |
//! | `device` | The [`Cpu`] and its settings | no |
//! | `prepare` | Decides how a task runs: its tiles, steps, buffers and threads | no |
//! | `order` | Sorts, searches, scatters and long running sums, on slices | no |
//! | `fourier` | Fourier transforms, on tiles of rows | no |
//! | `loops` | The vector loops | no |
//! | `launch`, `workers`, `memory` | A launch's memory, threads and allocations, behind safe types | yes |
//! | `hardware` | Addresses with bounds, and instruction sets as tokens | yes |
//! | `interrupt`, `isa` | Requests to stop, and instruction sets | no |

#![deny(unsafe_code)]
// With no vectors, the macros that choose among them have nothing to choose.
#![cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), allow(unused_imports, unused_labels))]

#[allow(unsafe_code)]
mod backend;
mod device;
#[forbid(unsafe_code)]
mod fourier;
#[allow(unsafe_code)]
mod hardware;
#[allow(unsafe_code)]
mod immediate;
pub mod interrupt;
mod isa;
#[allow(unsafe_code)]
mod launch;
#[forbid(unsafe_code)]
mod loops;
#[allow(unsafe_code)]
mod memory;
#[forbid(unsafe_code)]
mod order;
#[forbid(unsafe_code)]
mod prepare;
#[forbid(unsafe_code)]
mod run;
#[allow(unsafe_code)]
mod workers;

pub use device::Cpu;
pub use immediate::{Immediate, Input, Strided};
pub use isa::Isa;
pub use workers::mode::DefaultMode;
