//! `plan`, and the same on the page.

use std::collections::BTreeMap;

use crate::{
    config::Mode,
    present::document::{Block, Document, Link, Row},
    rebalance::{Plan, Step},
};

const MOST_ROWS: usize = 100;

/// `lesser_modes` has the pools that do less than the top level.
pub(crate) fn plan_screen(plan: &Plan, lesser_modes: &BTreeMap<String, Mode>) -> Document {
    let mut blocks = steps_by_pool(&plan.steps, &plan.refused, lesser_modes);
    if blocks.is_empty() && plan.blockers.is_empty() {
        blocks.push(Block::Paragraph("Nothing to do: no node is marked as breached.".to_owned()));
    }
    blocks.push(blockers(&plan.blockers));
    Document::of(blocks)
}

/// What concerns a zone or the whole cluster comes first.
pub(crate) fn steps_by_pool(
    steps: &[Step],
    refused: &[Step],
    lesser_modes: &BTreeMap<String, Mode>,
) -> Vec<Block> {
    let mut pools: BTreeMap<Option<&str>, [Vec<Row>; 2]> = BTreeMap::new();
    for step in steps {
        pools.entry(step.pool.as_deref()).or_default()[0].push(row(step));
    }
    for step in refused {
        let mut row = row(step);
        row.cells.retain(|cell| cell.column != "To");
        row.cells[0].column = "Refused";
        pools.entry(step.pool.as_deref()).or_default()[1].push(row);
    }
    let section = |(pool, [steps, refused]): (Option<&str>, [Vec<Row>; 2])| {
        let caveat = match pool.and_then(|pool| lesser_modes.get(pool)) {
            Some(Mode::Observe) => " (mode observe: this is only shown)",
            Some(Mode::Taint) => " (mode taint: its moves are only shown)",
            Some(Mode::Rebalance) | None => "",
        };
        Block::Section {
            title: pool.map_or("Cluster".to_owned(), |pool| format!("Pool {pool}{caveat}")),
            note: String::new(),
            blocks: vec![Block::table(MOST_ROWS, steps), Block::table(MOST_ROWS, refused)],
        }
    };
    pools.into_iter().map(section).collect()
}

fn row(step: &Step) -> Row {
    let [node, pod, to] =
        [&step.node, &step.pod, &step.to].map(|it| it.clone().unwrap_or_default());
    let key = format!("{} {} {node} {pod}", step.action, step.code);
    let (action, code, reason) = (step.action.to_string(), step.code.to_string(), step.sentence());
    let cells = [
        ("Action", action),
        ("Node", node),
        ("Pod", pod),
        ("To", to),
        ("Code", code),
        ("Reason", reason),
    ];
    Row::new(key, cells).linking("Node", Link::Node).linking("To", Link::Node)
}

pub(super) fn blockers<'a>(blockers: impl IntoIterator<Item = &'a Step>) -> Block {
    let row = |Step { pool, node, code, reason, .. }: &Step| {
        let (key, node) = (format!("{pool:?} {node:?} {code}"), node.clone().unwrap_or_default());
        let cells = [("Node", node), ("Code", code.to_string()), ("What to do", reason.clone())];
        Row::new(key, cells).linking("Node", Link::Node)
    };
    Block::section("Blocked", "", Block::table(MOST_ROWS, blockers.into_iter().map(row)))
}
