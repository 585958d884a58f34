//! Stable sorts, on the host. NaNs are greatest, the two zeros are equal, and complex numbers go by real part first.

use sateen_math::{DType, Kind};
use sateen_plan::{Result, error, shape};

use crate::{Array, IndexMode, Views, bits, interrupt};

/// The most keys that are sorted with no look for an interrupt, which takes a few tenths of a second.
const PIECE: usize = 1 << 23;

/// Sorts distinct keys. A list of more than `piece` is split at its median first, so that the work can be interrupted.
fn sort_keys<K: Ord>(keys: &mut [K], piece: usize) -> Result<()> {
    interrupt::check(keys.len().saturating_mul(32))?;
    if keys.len() <= piece || keys.is_sorted() || keys.iter().rev().is_sorted() {
        keys.sort_unstable();
        return Ok(());
    }
    let (lower, _, upper) = keys.select_nth_unstable(keys.len() / 2);
    sort_keys(lower, piece)?;
    sort_keys(upper, piece)
}

/// An unsigned integer of `SIZE` bytes that is ordered as the real value in `bytes` is.
#[inline(always)]
fn rank_of<const SIZE: usize>(bytes: &[u8; SIZE], dtype: DType) -> u64 {
    let (bits, sign, infinity) = (bits::of(bytes), 1 << (8 * SIZE - 1), bits::infinity(dtype));
    match (dtype.kind(), bits & !sign) {
        (Kind::Bool, _) => bits.min(1),
        (Kind::Unsigned, _) => bits,
        (Kind::Signed, _) => bits ^ sign,
        (_, magnitude) if magnitude > infinity => sign + infinity + 1,
        (_, magnitude) => {
            if bits < sign {
                sign + magnitude
            } else {
                sign - magnitude
            }
        }
    }
}

/// Writes the order of each row of `length` elements, each `PARTS` real values of `SIZE` bytes. `pack` joins an element's
/// ranks and its position in one key, so that keys are distinct and any sort is stable.
fn order_rows<const SIZE: usize, const PARTS: usize, K: Ord>(
    Rows { elements, order, length, dtype, descending }: Rows<'_>,
    pack: impl Fn([u64; PARTS], u64) -> K,
    position: impl Fn(&K) -> u64,
) -> Result<()> {
    let (flip, mut keys) = (if descending { u64::MAX } else { 0 }, Vec::new());
    keys.try_reserve_exact(length).map_err(|_| error!(Memory, "sort: out of memory for {length} keys"))?;
    let rows = elements.as_chunks::<SIZE>().0.as_chunks::<PARTS>().0.chunks_exact(length);
    for (row, order) in rows.zip(order.as_chunks_mut().0.chunks_exact_mut(length)) {
        keys.clear();
        for piece in row.chunks(PIECE) {
            interrupt::check(piece.len())?;
            let ranks = piece.iter().map(|parts| parts.each_ref().map(|part| rank_of(part, dtype.real()) ^ flip));
            let positions = keys.len() as u64..;
            keys.extend(ranks.zip(positions).map(|(ranks, position)| pack(ranks, position)));
        }
        sort_keys(&mut keys, PIECE)?;
        order.iter_mut().zip(&keys).for_each(|(place, key)| *place = position(key).to_le_bytes());
    }
    Ok(())
}

struct Rows<'a> {
    elements: &'a [u8],
    order: &'a mut [u8],
    length: usize,
    dtype: DType,
    descending: bool,
}

impl Rows<'_> {
    fn sort<const SIZE: usize>(self) -> Result<()> {
        if self.dtype.is_complex() {
            order_rows::<SIZE, 2, _>(self, |ranks, position| (ranks, position), |key| key.1)
        } else if SIZE <= 4 && u32::try_from(self.length).is_ok() {
            order_rows::<SIZE, 1, _>(self, |[rank], position| rank << 32 | position, |key| key & 0xffff_ffff)
        } else {
            order_rows::<SIZE, 1, _>(
                self,
                |[rank], position| u128::from(rank) << 64 | u128::from(position),
                |&key| key as u64,
            )
        }
    }
}

impl Array {
    /// The `i64` positions that sort the array along an axis. Equal elements keep their order, descending too.
    pub fn argsort(&self, axis: isize, descending: bool) -> Result<Array> {
        let length = self.shape()[shape::axis("sort", axis, self.rank())?];
        if self.size() == 0 {
            return Array::zeros(self.shape(), DType::I64, &self.device);
        }
        let (rows, dtype) = (self.moveaxis(&[axis], &[-1])?, self.dtype);
        let fill = |order: &mut [u8]| {
            rows.with_bytes(|elements| {
                let rows = Rows { elements, order, length, dtype, descending };
                match dtype.real().size() {
                    1 => rows.sort::<1>(),
                    2 => rows.sort::<2>(),
                    4 => rows.sort::<4>(),
                    _ => rows.sort::<8>(),
                }
            })?
        };
        Array::from_fill(rows.shape(), DType::I64, fill)?.moved_to(&self.device)?.moveaxis(&[-1], &[axis])
    }

    /// A copy that is sorted along an axis.
    pub fn sort(&self, axis: isize, descending: bool) -> Result<Array> {
        self.term().take_along_axis(&self.argsort(axis, descending)?.term(), axis, IndexMode::Clip)?.eval()
    }
}

#[test]
fn keys_that_are_split_into_pieces_end_in_order() {
    for step in [1, 379, 1000] {
        let mut keys: Vec<usize> = (1..1001).map(|i| i * step % 1001).collect();
        sort_keys(&mut keys, 7).unwrap();
        assert!(keys.into_iter().eq(1..1001));
    }
}
