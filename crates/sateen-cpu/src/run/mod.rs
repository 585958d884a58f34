//! What one thread does with the jobs that it takes. It decides nothing: every size, offset and loop comes from
//! `prepare`.

pub mod backup;
pub mod looped;
pub mod machine;
mod merger;
pub mod product;
pub mod staggered;
mod staggered_tree;
pub mod straight;
mod tree;
