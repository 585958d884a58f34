//! Lists the lines to prefetch while a tile is computed.

use sateen_plan::backend::Address;
use smallvec::SmallVec;

use super::Machine;
use crate::hardware::cache::{ENTRY, PrefetchQueue};
use crate::prepare::kernel::prefetch::{MAX_ACCESSES, Prefetch, Upcoming};

/// An access that is at most this many bytes behind another finds its lines already fetched. In a stencil, all the
/// shifted views but one are.
const BEHIND: usize = 1 << 19;

/// The queue that was last written. Its entries count from the first access, so it serves the next tile too, unless
/// the accesses move apart.
#[derive(Default)]
pub struct Listed<'a> {
    /// Its offset in scratch memory.
    place: Option<usize>,
    /// The bytes from the first access to each.
    distances: [Address; MAX_ACCESSES],
    queue: PrefetchQueue<'a>,
}

impl Machine<'_> {
    /// Fills the queue for the present tile.
    #[inline(never)]
    pub fn prefetch(&mut self, prefetch: &Prefetch) {
        if prefetch.looks_ahead {
            self.next.enter((self.tile.number + 1).min(self.kernel.tiling.tiles() - 1));
        }
        let (mut base, mut is_listed) = (None, self.listed.place == Some(prefetch.queue));
        for (distance, upcoming) in self.listed.distances.iter_mut().zip(&prefetch.accesses) {
            let position = if upcoming.in_next_tile { &self.next } else { &self.tile }.position(&upcoming.pattern);
            let address = self.pointers[upcoming.pointer].readable().offset(position, upcoming.size).address();
            let now = address.wrapping_sub(*base.get_or_insert(address));
            if *distance != now {
                (*distance, is_listed) = (now, false);
            }
        }
        if !is_listed {
            self.list(prefetch);
        }
        self.queue = self.listed.queue.counted_from(base.unwrap_or(0));
    }

    #[inline(never)]
    fn list(&mut self, &Prefetch { ref accesses, queue: place, length, .. }: &Prefetch) {
        let (distances, queue, mut skipped) = (&self.listed.distances[..accesses.len()], self.scratch + place, 0);
        let mut fetched = SmallVec::<[(Address, &[isize]); MAX_ACCESSES]>::new();
        for (Upcoming { offsets, .. }, &distance) in accesses.iter().zip(distances) {
            match distances.iter().any(|other| (1..=BEHIND).contains(&other.wrapping_sub(distance))) {
                true => skipped += offsets.len(),
                false => fetched.push((distance, offsets)),
            }
        }
        // Accesses of one length take turns, since memory serves several streams together faster than one by one.
        let mut listed = 0;
        for turns in fetched.chunk_by(|a, b| a.1.len() == b.1.len()) {
            for (turn, &(first, offsets)) in turns.iter().enumerate() {
                let entries = (queue + (listed + turn) * ENTRY).grid([(offsets.len(), (turns.len() * ENTRY) as isize)]);
                (0..offsets.len()).for_each(|entry| entries.set([entry], first.wrapping_add_signed(offsets[entry])));
            }
            listed += turns.len() * turns[0].1.len();
        }
        // The entries that rounding added fetch lines that are in the cache already.
        (listed..length - skipped).for_each(|entry| (queue + entry * ENTRY).write::<Address>(0));
        self.listed.place = Some(place);
        self.listed.queue = PrefetchQueue::new(queue.read_only(), length - skipped, 16 * skipped / length);
    }
}
