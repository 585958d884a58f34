//! Sorts unsigned keys. Quicksort splits them a vector at a time, from one buffer to another and back, until the pieces
//! are short. Then a sorting network takes as many pieces as a vector has lanes. No branch depends on a key.

use std::marker::PhantomData;

use sateen_plan::Result;

use super::network::{Lines, MAX_LINES};
use super::ranks::Word;
use super::team::{CHUNK, Team, take};
#[cfg(target_arch = "x86_64")]
use crate::hardware::keys::x86::{Avx2, Avx512};
use crate::hardware::keys::{Single, Vectors};

/// A list of up to this many keys is left to one thread.
pub const MAX_ALONE: usize = 1 << 13;

/// A word that can be sorted.
pub trait Key: Word {
    /// Sorts each row of `length` keys in place. `spare` is as long as `keys`.
    fn sort(team: Team, keys: &mut [Self], spare: &mut [Self], length: usize) -> Result<()>;
}

macro_rules! keys {
    ($($key:ty),*) => {$(
        impl Key for $key {
            fn sort(team: Team, keys: &mut [$key], spare: &mut [$key], length: usize) -> Result<()> {
                #[cfg(target_arch = "x86_64")]
                if crate::isa::TUNED && let Some(vectors) = Avx512::of(team.isa) {
                    return Sorter { vectors, team, keys: PhantomData }.rows(keys, spare, length);
                } else if let Some(vectors) = Avx2::of(team.isa) {
                    return Sorter { vectors, team, keys: PhantomData }.rows(keys, spare, length);
                }
                Sorter { vectors: Single, team, keys: PhantomData }.rows(keys, spare, length)
            }
        }
    )*};
}
keys!(u32, u64);

/// Keys to sort, with as many spare places.
#[derive(Default)]
struct List<'a, K> {
    keys: &'a mut [K],
    spare: &'a mut [K],
    /// Whether the sorted keys are wanted in `spare`, and not where they are now.
    moves: bool,
    /// No key lies outside these.
    bounds: [K; 2],
    /// How many more splits may trust a sample. Later ones halve the bounds, so that no input takes quadratic time.
    trust: u8,
}

impl<'a, K: Word> List<'a, K> {
    /// Where to split: the greatest key of the lower part. The bounds differ, and both parts get narrower ones.
    #[inline(always)]
    fn limit(&self) -> K {
        let ([least, most], length) = (self.bounds, self.keys.len());
        if self.trust == 0 {
            return K::cut(least.into().midpoint(most.into()));
        }
        let median = |a: K, b: K, c: K| a.min(b).max(a.max(b).min(c));
        let key = |ninth: usize| self.keys[length / 18 + ninth * (length / 9)];
        let third = |first: usize| median(key(first), key(first + 1), key(first + 2));
        let pivot = if length < 2048 { median(third(0), third(3), third(6)) } else { wide_median(self.keys) };
        // Keys that equal the pivot go up, unless it is the least: then they are set apart, and are done.
        if pivot > least { pivot.minus(K::cut(1)) } else { least }
    }

    /// The two parts, once the `low` keys that are at most `limit` come first.
    #[inline(always)]
    fn parts(self, low: usize, limit: K) -> [List<'a, K>; 2] {
        let List { mut keys, mut spare, moves, bounds: [least, most], trust } = self;
        let (above, trust) = (K::cut(limit.into() + 1), trust.saturating_sub(1));
        let lower =
            List { keys: take(&mut keys, low), spare: take(&mut spare, low), moves, bounds: [least, limit], trust };
        [lower, List { keys, spare, moves, bounds: [above, most], trust }]
    }

    fn is_level(&self) -> bool {
        self.bounds[0] == self.bounds[1]
    }
}

/// The median of some keys from all over a long list.
fn wide_median<K: Word>(keys: &[K]) -> K {
    let mut sample = [K::default(); 255];
    let sample = &mut sample[..(keys.len() >> 9).clamp(15, 255)];
    let (step, middle) = ((keys.len() / sample.len() - 1) | 1, sample.len() / 2);
    sample.iter_mut().zip(keys.iter().step_by(step)).for_each(|(place, &key)| *place = key);
    *sample.select_nth_unstable(middle).1
}

#[derive(Clone, Copy)]
struct Sorter<'a, K, V, const N: usize> {
    vectors: V,
    team: Team<'a>,
    keys: PhantomData<K>,
}

impl<K: Word, V: Vectors<K, N>, const N: usize> Sorter<'_, K, V, N> {
    /// A network's work grows faster than its keys, and so pays for longer pieces the more lanes share it.
    const PIECE: usize = if N >= 8 { MAX_LINES } else { 16 * N };

    fn rows(self, keys: &mut [K], spare: &mut [K], length: usize) -> Result<()> {
        let (bounds, trust) = ([K::default(), !K::default()], 2 * length.ilog2() as u8);
        let rows = keys.chunks_mut(length).zip(spare.chunks_mut(length));
        let mut rows = rows.map(|(keys, spare)| List { keys, spare, moves: false, bounds, trust });
        if self.team.threads == 1 || length <= MAX_ALONE {
            return self.sort_alone(&mut rows);
        }
        // Each round splits all the long lists, until every thread can have several short ones.
        let (mut long, mut short) = (Vec::from_iter(rows), Vec::new());
        let (team, most) = (self.team, (length / (4 * self.team.threads)).max(MAX_ALONE));
        while !long.is_empty() {
            let parts = match 2 * long.len() < team.threads && long.iter().all(|list| list.keys.len() > 2 * CHUNK) {
                true => long.into_iter().map(|list| self.split_together(list)).collect::<Result<_>>()?,
                false => team.map(long.into_iter(), |list| self.split(list))?,
            };
            let is_long = |list: &List<K>| list.keys.len() > most && !list.is_level();
            let (rest, done): (Vec<_>, Vec<_>) = parts.into_iter().flatten().partition(is_long);
            long = rest;
            short.extend(done);
        }
        short.sort_by_key(|list| std::cmp::Reverse(list.keys.len()));
        team.each(short.into_iter(), |list| self.sort_alone(&mut [list].into_iter()))
    }

    fn sort_alone<'k>(self, lists: &mut dyn Iterator<Item = List<'k, K>>) -> Result<()> {
        let (mut waiting, mut pieces, mut count) =
            (Vec::new(), std::array::from_fn::<List<K>, N, _>(|_| List::default()), 0);
        let lines = &mut Lines([[K::default(); N]; MAX_LINES]);
        self.vectors.run(
            #[inline(always)]
            || {
                loop {
                    let next = waiting.pop().or_else(|| lists.next());
                    let is_last = next.is_none();
                    if let Some(mut list) = next {
                        while list.keys.len() > Self::PIECE && !list.is_level() {
                            let [lower, upper] = self.split_inline(list)?;
                            waiting.push(upper);
                            list = lower;
                        }
                        if !list.is_level() {
                            (pieces[count], count) = (list, count + 1);
                        } else if list.moves {
                            list.spare.fill(list.bounds[0]);
                        }
                    }
                    if count == N || is_last {
                        self.network(&mut pieces[..std::mem::take(&mut count)], lines);
                    }
                    if is_last {
                        return Ok(());
                    }
                }
            },
        )
    }

    fn split<'k>(self, list: List<'k, K>) -> Result<[List<'k, K>; 2]> {
        self.vectors.run(
            #[inline(always)]
            || self.split_inline(list),
        )
    }

    #[inline(always)]
    fn split_inline<'k>(self, list: List<'k, K>) -> Result<[List<'k, K>; 2]> {
        let limit = list.limit();
        let low = self.deal(list.keys, list.spare, limit)?;
        Ok(List { keys: list.spare, spare: list.keys, moves: !list.moves, ..list }.parts(low, limit))
    }

    /// Splits one list on all threads: each splits some chunks into the spare places, and then copies their parts back.
    fn split_together<'k>(self, list: List<'k, K>) -> Result<[List<'k, K>; 2]> {
        let limit = list.limit();
        let lows = self.team.map(list.keys.chunks(CHUNK).zip(list.spare.chunks_mut(CHUNK)), |(keys, spare)| {
            self.vectors.run(
                #[inline(always)]
                || self.deal(keys, spare, limit),
            )
        })?;
        let low = lows.iter().sum();
        let (mut lower, mut upper) = list.keys.split_at_mut(low);
        let parts = list.spare.chunks(CHUNK).zip(lows).map(|(chunk, low)| chunk.split_at(low));
        let copies = parts.map(|(a, b)| [(take(&mut lower, a.len()), a), (take(&mut upper, b.len()), b)]);
        self.team.each(copies, |copies| {
            copies.into_iter().for_each(|(to, from)| to.copy_from_slice(from));
            Ok(())
        })?;
        Ok(list.parts(low, limit))
    }

    /// Writes the keys that are at most `limit` from the start of `places`, and the others from its end. Gives how many
    /// came first.
    ///
    /// Each vector is written whole to both ends, and what does not belong there is written over later. The odd keys go
    /// first, so that the two copies of the last vector coincide.
    #[inline(always)]
    fn deal(self, keys: &[K], places: &mut [K], limit: K) -> Result<usize> {
        let ((odd, vectors), mut low, mut high) = (keys.as_rchunks::<N>(), 0, places.len());
        for &key in odd {
            (places[low], places[high - 1]) = (key, key);
            (low, high) = (low + usize::from(key <= limit), high - usize::from(key > limit));
        }
        for chunk in vectors.chunks(CHUNK / N) {
            if chunk.len() == CHUNK / N {
                self.team.check()?;
            }
            for &keys in chunk {
                let (keys, count) = self.vectors.split(keys, limit);
                places[low..][..N].copy_from_slice(&keys);
                places[high - N..][..N].copy_from_slice(&keys);
                (low, high) = (low + count, high + count - N);
            }
        }
        Ok(low)
    }

    /// Sorts a piece in each lane. Shorter pieces end in the greatest key.
    #[inline(always)]
    fn network(self, pieces: &mut [List<K>], lines: &mut Lines<K, N>) {
        let length = pieces.iter().map(|piece| piece.keys.len()).max().unwrap_or(0);
        lines.reset(length, !K::default());
        fill(lines, pieces);
        lines.sort(self.vectors, length);
        drain(lines, pieces);
    }
}

/// Copies each piece to its lane. Plain loads and stores are quicker here than the scatters of a vector loop.
#[inline(never)]
fn fill<K: Word, const N: usize>(Lines(lines): &mut Lines<K, N>, pieces: &[List<K>]) {
    for (lane, piece) in (0..N).zip(pieces) {
        lines.iter_mut().zip(&*piece.keys).for_each(|(line, &key)| line[lane] = key);
    }
}

/// Copies each lane to where its piece is wanted.
#[inline(never)]
fn drain<K: Word, const N: usize>(Lines(lines): &Lines<K, N>, pieces: &mut [List<K>]) {
    for (lane, piece) in (0..N).zip(pieces) {
        let sorted = if piece.moves { &mut *piece.spare } else { &mut *piece.keys };
        sorted.iter_mut().zip(lines).for_each(|(key, line)| *key = line[lane]);
    }
}
