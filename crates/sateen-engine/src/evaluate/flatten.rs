//! Lists the nodes of some terms in order, sets their operands apart, and writes the key that finds their plan.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHashMap;
use sateen_math::{Function, Scalar};
use sateen_plan::graph::{self, Alias, Graph, Operation, Output, Target};
use sateen_plan::{Result, ensure};
use smallvec::SmallVec;

use super::{Assignment, Destination};
use crate::term::{Node, Number, Source};
use crate::{Array, Device, Term, trace};

/// Up to this many inputs, a search is quicker than a map.
const FEW_INPUTS: usize = 16;

/// The greatest power of two up to 16 that divides an address.
#[inline]
pub fn alignment(address: usize) -> usize {
    1 << (address | 16).trailing_zeros()
}

/// Everything that is hashed into it, word for word, so that equal keys mean equal plans.
#[derive(Default)]
pub struct Key(pub SmallVec<[u64; 64]>);

impl Key {
    /// Appends a word of up to 32 bits, and an array's layout and alignment.
    #[inline(always)]
    pub fn array(&mut self, word: usize, array: &Array) {
        let (shape, strides) = (array.layout.shape(), array.layout.strides());
        self.0.push(word as u64 | (alignment(array.address) as u64) << 32 | (shape.len() as u64) << 40);
        for (&extent, &stride) in shape.iter().zip(strides) {
            self.0.extend_from_slice(&[extent as u64, stride as u64]);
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

/// A node, with its number as an input or scalar, or else where its operands' positions start.
#[derive(Clone, Copy)]
struct Entry<'t>(&'t Node, usize);

#[derive(Default)]
pub struct Flat<'t> {
    assignments: &'t [Assignment],
    entries: SmallVec<[Entry<'t>; 16]>,
    /// The positions of the operands of each entry in turn.
    operands: SmallVec<[usize; 24]>,
    /// The positions of each assignment's value and, for a scatter, its positions.
    roots: SmallVec<[usize; 4]>,
    /// The positions of nodes that more than one thing refers to.
    shared: FxHashMap<*const Node, usize>,
    /// The position of each input's entry, and once there are many, the inputs by address.
    input_entries: SmallVec<[usize; 6]>,
    by_address: FxHashMap<usize, SmallVec<[usize; 2]>>,
    device: Option<&'t Device>,
    /// Whether traced numbers are expected.
    traced: bool,
    pub inputs: SmallVec<[&'t Array; 6]>,
    /// In their compute dtypes.
    pub scalars: SmallVec<[Scalar; 6]>,
    pub key: Key,
}

impl<'t> Flat<'t> {
    pub fn traced() -> Flat<'t> {
        Flat { traced: true, ..Flat::default() }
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
        assignments.iter().flat_map(Assignment::terms).try_for_each(|term| self.walk(term))?;
        self.key.0.extend([usize::MAX, self.roots.len()].iter().chain(&self.roots).map(|&word| word as u64));
        for assignment in assignments {
            std::mem::discriminant(&assignment.destination).hash(&mut self.key);
            if let Some(array) = assignment.destination.array() {
                self.key.array(0, array);
                self.aliases(array).hash(&mut self.key);
            }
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

    /// Appends the nodes under `root`, each after its operands, and then `root`'s position to `roots`.
    #[inline]
    fn walk(&mut self, root: &'t Term) -> Result<()> {
        let mut stack: SmallVec<[(&'t Term, usize); 12]> = SmallVec::new();
        let mut done: SmallVec<[usize; 12]> = SmallVec::new();
        stack.push((root, 0));
        while let Some((term, next)) = stack.last_mut() {
            let term = *term;
            // An input is found again by its elements, and a lone root cannot be met again.
            let shared = term.0.is_shared()
                && !matches!(term.0.source, Source::Array(..))
                && (self.assignments.len() > 1 || !std::ptr::eq(term, &self.assignments[0].value));
            if let Some(&position) = (shared && *next == 0).then(|| self.shared.get(&term.0.id())).flatten() {
                done.push(position);
            } else if let Some(operand) = term.0.operands.get(*next) {
                *next += 1;
                stack.push((operand, 0));
                continue;
            } else {
                let first = done.len() - term.0.operands.len();
                let position = self.append(&term.0, &done[first..])?;
                done.truncate(first);
                done.push(position);
                if shared {
                    self.shared.insert(term.0.id(), position);
                }
            }
            stack.pop();
        }
        self.roots.push(done[0]);
        Ok(())
    }

    #[inline]
    fn append(&mut self, node: &'t Node, operands: &[usize]) -> Result<usize> {
        if let Some(device) = node.device() {
            self.meet(device)?;
        }
        let header = node.dtype as usize | operands.len() << 8;
        let number = match &node.source {
            Source::Array(array, lease) => {
                let expired = lease.as_ref().is_some_and(|lease| lease.is_over());
                ensure!(!expired, Value, "update: the closure's argument was used outside that call");
                if let Some(input) = self.find_input(array) {
                    return Ok(self.input_entries[input]);
                }
                self.key.array(header | 1 << 6, array);
                self.input_entries.push(self.entries.len());
                self.inputs.push(array);
                self.inputs.len() - 1
            }
            Source::Number(number) => {
                if number.traced.is_some() && !self.traced {
                    return Err(trace::escaped());
                }
                (header | 2 << 6).hash(&mut self.key);
                self.scalars.push(number.value.widen());
                self.scalars.len() - 1
            }
            Source::Operation(operation, _) => {
                let escaped = matches!(operation, Operation::Input(_));
                ensure!(!escaped, Value, "reduce: a state was used outside the function that merges states");
                match operation {
                    // The commonest node is one word: its shape follows from its operands'.
                    Operation::Apply(Function::Op(op)) => (header | 3 << 6 | (*op as usize) << 16).hash(&mut self.key),
                    _ => (header, operation, &node.shape).hash(&mut self.key),
                }
                for &operand in operands {
                    self.key.0.push(operand as u64);
                    self.operands.push(operand);
                }
                self.operands.len() - operands.len()
            }
        };
        self.entries.push(Entry(node, number));
        Ok(self.entries.len() - 1)
    }

    /// The number of the input that is the same view as `array`. If there is none, `array` must become the next.
    #[inline]
    fn find_input(&mut self, array: &Array) -> Option<usize> {
        let found = self.inputs.iter().take(FEW_INPUTS).position(|input| input.is_same_view(array));
        if found.is_some() || self.inputs.len() < FEW_INPUTS {
            return found;
        }
        let candidates = self.by_address.entry(array.address).or_default();
        let found = candidates.iter().copied().find(|&input| self.inputs[input].is_same_view(array));
        candidates.extend(found.is_none().then_some(self.inputs.len()));
        found
    }

    #[inline]
    fn aliases(&self, array: &Array) -> SmallVec<[Alias; 2]> {
        let overlapping =
            self.inputs.iter().enumerate().filter(|(_, other)| other.is_same_view(array) || other.may_overlap(array));
        let same_start = |other: &Array| other.address == array.address && other.dtype.size() == array.dtype.size();
        overlapping.map(|(input, other)| Alias { input, same_start: same_start(other) }).collect()
    }

    /// What each of `scalars` came from.
    pub fn numbers(&self) -> impl Iterator<Item = &'t Number> {
        self.entries
            .iter()
            .filter_map(|entry| if let Source::Number(number) = &entry.0.source { Some(number) } else { None })
    }

    /// The arrays that are written, one entry for each assignment.
    pub fn destinations(&self) -> impl Iterator<Item = Option<&'t Array>> {
        self.assignments.iter().map(|assignment| assignment.destination.array())
    }

    /// The graph that the key describes.
    pub fn graph(&self) -> Graph {
        let mut graph = Graph::default();
        graph.inputs = self.inputs.iter().map(|array| array.layout.clone()).collect();
        let mut ids = Vec::with_capacity(self.entries.len());
        for &Entry(node, number) in &self.entries {
            let (operation, operands) = match &node.source {
                Source::Array(..) => (Operation::Input(number), &[][..]),
                Source::Number(_) => (Operation::Scalar(number), &[][..]),
                Source::Operation(operation, _) => (operation.clone(), &self.operands[number..][..node.operands.len()]),
            };
            let operands = operands.iter().map(|&operand| ids[operand]).collect();
            ids.push(graph.add(graph::Node { operation, operands, dtype: node.dtype, shape: node.shape.clone() }));
        }
        let mut roots = self.roots.iter().map(|&root| ids[root]);
        let mut root = || roots.next().expect("one root for each term");
        for assignment in self.assignments {
            let node = root();
            let target = match &assignment.destination {
                Destination::Fresh => Target::Fresh,
                Destination::Existing(array) => {
                    Target::Existing { layout: array.layout.clone(), aliases: self.aliases(array) }
                }
                Destination::Scatter(array, _) => Target::Scatter { positions: root(), reach: array.layout.reach() },
            };
            graph.outputs.push(Output { node, target });
        }
        graph
    }
}
