//! Matrix products: an `fma` chain for each element, and then the work that is fused into it.

use sateen_math::reduce::PRODUCT_BLOCK;
use sateen_math::{DType, Op, Pointwise, Scalar};
use sateen_plan::Layout;
use sateen_plan::kernel::Action;
use sateen_plan::reducer::Reducer;
use sateen_plan::task::{Epilogue, Factor, Matmul};

use crate::kernel::Frame;
use crate::syntax::Type;
use crate::tree::Tree;
use crate::writer::{Value, Writer, position};

pub fn write(writer: &mut Writer<'_>, product: &Matmul, scalars: &[Value]) {
    let Matmul { dtype, n, k, left, right, .. } = product;
    let chained = writer.syntax.chained_columns(product).filter(|_| *dtype == DType::F32 && *k <= PRODUCT_BLOCK);
    let (group_size, wide) = chained.map_or((0, 0), |columns| (columns, n - n % columns));
    writer.within(&[&product.batch[..], &[product.m]].concat(), |writer, outer| {
        let (batch, row) = (&outer[..outer.len() - 1], &outer[outer.len() - 1]);
        let finish = |writer: &mut Writer<'_>, column: &str, sum: Value| {
            finish(writer, product, [outer, &[column.into()]].concat(), sum, scalars)
        };
        if wide > 0 {
            let sums = writer.name("sums");
            writer.text.line(writer.syntax.array(&sums, DType::F32, group_size));
            writer.within(&[wide / group_size], |writer, group| {
                let (first, sums) = (format!("({group_size} * {})", group[0]), writer.syntax.start_of(&sums));
                let [a, b] =
                    [(0, at(left, batch, [row, "0"])), (1, at(right, batch, ["0", &first]))].map(|(side, start)| {
                        let address = format!("@at({}, 4 * ({start}))", writer.pointer(side, DType::F32));
                        writer.syntax.cast(&address, Type::Pointer(DType::F32))
                    });
                writer.text.line(writer.syntax.chains(
                    *k,
                    group_size,
                    &format!("{sums}, {a}, {}, {b}, {}", left.column, right.row),
                ));
                writer.within(&[group_size], |writer, column| {
                    let sum =
                        writer.variable(&Value::real(DType::F32, writer.syntax.element(&sums, &column[0])), false);
                    finish(writer, &format!("({first} + {})", column[0]), sum);
                });
            });
        }
        if wide < *n {
            writer.within(&[n - wide], |writer, column| {
                let column = if wide > 0 { format!("({wide} + {})", column[0]) } else { column[0].clone() };
                let sum = element(writer, product, batch, row, &column);
                finish(writer, &column, sum);
            });
        }
    });
}

/// The position of a factor's element.
fn at(factor: &Factor, batch: &[String], [row, column]: [&str; 2]) -> String {
    let batch = batch.iter().map(String::as_str).zip(factor.batch.iter().copied());
    position(
        factor.offset,
        batch.chain([(row, factor.row), (column, factor.column)]).filter(|&(index, _)| index != "0"),
    )
}

/// One element of the result, before it is rounded.
fn element(writer: &mut Writer<'_>, product: &Matmul, batch: &[String], row: &str, column: &str) -> Value {
    let (dtype, k) = (product.dtype, product.k);
    // The chain through `count` terms, which come after those that `before` adds up.
    let chain = |writer: &mut Writer<'_>, before: &str, count: usize| {
        let sum = writer.variable(&Value::constant(writer.syntax, Scalar::new(false).cast(dtype.compute())), true);
        writer.within(&[count], |writer, term| {
            let term = if before.is_empty() { term[0].clone() } else { format!("({before} + {})", term[0]) };
            let [a, b] = [(0, &product.left, [row, &term]), (1, &product.right, [&term, column])].map(
                |(side, factor, index)| {
                    let value = writer.load(side, dtype, &at(factor, batch, index));
                    if factor.conjugate { writer.apply(Pointwise::Op(Op::Conj), &[&value]) } else { value }
                },
            );
            let next = writer.apply(Pointwise::Op(Op::Fma), &[&a, &b, &sum]);
            writer.assign(&sum, &next);
        });
        sum
    };
    if k <= PRODUCT_BLOCK {
        return chain(writer, "", k);
    }
    let program = Reducer::Fold(Op::Add).program(dtype.compute());
    let tree = Tree::new(writer, &program, k.div_ceil(PRODUCT_BLOCK));
    writer.within(&[k / PRODUCT_BLOCK], |writer, block| {
        let sum = chain(writer, &format!("{PRODUCT_BLOCK} * {}", block[0]), PRODUCT_BLOCK);
        tree.push(writer, &[sum]);
    });
    if let rest @ 1.. = k % PRODUCT_BLOCK {
        let sum = chain(writer, &(k - rest).to_string(), rest);
        tree.push(writer, &[sum]);
    }
    tree.total(writer).remove(0)
}

/// Stores the element at `indices`, or runs the epilogue on it.
fn finish(writer: &mut Writer<'_>, product: &Matmul, indices: Vec<String>, sum: Value, scalars: &[Value]) {
    let Some(Epilogue { body, accesses }) = &product.epilogue else {
        let dense = Layout::dense(&product.shape());
        let position = position(0, indices.iter().map(String::as_str).zip(dense.strides().iter().copied()));
        return writer.store(2, product.result, &position, &sum);
    };
    let (sum, mut frame) = (writer.rounded(sum, product.result), Frame::new(body, accesses, indices, scalars));
    for (known, instruction) in frame.known.iter_mut().zip(&body.instructions) {
        *known =
            matches!(instruction.action, Action::Load { pointer: Epilogue::PRODUCT, .. }).then(|| vec![sum.clone()]);
    }
    frame.store_all(writer);
}
