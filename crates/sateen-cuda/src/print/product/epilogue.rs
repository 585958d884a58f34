//! Prints what becomes of a tile's sums: they are stored, or go through the product's epilogue first.

use std::sync::Arc;

use sateen_math::{DType, Op, Pointwise};
use sateen_plan::kernel::{Access, Action, Axis, Body, Instruction, Store};
use sateen_plan::reducer::Reducer;
use sateen_plan::task::{Epilogue, Matmul};
use sateen_plan::{Kernel, Layout};
use smallvec::smallvec;

use super::Printer;
use crate::print::text::{Text, list, literal, put, stored_type_of, type_of};
use crate::print::{Place, alignment_of, floor_power};

/// The most groups of sums that a thread loads operands for at once.
const BATCH: usize = 4;
/// It takes fewer where they would have more loads than this, or more operations to compile.
const MAX_LOADS: usize = 16;
const MAX_OPERATIONS: usize = 2048;

/// The epilogue that only stores the result, as `dtype`, through the pointer after the operands'.
fn storing(matmul: &Matmul, dtype: DType) -> Epilogue {
    let (sum, access) = (dtype.compute(), Epilogue::PRODUCT);
    let load = Action::Load { pointer: Epilogue::PRODUCT, dtype: sum, access, shift: None };
    let instructions = vec![Instruction { action: load, dtype: sum, level: 0 }];
    let stores = vec![Store { value: 0, pointer: 2, dtype, access, level: 0 }];
    let dense = Access { offset: 0, strides: Layout::dense(&matmul.shape()).strides().into() };
    Epilogue { body: Arc::new(Body { instructions, stores }), accesses: vec![dense] }
}

fn of(matmul: &Matmul) -> Epilogue {
    matmul.epilogue.clone().unwrap_or_else(|| storing(matmul, matmul.result))
}

/// The kernel that sums the splits, which lie one after another at [`Epilogue::PRODUCT`], and then runs the epilogue.
pub fn after_splits(matmul: &Matmul, splits: usize) -> Kernel {
    let whole = Matmul { epilogue: Some(of(matmul)), ..matmul.clone() };
    let Kernel { body, mut axes, mut accesses, .. } = whole.epilogue_kernel().expect("it has an epilogue");
    axes.push(Axis { extent: splits, level: 1 });
    accesses.push(accesses[Epilogue::PRODUCT].clone());
    let (sum, access) = (matmul.dtype.compute(), accesses.len() - 1);
    accesses.iter_mut().for_each(|access| access.strides.push(0));
    accesses[access].strides[axes.len() - 1] = matmul.results() as isize;

    let load = Action::Load { pointer: Epilogue::PRODUCT, dtype: sum, access, shift: None };
    let mut instructions = vec![
        Instruction { action: load, dtype: sum, level: 1 },
        Instruction { action: Action::Reduce(Reducer::Fold(Op::Add), smallvec![0]), dtype: sum, level: 0 },
    ];
    let mut renamed = Vec::new();
    for mut instruction in body.instructions.iter().cloned() {
        instruction.action.operands_mut().iter_mut().for_each(|operand| *operand = renamed[*operand]);
        if let Action::Load { pointer: Epilogue::PRODUCT, dtype, .. } = instruction.action {
            if dtype == sum {
                renamed.push(1);
                continue;
            }
            instruction.action = Action::Apply(Pointwise::Cast(dtype), smallvec![1]);
        }
        renamed.push(instructions.len());
        instructions.push(instruction);
    }
    let stores = body.stores.iter().map(|store| Store { value: renamed[store.value], ..*store }).collect();
    Kernel::new(Arc::new(Body { instructions, stores }), axes, accesses)
}

impl Printer<'_> {
    /// Runs the product's epilogue on the tile, or stores it.
    pub(super) fn epilogue(&mut self, places: &[Place]) {
        self.finish(&of(self.matmul), places, "");
    }

    /// Stores the tile in its split's part of `partial`.
    pub(super) fn store_split(&mut self, partial: Place) {
        let split = format!(" + split * {}", self.size("results", self.matmul.results() as isize));
        let sum = self.matmul.dtype.compute();
        let alignment = alignment_of((self.matmul.results() * sum.size()) as isize);
        self.finish(&storing(self.matmul, sum), &[partial.aligned_to(alignment); 3], &split);
    }

    /// Calls `finish_tile`, whose two functions work on `group` columns from the tile's row `r` and column `c`.
    /// `further` is added to the position of each store.
    fn finish(&mut self, Epilogue { body, accesses }: &Epilogue, places: &[Place], further: &str) {
        let (sum, tile) = (self.matmul.dtype.compute(), self.tile);
        let group = (16 / sum.size()).min(tile.columns).min(1 << self.matmul.n.trailing_zeros());
        let (mut fields, mut fetch, mut each) = (String::new(), Text::default(), Text::default());
        let (mut loads, mut cost) = (0, 0);
        for (value, Instruction { action, dtype, .. }) in body.instructions.iter().enumerate() {
            let expression = match *action {
                Action::Scalar(number) => self.parameters.scalar(number, *dtype),
                Action::Constant(constant) => literal(constant),
                Action::Index(access) => {
                    let Access { offset, strides } = &accesses[access];
                    let (offset, step) = (self.size(&format!("offset{access}"), *offset), strides[strides.len() - 1]);
                    let step = self.size(&format!("step{access}"), step);
                    format!("{offset}{} + (column + c + j) * {step}", self.of_row(access, strides))
                }
                Action::Load { pointer: Epilogue::PRODUCT, dtype: result, .. } if result != sum => {
                    self.program.formulas.call(Pointwise::Cast(result), sum, &["sums.get(j)".into()])
                }
                Action::Load { pointer: Epilogue::PRODUCT, .. } => "sums.get(j)".into(),
                Action::Load { pointer, dtype, access, .. } => {
                    let name = format!("in{value}");
                    let (kind, address, length) =
                        self.run(&name, dtype, places[pointer], (access, &accesses[access]), group);
                    loads += 1;
                    fields += &format!("{kind} m{value}; ");
                    put!(fetch, "fetched.m{value}.load({address});");
                    format!("fetched.m{value}.get(j % {length})")
                }
                Action::Apply(function, ref operands) => {
                    let dtype = body.instructions[operands[operands.len() - 1]].dtype;
                    let operands: Vec<String> = operands.iter().map(|operand| format!("v{operand}")).collect();
                    cost += function.cost() as usize;
                    self.program.formulas.call(function, dtype, &operands)
                }
                Action::Reduce(..) | Action::Product(..) | Action::Part(..) => {
                    unreachable!("an epilogue reduces nothing")
                }
            };
            put!(each, "const {} v{value} = {expression};", type_of(*dtype));
        }

        let most = (MAX_LOADS / loads.max(1)).min(MAX_OPERATIONS / (group * cost).max(1)).min(BATCH);
        let batch = floor_power((tile.rows * tile.columns / group / tile.threads()).min(most));
        let shape = list([tile.threads(), tile.columns, tile.pitch(sum), group, batch].map(|size| size.to_string()));
        put!(self.text, "struct Fetched {{ {fields}}};");
        put!(self.text, "finish_tile<{shape}>(shared, rows, columns, [&](int r, int c) {{");
        self.text.line("Fetched fetched;");
        self.text.append(&fetch);
        self.text.line("return fetched;");
        put!(
            self.text,
            "}}, [&](int r, int c, const Sums<{}, {group}>& sums, const Fetched& fetched) {{",
            type_of(sum)
        );
        let mut stores = Text::default();
        for (number, &Store { value, pointer, dtype, access, .. }) in body.stores.iter().enumerate() {
            let (kind, address, _) =
                self.run(&format!("out{number}"), dtype, places[pointer], (access, &accesses[access]), group);
            put!(self.text, "{kind} w{number};");
            put!(each, "w{number}.put(j, v{value});");
            put!(stores, "w{number}.store({address}{further});");
        }
        put!(self.text, "EACH(j, {group}) {{");
        self.text.append(&each);
        self.text.line("}");
        self.text.append(&stores);
        self.text.line("});");
    }

    /// What the batch's indices and the row add to an access's position.
    fn of_row(&mut self, access: usize, strides: &[isize]) -> String {
        let [batch @ .., row, _] = strides else { unreachable!("a product has rows and columns") };
        let batch = self.in_batch(&format!("stride{access}"), batch);
        // The compiler can then load a bias once for several rows.
        if *row == 0 { batch } else { format!("{batch} + (row + r) * {}", self.size(&format!("pitch{access}"), *row)) }
    }

    /// The type, the address and the length of the run of elements that an access has for a group of columns.
    fn run(
        &mut self,
        name: &str,
        dtype: DType,
        place: Place,
        (access, Access { offset, strides }): (usize, &Access),
        group: usize,
    ) -> (String, String, usize) {
        let (place, shape, last) = (place.advanced(*offset, dtype), self.matmul.shape(), strides.len() - 1);
        let (length, column) = if strides[last] == 0 { (1, "") } else { (group, " + column + c") };
        let outer = (0..last).filter(|&axis| shape[axis] > 1).map(|axis| strides[axis] * dtype.size() as isize);
        let align = outer.map(alignment_of).fold(place.alignment.min(length * dtype.size()), usize::min);
        let address = self.parameters.pointer(name, dtype, place) + &self.of_row(access, strides) + column;
        (format!("Run<{}, {length}, {align}>", stored_type_of(dtype)), address, length)
    }
}
