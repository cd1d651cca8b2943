//! History goes through the detector and the verdict node by node, and then through the quarantine
//! rules cluster by cluster.

mod alerts;
mod chronicle;
mod follower;
mod limits;
mod outcome;
mod plots;
mod pools;
mod screen;
mod sweep;

use std::{collections::BTreeMap, sync::mpsc, thread};

pub(crate) use alerts::RULES;
use anyhow::{Result, anyhow, bail, ensure};
use follower::Follower;
pub(crate) use outcome::{EpisodeOutcome, NodeOutcome, Outcome, PoolOutcome, Tally};
pub(crate) use plots::POINTS;
pub(crate) use pools::KnownNodes;

use crate::{
    config::Config,
    prometheus::{Prometheus, Search},
};

/// A node that has been away for this long has to learn its baselines again.
const DAY: i64 = 86_400;

/// `progress` is told the share that is done.
pub(crate) fn run(
    from: Prometheus,
    search: &Search,
    known: &KnownNodes,
    config: &Config,
    keeps_plots: bool,
    mut progress: impl FnMut(f64),
) -> Result<Outcome> {
    let mut followers: BTreeMap<_, Follower> = BTreeMap::new();
    // The next page is fetched while this one is judged.
    let (sender, pages) = mpsc::sync_channel(0);
    let warnings = thread::scope(|scope| {
        let reader = scope.spawn(move || {
            search.read(&from, |page| sender.send(page).is_ok()).map(|()| from.warnings())
        });
        let mut swept = search.grid.start;
        for page in pages {
            if page.start >= swept + DAY {
                swept = page.start;
                followers.values_mut().for_each(|it| it.forget_if_gone_since(page.start - DAY));
            }
            for stretch in page.stretches {
                let name = (stretch.identity.cluster.clone(), stretch.identity.name.clone());
                let follower = followers
                    .entry(name)
                    .or_insert_with(|| Follower::new(config, search.grid, keeps_plots));
                follower.follow(stretch, known);
            }
            progress(page.progress);
        }
        reader.join().map_err(|_| anyhow!("reading from Prometheus failed"))?
    })?;
    if followers.is_empty() && !warnings.is_empty() {
        bail!("Prometheus gave no data, and warns: {}", Vec::from_iter(warnings).join("; "));
    }
    ensure!(
        !followers.is_empty(),
        "Prometheus has no node_cpu_seconds_total{{{}}} in that time: check --since, --until and --selector",
        search.selector
    );

    let mut nodes: Vec<_> = followers.into_values().map(Follower::finish).collect();
    ensure!(
        nodes.iter().any(|(node, _)| node.tally.observed_seconds > 0),
        "no node has two readings in that time, so nothing can be judged"
    );
    let mut pools = Vec::new();
    for cluster in nodes.chunk_by_mut(|a, b| a.0.cluster == b.0.cluster) {
        pools.extend(sweep::quarantine(cluster, search.grid, config));
    }
    let mut nodes: Vec<_> = nodes.into_iter().map(|(node, _)| node).collect();
    nodes.sort_by_key(|node| std::cmp::Reverse((node.tally.breached_seconds, node.tally.alerts())));
    let (from, until, step_seconds) = (search.grid.start, search.grid.end, search.grid.step);
    let cannot_judge = limits::of(&nodes, step_seconds);
    Ok(Outcome {
        from,
        until,
        step_seconds,
        pools,
        nodes,
        cannot_judge,
        complete: warnings.is_empty(),
        warnings,
    })
}
