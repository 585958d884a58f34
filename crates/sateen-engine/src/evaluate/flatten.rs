//! Sets the arrays and numbers of some terms apart, and writes the rest into the key that finds their plan.

use std::cell::Cell;
use std::hash::{Hash, Hasher};
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;
use sateen_math::{DType, Op, Pointwise, Scalar};
use sateen_plan::binding::Alias;
use sateen_plan::function::Operation;
use sateen_plan::{Result, ensure};
use smallvec::SmallVec;

use crate::buffer::Memory;
use crate::device::Device;
use crate::node::{Array, Node, Source, Term};
use crate::overlap::Spans;
use crate::term::{Assignment, Destination};

/// Up to this many inputs or shared nodes, a search is quicker than a map.
const FEW: usize = 16;

/// The longest key whose lists a thread keeps.
const KEPT_WORDS: usize = 1024;

/// A power of two up to 16 that divides an array's address: the greatest, on a GPU. The CPU's loops take any, so there
/// a moving slice keeps one plan.
#[inline]
pub fn alignment(array: &Array) -> usize {
    if array.device.is_cpu() { array.dtype.real().size() } else { 1 << (array.address() | 16).trailing_zeros() }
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
            ((alignment(array).ilog2() as u64) << 8 | (shape.len() as u64) << 11, 45 / shape.len().max(1));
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
    /// By buffer and offset.
    inputs: FxHashMap<(usize, usize), SmallVec<[usize; 2]>>,
    /// The inputs by address, where there are many destinations too.
    spans: Option<Spans>,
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
    /// Calls `work` on an empty one. A thread reuses its lists' memory, unless they have grown long.
    #[inline(always)]
    pub fn with<R>(work: impl FnOnce(&mut Flat<'t>) -> R) -> R {
        thread_local!(static SPARE: Cell<Option<Box<Flat<'static>>>> = const { Cell::new(None) });
        let mut flat: Box<Flat<'t>> = SPARE.try_with(Cell::take).ok().flatten().unwrap_or_default();
        let result = work(&mut flat);
        if flat.key.0.len() + flat.later.len() <= KEPT_WORDS {
            let Flat { assignments, shared, many, numbers, device, later, inputs, memory, scalars, key } = &mut *flat;
            (*assignments, *many, *device) = (&[], None, None);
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

    #[inline(always)]
    pub fn fill(&mut self, assignments: &'t [Assignment]) -> Result<()> {
        self.assignments = assignments;
        self.destinations().flatten().try_for_each(|array| self.meet(&array.device))?;
        ensure!(assignments.len() == 1 || are_apart(assignments), Value, "assign: two destinations overlap");
        for Assignment { value, destination } in assignments {
            self.walk(value)?;
            if let Destination::Scatter(_, positions, combine) = destination {
                self.key.write_usize(POSITIONS | (*combine as usize) << 8);
                self.walk(positions)?;
            }
        }
        if self.inputs.len() > FEW && self.destinations().flatten().count() > FEW {
            self.many.get_or_insert_default().spans = Some(Spans::new(self.inputs.iter().map(|input| input.span())));
        }
        for (number, array) in self.destinations().enumerate() {
            let Some(array) = array else { continue };
            self.key.write_usize(DESTINATION | number << 8);
            // The values of a scatter may be wider than the destination, so they do not tell its dtype.
            self.key.array(array.dtype as usize, array);
            self.memory.push(array.memory());
            for Alias { input, same_start } in self.aliases(array) {
                self.key.0.push((input as u64) << 1 | u64::from(same_start));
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
                Source::Number(number) => {
                    self.key.write_usize(NUMBER | header);
                    self.scalars.push(number.value.widen());
                    self.numbers.push(node);
                }
                // The commonest node is one word: its shape follows from its operands'.
                Source::Operation(Operation::Apply(Pointwise::Op(op)), _) => {
                    self.key.write_usize(ROW | header | (*op as usize) << 8)
                }
                Source::Operation(operation, _) => {
                    let escaped = matches!(operation, Operation::Parameter(_));
                    ensure!(!escaped, Value, "reduce: a state was used outside the function that merges states");
                    (OPERATION | header | node.shape.len() << 8, operation).hash(&mut self.key);
                    node.shape.iter().for_each(|&extent| self.key.write_usize(extent));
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
            self.many.get_or_insert_default().inputs.entry(first_element(array)).or_default().push(self.inputs.len());
        }
        found
    }

    /// The number of the input that is the same view as `array`.
    #[inline(always)]
    pub(super) fn input(&self, array: &Array) -> Option<usize> {
        self.inputs.iter().take(FEW).position(|input| input.is_same_view(array)).or_else(|| {
            let candidates = self.many.as_ref()?.inputs.get(&first_element(array))?;
            candidates.iter().copied().find(|&input| self.inputs[input].is_same_view(array))
        })
    }

    /// The inputs that writing to `array` may change.
    #[inline]
    pub(super) fn aliases(&self, array: &Array) -> SmallVec<[Alias; 2]> {
        let mut aliases = SmallVec::new();
        let test = |input: usize| {
            if let Some(same_start) = alias(array, self.inputs[input]) {
                aliases.push(Alias { input, same_start });
            }
        };
        match self.many.as_ref().and_then(|many| many.spans.as_ref()) {
            Some(spans) => spans.meeting(array.span()).into_iter().for_each(test),
            None => (0..self.inputs.len()).for_each(test),
        }
        aliases
    }

    /// The arrays that are written, one entry for each assignment.
    #[inline]
    pub fn destinations(&self) -> impl Iterator<Item = Option<&'t Array>> + use<'t> {
        self.assignments.iter().map(|assignment| assignment.destination.array())
    }
}

/// Whether no two destinations overlap.
pub fn are_apart(assignments: &[Assignment]) -> bool {
    let arrays: SmallVec<[&Array; FEW]> = assignments.iter().filter_map(|each| each.destination.array()).collect();
    let spans = (arrays.len() > FEW).then(|| Spans::new(arrays.iter().map(|array| array.span())));
    arrays.iter().enumerate().all(|(number, array)| {
        let is_apart = |other: usize| other >= number || !arrays[other].may_overlap(array);
        match &spans {
            Some(spans) => spans.meeting(array.span()).into_iter().all(is_apart),
            None => (0..number).all(is_apart),
        }
    })
}

fn first_element(array: &Array) -> (usize, usize) {
    (std::sync::Arc::as_ptr(&array.buffer) as usize, array.offset)
}

/// If two arrays may overlap, whether their first elements are the same bytes.
#[inline]
fn alias(a: &Array, b: &Array) -> Option<bool> {
    (a.is_same_view(b) || a.may_overlap(b)).then(|| a.address() == b.address() && a.dtype.size() == b.dtype.size())
}
