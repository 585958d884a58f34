//! Sets the arrays and numbers of some terms apart, and writes the rest into the key that finds their plan.

use std::cell::Cell;
use std::hash::{Hash, Hasher};
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;
use sateen_math::{DType, Function, Op, Scalar};
use sateen_plan::graph::{Alias, Operation};
use sateen_plan::{Result, ensure};
use smallvec::SmallVec;

use super::{Assignment, Destination, Memory};
use crate::term::{Node, Number, Source};
use crate::{Array, Device, Term, trace};

/// Up to this many inputs or shared nodes, a search is quicker than a map.
const FEW: usize = 16;

/// The longest key whose lists a thread keeps.
const KEPT_WORDS: usize = 1024;

/// The greatest power of two up to 16 that divides an address.
#[inline]
pub fn alignment(address: usize) -> usize {
    1 << (address | 16).trailing_zeros()
}

/// Everything that is hashed into it, word for word, so that equal keys mean equal plans.
#[derive(Default)]
pub struct Key(pub Vec<u64>);

impl Key {
    /// Appends a byte, and an array's layout and alignment.
    #[inline(always)]
    pub fn array(&mut self, byte: usize, array: &Array) {
        match array.0.0.brief.load(Relaxed) {
            0 => self.unknown_array(byte, array),
            brief => self.0.push(brief | byte as u64),
        }
    }

    /// Most arrays are dense, with extents that fit in one word together. Their nodes remember that word.
    fn unknown_array(&mut self, byte: usize, array: &Array) {
        let (shape, strides) = (array.layout.shape(), array.layout.strides());
        let (class, bits) =
            ((alignment(array.address).ilog2() as u64) << 8 | (shape.len() as u64) << 11, 45 / shape.len().max(1));
        let pack = |(all, size): (u64, usize), (&extent, &stride): (&usize, &isize)| {
            (extent as u64 >> bits == 0 && stride == size as isize)
                .then(|| (all << bits | extent as u64, size * extent))
        };
        if let Some((extents, _)) = shape.iter().zip(strides).rev().try_fold((0, 1), pack) {
            let brief = 1 << 62 | extents << 17 | class;
            array.0.0.brief.store(brief, Relaxed);
            return self.0.push(brief | byte as u64);
        }
        self.0.push(class | byte as u64);
        for (&extent, &stride) in shape.iter().zip(strides) {
            self.0.push(extent as u64);
            self.0.push(stride as u64);
        }
    }
}

impl Hasher for Key {
    fn finish(&self) -> u64 {
        unreachable!("a key is compared, not finished")
    }
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        let (words, rest) = bytes.as_chunks();
        words.iter().for_each(|&word| self.0.push(u64::from_le_bytes(word)));
        if !rest.is_empty() {
            self.0.push(rest.iter().fold(1, |word, &byte| word << 8 | u64::from(byte)));
        }
    }
    #[inline]
    fn write_usize(&mut self, word: usize) {
        self.0.push(word as u64);
    }
}

/// What a word of the key stands for. The node's dtype is in the bits below.
const INPUT: usize = 1 << 5;
const SAME_INPUT: usize = 2 << 5;
const NUMBER: usize = 3 << 5;
const SAME_NODE: usize = 4 << 5;
const ROW: usize = 5 << 5;
const OPERATION: usize = 6 << 5;
const DESTINATION: usize = 7 << 5;
const POSITIONS: usize = 0;
const _: () = assert!(DType::ALL.len() <= INPUT && Op::ALL.len() <= 1 << 8);

/// The inputs and the shared nodes after the first [`FEW`].
#[derive(Default)]
struct Many {
    /// By address.
    inputs: FxHashMap<usize, SmallVec<[usize; 2]>>,
    shared: FxHashMap<*const Node, usize>,
}

#[derive(Default)]
pub struct Flat<'t> {
    pub(super) assignments: &'t [Assignment],
    /// The nodes that more than one thing refers to, and their places in the key.
    shared: Vec<(*const Node, usize)>,
    many: Option<Box<Many>>,
    /// What each of `scalars` came from.
    pub(super) numbers: Vec<&'t Node>,
    device: Option<&'t Device>,
    /// Whether traced numbers are expected.
    traced: bool,
    /// The terms that a walk has yet to come to.
    later: Vec<&'t Term>,
    pub inputs: Vec<&'t Array>,
    /// That of each input, and then of each destination.
    pub memory: Vec<Memory<'t>>,
    /// In their compute dtypes.
    pub scalars: Vec<Scalar>,
    pub key: Key,
}

impl<'t> Flat<'t> {
    pub fn traced() -> Flat<'t> {
        Flat { traced: true, ..Flat::default() }
    }

    /// Calls `work` on an empty one. A thread reuses its lists' memory, unless they have grown long.
    #[inline(always)]
    pub fn with<R>(work: impl FnOnce(&mut Flat<'t>) -> R) -> R {
        thread_local!(static SPARE: Cell<Option<Box<Flat<'static>>>> = const { Cell::new(None) });
        let mut flat: Box<Flat<'t>> = SPARE.try_with(Cell::take).ok().flatten().unwrap_or_default();
        let result = work(&mut flat);
        if flat.key.0.len() + flat.later.len() <= KEPT_WORDS {
            let Flat { assignments, shared, many, numbers, device, traced, later, inputs, memory, scalars, key } =
                &mut *flat;
            (*assignments, *many, *device, *traced) = (&[], None, None, false);
            shared.clear();
            numbers.clear();
            later.clear();
            inputs.clear();
            memory.clear();
            scalars.clear();
            key.0.clear();
            // SAFETY: it now holds no reference.
            let flat = unsafe { std::mem::transmute::<Box<Flat<'t>>, Box<Flat<'static>>>(flat) };
            let _ = SPARE.try_with(|spare| spare.set(Some(flat)));
        }
        result
    }

    #[inline]
    pub fn fill(&mut self, assignments: &'t [Assignment]) -> Result<()> {
        self.assignments = assignments;
        for (number, assignment) in assignments.iter().enumerate() {
            let Some(array) = assignment.destination.array() else { continue };
            self.meet(&array.device)?;
            let mut earlier = assignments[..number].iter().filter_map(|other| other.destination.array());
            ensure!(!earlier.any(|other| other.may_overlap(array)), Value, "assign: two destinations overlap");
        }
        for Assignment { value, destination } in assignments {
            self.walk(value)?;
            if let Destination::Scatter(_, positions) = destination {
                self.key.write_usize(POSITIONS);
                self.walk(positions)?;
            }
        }
        for (number, array) in self.destinations().enumerate() {
            let Some(array) = array else { continue };
            self.key.write_usize(DESTINATION | number << 8);
            self.key.array(0, array);
            self.memory.push(array.memory());
            for (input, other) in self.inputs.iter().enumerate() {
                if let Some(same_start) = alias(array, other) {
                    self.key.0.push((input as u64) << 1 | u64::from(same_start));
                }
            }
            self.key.0.push(u64::MAX);
        }
        Ok(())
    }

    /// The device of the first destination, or else of the first leaf.
    #[inline]
    pub fn device(&self) -> std::borrow::Cow<'t, Device> {
        self.device.map_or_else(|| std::borrow::Cow::Owned(Device::cpu()), std::borrow::Cow::Borrowed)
    }

    #[inline]
    fn meet(&mut self, device: &'t Device) -> Result<()> {
        let first = *self.device.get_or_insert(device);
        ensure!(first == device, Device, "the operands lie on both {first} and {device}; copy them to one device");
        Ok(())
    }

    /// Appends the nodes under `root`, each before its operands. A node that was met before is only its place.
    #[inline]
    fn walk(&mut self, root: &'t Term) -> Result<()> {
        let mut next = Some(root);
        while let Some(term) = next.take().or_else(|| self.later.pop()) {
            let (node, dtype): (&Node, _) = (&term.0, term.dtype() as usize);
            if let Some(array) = term.as_array() {
                self.meet(&array.device)?;
                if let Some(input) = self.find_input(array) {
                    self.key.write_usize(SAME_INPUT | input << 8);
                } else {
                    self.key.array(INPUT | dtype, array);
                    self.inputs.push(array);
                    self.memory.push(array.memory());
                }
                continue;
            }
            if let Source::Placeholder(array, lease) = &node.source {
                ensure!(!lease.is_over(), Value, "update: the closure's argument was used outside that call");
                next = Some(&array.0);
                continue;
            }
            if let Some(number) = term.0.is_shared().then(|| self.find_shared(node)).flatten() {
                self.key.write_usize(SAME_NODE | number << 8);
                continue;
            }
            if let Some(device) = node.device() {
                self.meet(device)?;
            }
            let header = dtype | node.operands.len() << 16;
            match &node.source {
                Source::Number(number) if number.traced.is_some() && !self.traced => return Err(trace::escaped()),
                Source::Number(number) => {
                    self.key.write_usize(NUMBER | header);
                    self.scalars.push(number.value.widen());
                    self.numbers.push(node);
                }
                // The commonest node is one word: its shape follows from its operands'.
                Source::Operation(Operation::Apply(Function::Op(op)), _) => {
                    self.key.write_usize(ROW | header | (*op as usize) << 8)
                }
                Source::Operation(operation, _) => {
                    let escaped = matches!(operation, Operation::Input(_));
                    ensure!(!escaped, Value, "reduce: a state was used outside the function that merges states");
                    (OPERATION | header, operation, &node.shape).hash(&mut self.key);
                }
                Source::Array(_) | Source::Placeholder(..) => {}
            }
            if let [first, others @ ..] = &node.operands[..] {
                others.iter().rev().for_each(|operand| self.later.push(operand));
                next = Some(first);
            }
        }
        Ok(())
    }

    /// Where `node` was met before, as its place in the key. If it was not, it must be appended next.
    #[inline]
    fn find_shared(&mut self, node: *const Node) -> Option<usize> {
        let (place, found) = (self.key.0.len(), self.shared.iter().find(|&&(other, _)| other == node));
        if let Some(&(_, place)) = found {
            return Some(place);
        }
        if self.shared.len() < FEW {
            self.shared.push((node, place));
            return None;
        }
        Some(*self.many.get_or_insert_default().shared.entry(node).or_insert(place)).filter(|&found| found != place)
    }

    /// The number of the input that is the same view as `array`. If there is none, `array` must become the next.
    #[inline]
    fn find_input(&mut self, array: &Array) -> Option<usize> {
        let found = self.input(array);
        if found.is_none() && self.inputs.len() >= FEW {
            self.many.get_or_insert_default().inputs.entry(array.address).or_default().push(self.inputs.len());
        }
        found
    }

    /// The number of the input that is the same view as `array`.
    #[inline]
    pub(super) fn input(&self, array: &Array) -> Option<usize> {
        self.inputs.iter().take(FEW).position(|input| input.is_same_view(array)).or_else(|| {
            let candidates = self.many.as_ref()?.inputs.get(&array.address)?;
            candidates.iter().copied().find(|&input| self.inputs[input].is_same_view(array))
        })
    }

    /// The inputs that writing to `array` may change.
    pub(super) fn aliases(&self, array: &Array) -> SmallVec<[Alias; 2]> {
        let inputs = self.inputs.iter().enumerate();
        inputs.filter_map(|(input, other)| Some(Alias { input, same_start: alias(array, other)? })).collect()
    }

    /// What each of `scalars` came from.
    pub fn numbers(&self) -> impl Iterator<Item = &'t Number> {
        self.numbers
            .iter()
            .filter_map(|node| if let Source::Number(number) = &node.source { Some(number) } else { None })
    }

    /// The arrays that are written, one entry for each assignment.
    #[inline]
    pub fn destinations(&self) -> impl Iterator<Item = Option<&'t Array>> + use<'t> {
        self.assignments.iter().map(|assignment| assignment.destination.array())
    }
}

/// If two arrays may overlap, whether their first elements are the same bytes.
#[inline]
fn alias(a: &Array, b: &Array) -> Option<bool> {
    (a.is_same_view(b) || a.may_overlap(b)).then(|| a.address == b.address && a.dtype.size() == b.dtype.size())
}
