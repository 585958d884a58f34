//! Strings cheap operations together into the links of one chain.

use sateen_math::{DType, Op, Pointwise};
use sateen_plan::kernel::Value;

use crate::loops::chain::{Link, MAX_OPERANDS};

/// The most links of a chain.
const MAX_LINKS: usize = 32;

#[derive(Clone)]
pub struct Links {
    pub links: Vec<Link>,
    /// The value that it starts as, and then those that its links take.
    pub operands: Vec<Value>,
    /// The sum of its functions' costs.
    pub cost: u32,
}

impl Links {
    /// The chain that leaves `x` as it is.
    fn of(x: Value) -> Links {
        Links { links: Vec::new(), operands: vec![x], cost: 0 }
    }

    /// The longest chain that ends in `function`, if that is cheap. `made_by` gives the chain of an operand that
    /// nothing else uses, which this one may continue.
    pub fn ending_in<'a>(
        function: Pointwise,
        operands: &[Value],
        made_by: impl Fn(Value) -> Option<&'a Links>,
    ) -> Option<Links> {
        let open = |x| {
            made_by(x).filter(|chain| chain.operands.len() + 2 <= MAX_OPERANDS && chain.links.len() + 2 <= MAX_LINKS)
        };
        let after = |x: Value, links: &[Link], operands: &[Value], cost: u32| {
            let mut chain = open(x).cloned().unwrap_or_else(|| Links::of(x));
            chain.links.extend(links);
            chain.operands.extend(operands);
            chain.cost += cost + function.cost();
            chain
        };
        let unary = |link| after(operands[0], &[link], &[], 0);
        let binary = |link, swapped| match *operands {
            [a, b] if open(b).is_some() && (open(a).is_none() || b > a) => after(b, &[swapped], &[a], 0),
            _ => after(operands[0], &[link], &operands[1..], 0),
        };
        let with_product = |x, link, product| {
            let Links { links, operands, cost } = open(product)?;
            let factors = [operands[0], operands[operands.len() - 1]];
            matches!(links[..], [Link::Multiply | Link::Square]).then(|| after(x, &[link], &factors, *cost))
        };
        let op = match function {
            Pointwise::Op(op) => op,
            Pointwise::Cast(DType::F16) => return Some(unary(Link::RoundToHalf)),
            Pointwise::StrongProduct if operands[0] != operands[1] => {
                return Some(binary(Link::StrongProduct, Link::StrongProduct));
            }
            Pointwise::Above if operands[0] != operands[1] => return Some(binary(Link::Above, Link::Below)),
            _ => return None,
        };
        Some(match (op, operands) {
            (Op::Multiply, &[a, b]) if a == b => unary(Link::Square),
            (Op::Fma, &[a, b, c]) if a != c && b != c => after(c, &[Link::FmaInto], &[a, b], 0),
            // A running value cannot also be read as an operand.
            (_, [a, others @ ..]) if others.contains(a) => return None,
            (Op::Add, &[a, b]) => (with_product(a, Link::AddProduct, b)
                .or_else(|| with_product(b, Link::AddProduct, a)))
            .unwrap_or_else(|| binary(Link::Add, Link::Add)),
            (Op::Subtract, &[a, b]) => {
                with_product(a, Link::SubtractProduct, b).unwrap_or_else(|| binary(Link::Subtract, Link::SubtractFrom))
            }
            (Op::Multiply, _) => binary(Link::Multiply, Link::Multiply),
            (Op::Divide, _) => binary(Link::Divide, Link::DivideInto),
            (Op::Minimum, _) => binary(Link::Minimum, Link::Minimum),
            (Op::Maximum, _) => binary(Link::Maximum, Link::Maximum),
            (Op::Clip, &[x, low, high]) => after(x, &[Link::Maximum, Link::Minimum], &[low, high], 0),
            (Op::Square, _) => unary(Link::Square),
            (Op::Sqrt, _) => unary(Link::Sqrt),
            (Op::Negative, _) => unary(Link::Negative),
            (Op::Abs, _) => unary(Link::Abs),
            _ => return None,
        })
    }
}
