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
        row.cells.remove(3);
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
            blocks: vec![
                Block::table(&["Action", "Node", "Pod", "To", "Code", "Reason"], MOST_ROWS, steps),
                Block::table(&["Refused", "Node", "Pod", "Code", "Reason"], MOST_ROWS, refused),
            ],
        }
    };
    pools.into_iter().map(section).collect()
}

fn row(step: &Step) -> Row {
    let [node, pod, to] =
        [&step.node, &step.pod, &step.to].map(|it| it.clone().unwrap_or_default());
    let key = format!("{} {} {node} {pod}", step.action, step.code);
    let cells = [step.action.to_string(), node, pod, to, step.code.to_string(), step.sentence()];
    Row::new(key, cells).linking(1, Link::Node).linking(3, Link::Node)
}

pub(super) fn blockers<'a>(blockers: impl IntoIterator<Item = &'a Step>) -> Block {
    let row = |Step { pool, node, code, reason, .. }: &Step| {
        let cells = [node.clone().unwrap_or_default(), code.to_string(), reason.clone()];
        Row::new(format!("{pool:?} {node:?} {code}"), cells).linking(0, Link::Node)
    };
    Block::section(
        "Blocked",
        "",
        Block::table(&["Node", "Code", "What to do"], MOST_ROWS, blockers.into_iter().map(row)),
    )
}
