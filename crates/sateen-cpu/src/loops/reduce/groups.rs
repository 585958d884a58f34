//! What the loops that reduce a whole tile take.

use sateen_plan::backend::Address;

use crate::loops::BlockPtr;
use crate::loops::prefetch::Prefetcher;

/// The elements that one pass in registers merges into one: three rounds of the tree.
pub const FAN: usize = 8;

/// `count` dense groups at `from`, each of `length` rows of `width` elements. Only `Folds::across` takes a width above
/// 1.
#[derive(Clone, Copy)]
pub struct Groups {
    pub from: Address,
    /// What is subtracted from the elements before their moments are taken: an element for each result, or one block
    /// for all. They have a block of slack.
    pub origins: BlockPtr,
    /// Where each part of the results goes.
    pub to: [Address; 2],
    pub count: usize,
    pub length: usize,
    pub width: usize,
    /// For all the groups' elements.
    pub prefetcher: Prefetcher,
}
