//! Sums of products over named axes, as a series of matrix products. [`subscripts`] reads the names, and [`path`] orders
//! the products.

mod path;
mod subscripts;

use sateen_math::{DType, Op};
use sateen_plan::{Result, Shape, ensure, error, shape};
use smallvec::SmallVec;

use path::Set;
use subscripts::{LABELS, Label, Labels, Subscripts, spelling};

use super::{Over, Term};
use crate::views::Views;

/// The most operands, as in NumPy. Ordering them takes time that grows with the cube of their number.
const MAX_OPERANDS: usize = 64;

/// A term with a different label on each axis.
struct Labelled {
    term: Term,
    labels: Labels,
}

fn set_of(labels: &[Label]) -> Set {
    labels.iter().fold(0, |set, label| set | 1 << label)
}

impl Labelled {
    /// Takes the diagonal wherever a label is repeated, and drops the axes of extent 1 that other operands stretch.
    fn new(mut term: Term, mut labels: Labels, extents: &[usize; LABELS]) -> Result<Labelled> {
        let repeat = |labels: &[Label]| {
            (0..labels.len())
                .find_map(|later| Some([labels[..later].iter().position(|&it| it == labels[later])?, later]))
        };
        while let Some([first, second]) = repeat(&labels) {
            let (shape, label) = (term.shape(), labels.remove(second));
            ensure!(shape[first] == shape[second], Shape, "einsum: {:?} has two extents in {shape:?}", spelling(label));
            term = term.moveaxis(&[first as isize, second as isize], &[-2, -1])?.diagonal(0)?;
            labels.remove(first);
            labels.push(label);
        }
        let is_stretched = |&axis: &usize| term.shape()[axis] != extents[usize::from(labels[axis])];
        let stretched: SmallVec<[isize; 4]> =
            (0..labels.len()).filter(is_stretched).map(|axis| axis as isize).collect();
        stretched.iter().rev().for_each(|&axis| _ = labels.remove(axis as usize));
        Ok(Labelled { term: if stretched.is_empty() { term } else { term.squeeze(Some(&stretched))? }, labels })
    }

    fn set(&self) -> Set {
        set_of(&self.labels)
    }

    /// Those of its labels that are in `set`, in its own order.
    fn among(&self, set: Set) -> Labels {
        self.labels.iter().copied().filter(|label| set >> label & 1 == 1).collect()
    }

    fn axes(&self, labels: &[Label]) -> SmallVec<[isize; 8]> {
        labels
            .iter()
            .filter_map(|label| self.labels.iter().position(|own| own == label))
            .map(|axis| axis as isize)
            .collect()
    }

    /// The term with its axes in the order of `labels`, which has all its own. The others get axes of extent 1.
    fn arranged(&self, labels: &[Label]) -> Result<Term> {
        let axes = self.axes(labels);
        let term = if axes.is_sorted() { self.term.clone() } else { self.term.permute_dims(&axes)? };
        let missing = (0..labels.len()).filter(|&axis| !self.labels.contains(&labels[axis])).map(|axis| axis as isize);
        let missing: SmallVec<[isize; 8]> = missing.collect();
        if missing.is_empty() { Ok(term) } else { term.expand_dims(&missing) }
    }

    /// Sums over the labels that are not `kept`.
    fn summed(self, kept: Set) -> Result<Labelled> {
        let axes = self.axes(&self.among(!kept));
        if axes.is_empty() {
            return Ok(self);
        }
        Ok(Labelled { term: self.term.sum(Over::axes(&axes), Some(self.term.dtype()))?, labels: self.among(kept) })
    }

    /// The product of two, summed over the labels that are not `kept`, which both have.
    fn times(&self, other: &Labelled, kept: Set, extents: &[usize; LABELS]) -> Result<Labelled> {
        let shared = self.set() & other.set();
        let (batch, inner) = (self.among(shared & kept), self.among(shared & !kept));
        let (rows, columns) = (self.among(!shared), other.among(!shared));
        let labels: Labels = [&batch[..], &rows, &columns].concat().into();
        let shape_of = |labels: &[Label]| labels.iter().map(|&label| extents[usize::from(label)]).collect::<Shape>();
        shape::check("einsum", &shape_of(&labels))?;
        if inner.is_empty() || (rows.is_empty() && columns.is_empty()) {
            // No element is used twice in a sum, so a fused loop is as quick as a product, and needs no copies.
            let (all, dtype): (Labels, _) = ([&labels[..], &inner].concat().into(), self.term.dtype());
            let working = if inner.is_empty() { dtype } else { dtype.compute() };
            let term = Term::apply_in(Op::Multiply, &[&self.arranged(&all)?, &other.arranged(&all)?], working)?;
            return Ok(Labelled { term: Labelled { term, labels: all }.summed(kept)?.term.cast(dtype)?, labels });
        }
        let matrices = |side: &Labelled, first: &[Label], second: &[Label]| {
            let shape = shape_of(&batch).into_iter().chain([first, second].map(|part| shape::size(&shape_of(part))));
            Ok::<_, sateen_plan::Error>(side.arranged(&[&batch[..], first, second].concat())?.reshaped(shape.collect()))
        };
        let product = matrices(self, &rows, &inner)?.matmul(&matrices(other, &inner, &columns)?, true, None)?;
        Ok(Labelled { term: product.reshaped(shape_of(&labels)), labels })
    }
}

impl Term {
    /// Multiplies the operands, and sums over the axes that `subscripts` does not name in the result, as NumPy's `einsum`
    /// does. The operands are cast to `dtype`, by default the one that they promote to, and multiplied two at a time.
    pub fn einsum(subscripts: &str, operands: &[&Term], dtype: Option<DType>) -> Result<Term> {
        let count = operands.len();
        ensure!(count <= MAX_OPERANDS, Value, "einsum: {count} operands are over the limit of {MAX_OPERANDS}");
        let ranks: Vec<usize> = operands.iter().map(|operand| operand.rank()).collect();
        let Subscripts { operands: names, result } = Subscripts::parse(subscripts, &ranks)?;
        let dtype =
            dtype.or(Term::result_type(operands)).ok_or_else(|| error!(Value, "einsum: there is no operand"))?;

        let mut extents = [1; LABELS];
        for (&label, &extent) in names.iter().zip(operands).flat_map(|(labels, term)| labels.iter().zip(term.shape())) {
            let (known, name) = (&mut extents[usize::from(label)], || spelling(label));
            ensure!(
                *known == 1 || [1, *known].contains(&extent),
                Shape,
                "einsum: {:?} is both {known} and {extent} long",
                name()
            );
            *known = if extent == 1 { *known } else { extent };
        }
        let label = |(term, labels): (&&Term, Labels)| Labelled::new(term.cast(dtype)?, labels, &extents).map(Some);
        let mut factors = operands.iter().zip(names).map(label).collect::<Result<Vec<_>>>()?;
        let needed =
            |factors: &[Option<Labelled>]| factors.iter().flatten().fold(set_of(&result), |set, it| set | it.set());
        let take = |factors: &mut [Option<Labelled>], number: usize| factors[number].take().expect("each is used once");
        for number in 0..count {
            factors[number] = Some(take(&mut factors, number).summed(needed(&factors))?);
        }
        let sets: Vec<Set> = factors.iter().flatten().map(Labelled::set).collect();
        for pair in path::choose(&sets, set_of(&result), &extents) {
            let [a, b] = pair.map(|number| take(&mut factors, number));
            factors.push(Some(a.times(&b, needed(&factors), &extents)?));
        }
        factors.pop().flatten().expect("the last product is left").arranged(&result)
    }
}
