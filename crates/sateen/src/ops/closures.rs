//! The host's side of calling a Rust closure on each element.

use sateen_engine::{Array, Term, Views, ensure};
use sateen_plan::shape;

use crate::{Device, Element, Result, Tensor};

/// The operands as arrays of one shape on the CPU.
pub fn gather<const N: usize>(name: &str, terms: [Term; N]) -> Result<[Array; N]> {
    let shape = terms
        .iter()
        .try_fold(terms[0].shape().into(), |shape: shape::Shape, term| shape::broadcast(name, &shape, term.shape()))?;
    let array = |term: &Term| {
        let device = term.device().unwrap_or_default();
        ensure!(device.is_cpu(), Device, "{name}: a closure runs on the CPU, but an operand lies on {device}");
        term.stored()?.broadcast_to(&shape)
    };
    Ok(terms.iter().map(array).collect::<Result<Vec<_>>>()?.try_into().expect("one array for each term"))
}

/// A tensor of the shape of `like` that holds `elements`.
pub fn collect<T: Element, U: Element>(like: &Tensor<T>, elements: impl Iterator<Item = U>) -> Result<Tensor<U>> {
    let mut result = Tensor::zeros(like.shape(), &Device::cpu())?;
    result.as_mut_slice()?.iter_mut().zip(elements).for_each(|(place, element)| *place = element);
    Ok(result)
}
