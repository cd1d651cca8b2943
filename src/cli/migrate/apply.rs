//! Cordons the pool, and drains it through the executor's gate.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use tokio::time::sleep;

use crate::{
    aggregator::{Hub, keep_watching},
    cli::stop,
    cluster::{Cluster, WriteError},
    config::{Config, Mode},
    model::text::{count, printable},
    rebalance::{
        ClusterView, Plan,
        execute::{Answer, Command, Drain},
        migration::Migration,
        plan::drain::{self, FINISHING},
    },
};

const BETWEEN_ROUNDS: Duration = Duration::from_millis(500);
/// Rounds in which nothing is left that could still move or end, before that is believed.
const STUCK_ROUNDS: usize = 10;

pub(super) async fn run(
    migration: &Migration,
    view: &ClusterView,
    cluster: &Cluster,
    config: &Config,
    per_minute: usize,
) -> Result<()> {
    check(migration, view)?;
    let stop = stop::requested(None)?;
    let waves: Vec<_> = migration.waves.iter().map(|wave| wave.nodes.clone()).collect();
    // It reads marks, and wants no ledger.
    let config = &Config { mode: Mode::Observe, ..config.clone() };
    let hub = Hub::new(config, None);
    let work = drain(Drain::new(config, waves, per_minute), &migration.pool, &hub, cluster);
    tokio::select! {
        result = work => result?,
        never = keep_watching(&hub, config, cluster) => match never {},
        () = stop => bail!("interrupted. The pool stays cordoned; run the same command to go on"),
    }
    eprintln!("Pool {} is empty, and its nodes can be deleted.", printable(&migration.pool));
    Ok(())
}

/// Before anything is cordoned.
fn check(migration: &Migration, view: &ClusterView) -> Result<()> {
    let [_, target] = &migration.shapes[..] else { bail!("--apply takes one --to") };
    let misfits = target.misfits.iter().filter(|misfit| misfit.is_running).count();
    ensure!(
        misfits == 0,
        "{} would not fit on {}, so nothing was changed",
        count(misfits, "running pod"),
        target.name
    );
    let is_shape = target.name.contains('=');
    let mut after = view.clone();
    drain::trust_the_marks(&mut after);
    for node in &mut after.nodes {
        node.cordoned |= node.pool == migration.pool || !is_shape && node.pool != target.name;
    }
    let waves: Vec<_> = migration.waves.iter().map(|wave| wave.nodes.clone()).collect();
    let plan = drain::plan(&after, &waves);
    let has_nowhere =
        plan.moves.is_empty() && plan.refused.iter().any(|step| step.code == "no-room");
    ensure!(
        after.nodes.iter().any(|node| node.ready && !node.cordoned) && !has_nowhere,
        "there is no Ready node to move to, so nothing was changed"
    );
    Ok(())
}

/// Also nodes that join the pool meanwhile. Returns whether the view had all of them cordoned.
async fn cordon(
    pool: &str,
    view: &ClusterView,
    drain: &mut Drain,
    cluster: &Cluster,
) -> Result<bool> {
    let mut all = true;
    for node in view.nodes.iter().filter(|node| node.pool == pool) {
        drain.include(&node.name);
        if !node.cordoned {
            let cordoned = cluster.cordon(&node.name).await.map_err(anyhow::Error::from);
            cordoned.with_context(|| format!("cannot cordon {}", node.name))?;
            all = false;
        }
    }
    Ok(all)
}

async fn drain(mut drain: Drain, pool: &str, hub: &Hub, cluster: &Cluster) -> Result<()> {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} pods  {wide_msg}")?;
    let bar = ProgressBar::new(0).with_style(style);
    let say = |line: String| bar.suspend(|| eprintln!("{}", printable(&line)));
    let (mut stuck, mut told) = (0, String::new());
    loop {
        sleep(BETWEEN_ROUNDS).await;
        let Some(view) = hub.view() else { continue };
        if !cordon(pool, &view, &mut drain, cluster).await? {
            continue;
        }
        let (plan, eviction) = drain.round(hub.now(), view);
        if let Some(eviction) = eviction {
            let answer = match cluster.perform(&Command::Evict(eviction.clone()), || true).await {
                Ok(Answer::Denied(why)) if why.code == "forbidden" => bail!("{}", why.reason),
                Ok(answer) => answer,
                Err(WriteError::Conflict) => Answer::Outdated,
                Err(WriteError::Failed(error)) => {
                    say(format!("{}: {error:#}", eviction.pod.full_name()));
                    Answer::Unknown
                }
            };
            drain.answer(&eviction, &answer);
        }
        for deed in drain.take_deeds() {
            let (outcome, step) = (<&str>::from(deed.outcome), deed.step);
            say(format!("{outcome} {}: {}", step.pod.unwrap_or_default(), step.reason));
        }

        let left = (plan.steps.len() + plan.refused.len()) as u64;
        bar.set_length(bar.length().unwrap_or(0).max(left));
        bar.set_position(bar.length().unwrap_or(0) - left);
        let summary = summary(&plan);
        if bar.is_hidden() && summary != told && left > 0 {
            say(format!("left: {summary}"));
        }
        bar.set_message(summary.clone());
        told = summary;

        let is_waiting = drain.moves_in_flight() > 0
            || !plan.steps.iter().all(Drain::is_stuck)
            || plan.refused.iter().any(|it| it.code == FINISHING);
        stuck = if is_waiting { 0 } else { stuck + 1 };
        if !is_waiting && left == 0 {
            bar.finish_and_clear();
            return Ok(());
        } else if stuck >= STUCK_ROUNDS {
            bar.abandon();
            for pod in plan.steps.into_iter().filter_map(|step| step.pod) {
                say(format!(
                    "stays {pod}: It is its fleet's last Ready server. Scale the fleet up."
                ));
            }
            for step in plan.refused {
                say(format!(
                    "stays {} ({}): {}",
                    step.pod.unwrap_or_default(),
                    step.code,
                    step.reason
                ));
            }
            bail!(
                "{} cannot be moved. The pool stays cordoned; run the same command to go on",
                count(left as usize, "pod")
            );
        }
    }
}

/// The pods that are left, by what each waits for.
fn summary(plan: &Plan) -> String {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for step in plan.steps.iter().chain(&plan.refused) {
        let word = match step.waits.as_deref() {
            Some(
                "disruption-budget" | "several-budgets" | "ready-buffer" | "workload-pending"
                | "workload-unready" | "could-land-badly",
            ) => step.waits.as_deref(),
            Some(_) => Some("to move"),
            None => None,
        };
        *counts.entry(word.unwrap_or(&step.code)).or_default() += 1;
    }
    counts.iter().map(|(word, pods)| format!("{pods} {word}")).collect::<Vec<_>>().join(", ")
}
