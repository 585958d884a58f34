//! Gradients and `vmap`. Each maps a pure function to another one of ordinary nodes, so they fuse and nest.
//!
//! [`linearized`] is what users call for derivatives, and [`custom`] lets them give a rule or save memory. [`reverse`] and
//! [`forward`] are the two modes. They walk a [`graph`], and share the [`rules`] for its nodes: [`slopes`] for elementwise
//! functions, and [`surrogates`] for those that are easier to differentiate in another form. [`sum`] adds up cotangents.
//! [`linalg`] has the rules for functions of matrices.
//! [`vmap`] maps over rows, by the rules in [`batch`]. [`memo`] remembers what each transform made of each function.
//!
//! A complex number counts as two real ones, so its gradient is `∂/∂re + i ∂/∂im`.

mod batch;
mod custom;
mod forward;
mod graph;
mod linalg;
mod linearized;
mod memo;
mod reverse;
mod rules;
mod slopes;
mod sum;
mod surrogates;
mod vmap;

pub use custom::{checkpoint, custom_vjp, traced_custom_vjp};
pub use linearized::{Derived, Linearized};
pub use vmap::vmap;
