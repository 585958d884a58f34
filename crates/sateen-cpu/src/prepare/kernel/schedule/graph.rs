//! What scheduling needs to know of a kernel's nodes: how each is read, and how long its buffer must last.

use crate::loops::BLOCK;
use crate::prepare::config::Config;
use crate::prepare::kernel::node::{Id, Kind, Node, StoredNode};
use crate::prepare::kernel::pattern::{Form, Pattern};
use crate::prepare::kernel::step::Reading;
use crate::prepare::kernel::tiling::Tiling;

pub struct Graph<'a> {
    pub tiling: &'a Tiling,
    pub config: Config,
    pub nodes: &'a [Node],
    /// The bytes that the whole kernel loads and stores.
    pub bytes: usize,
    /// How each load is read.
    pub readings: Vec<Reading>,
}

impl<'a> Graph<'a> {
    /// `needed` lists the nodes that the `stores` need.
    pub fn new(tiling: &'a Tiling, config: Config, nodes: &'a [Node], stores: &[StoredNode], needed: &[Id]) -> Self {
        let loads = nodes.iter().filter_map(|node| match &node.kind {
            Kind::Load(_, pattern) => Some((pattern, node.size)),
            _ => None,
        });
        let patterns = loads.chain(stores.iter().map(|store| (&store.pattern, nodes[store.node].size)));
        let bytes =
            patterns.map(|(pattern, size)| pattern.elements.saturating_mul(size)).fold(0, usize::saturating_add);

        // Only elementwise loops can read anything but whole blocks.
        let mut readings: Vec<Reading> = nodes.iter().map(|node| best_reading(tiling, node)).collect();
        let others = needed.iter().map(|&id| &nodes[id]).filter(|node| !matches!(node.kind, Kind::Map(_)));
        for &id in others.flat_map(|node| &node.operands).chain(stores.iter().map(|store| &store.node)) {
            readings[id] = Reading::Whole;
        }
        // But a staggered reduction takes rows at any distance, so a load that nothing else uses is not copied for it.
        for &id in needed.iter().filter(|_| tiling.staggered) {
            let mut users = needed.iter().map(|&user| &nodes[user]).filter(|user| user.operands.contains(&id));
            if let Kind::Load(_, Pattern { rows: Some((width, _)), .. }) = nodes[id].kind
                && users.all(|user| matches!(user.kind, Kind::Reduce(..)))
            {
                readings[id] = Reading::Rows(width);
            }
        }
        Graph { tiling, config, nodes, bytes, readings }
    }

    /// How a node's loop reads its operands.
    pub fn reading(&self, id: Id) -> Reading {
        self.nodes[id].operands.iter().map(|&operand| self.readings[operand]).max().unwrap_or(Reading::Whole)
    }

    /// Whether a node's buffer must outlast the steps that use it, because the next tile or chunk may use it again.
    pub fn is_kept(&self, id: Id) -> bool {
        let node = &self.nodes[id];
        match &node.kind {
            Kind::Load(_, pattern) => pattern.next == Some(0),
            Kind::Broadcast(from) => *from == 0 && self.tiling.chunks() > 1,
            Kind::Reduce(..) | Kind::Part(_) => true,
            _ => false,
        }
    }

    /// Whether a node's loop goes through its lanes once and in order. It can then write over an operand, and stream.
    pub fn is_blockwise(&self, id: Id) -> bool {
        match &self.nodes[id].kind {
            Kind::Map(_) => self.reading(id) <= Reading::Split,
            Kind::Runs(_) => !self.tiling.across,
            _ => false,
        }
    }
}

/// How to read a node if only elementwise loops use it.
fn best_reading(tiling: &Tiling, node: &Node) -> Reading {
    let Kind::Load(_, pattern) = &node.kind else { return Reading::Whole };
    match pattern.form {
        _ if pattern.seams.is_some() => Reading::Whole,
        _ if pattern.next == Some(0) || tiling.lanes(node.level) < 8 * BLOCK => Reading::Whole,
        Form::Dense => Reading::Split,
        _ => pattern.long_rows(tiling).map_or(Reading::Whole, Reading::Rows),
    }
}
