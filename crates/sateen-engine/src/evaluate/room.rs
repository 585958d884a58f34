//! Short lists on the stack, for the many that a launch fills once and then only reads.

use std::mem::MaybeUninit;

/// Room for one list. Where the length is known beforehand, filling it takes no test for each item.
pub(crate) struct Room<T> {
    few: [MaybeUninit<T>; 16],
    many: Vec<T>,
}

impl<T: Copy> Room<T> {
    #[inline(always)]
    pub fn new() -> Room<T> {
        Room { few: [const { MaybeUninit::uninit() }; _], many: Vec::new() }
    }

    /// The list of `item(0)`, `item(1)` and so on.
    #[inline(always)]
    pub fn fill(&mut self, length: usize, mut item: impl FnMut(usize) -> T) -> &mut [T] {
        let places = self.few.get_mut(..length).unwrap_or_else(|| {
            self.many = Vec::with_capacity(length);
            &mut self.many.spare_capacity_mut()[..length]
        });
        for (number, place) in places.iter_mut().enumerate() {
            place.write(item(number));
        }
        // SAFETY: each place has been written.
        unsafe { &mut *(std::ptr::from_mut(places) as *mut [T]) }
    }
}
