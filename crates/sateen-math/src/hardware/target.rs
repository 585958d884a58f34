//! A target with no instructions that Sateen knows.

pub use super::software::{fma_f32, fma_f64, sqrt_f32, sqrt_f64};
