//! `drain`, which can also be tried out or waited for.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{
    annotate,
    args::{Format, Globals},
    order::{OrderTarget, WithOrder},
    output::{json, print},
};
use crate::{
    config::{Mode, parse_duration},
    model::{
        Code, NodeRequest, OrderKind, Platform, SchedulerStatus,
        text::{printable, some_of},
    },
    present::{Explanation, PastAction, is_a_move},
    rebalance::{Outcome, Step},
    rpc::client::Queries,
};

const PLANNED_AFRESH: &str =
    "If partywall status shows a workload as stopped after a failed move, its pods stay too.";
const LOOK_EVERY: Duration = Duration::from_secs(2);
/// In a row. That outlasts a rollout of the aggregator.
const MOST_FAILED_LOOKS: usize = 60;

#[derive(Debug, clap::Args)]
#[group(skip)]
pub(super) struct Args {
    #[command(flatten)]
    given: WithOrder<annotate::Args>,
    /// Only say what would follow
    #[arg(long, conflicts_with = "wait")]
    dry_run: bool,
    /// Return once the pods have left and their replacements are Ready; fail if one has to stay
    #[arg(long)]
    wait: bool,
    /// Stop waiting after this long; the drain goes on [default: never]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, requires = "wait")]
    timeout: Option<Duration>,
}

pub(super) async fn run(
    Args { mut given, dry_run, wait, timeout }: Args,
    globals: &Globals,
) -> Result<()> {
    let target = given.args.find_target(globals).await?;
    if dry_run {
        return preview(&given.args, &target, globals).await;
    }
    let request = NodeRequest::Order(given.order(OrderKind::Drain, &target).await);
    annotate::execute(request, &given.args, &target, globals).await?;
    let deadline = timeout.map(|timeout| Instant::now() + timeout);
    for node in given.args.nodes.iter().filter(|_| wait) {
        let waiting = await_empty(node, deadline, &given.args, &target, globals);
        waiting
            .await
            .with_context(|| format!("node/{node} is not drained, and its order stays"))?;
        if given.args.output.output == Format::Text {
            print(&format!("node/{node} drained\n"))?;
        }
    }
    Ok(())
}

async fn preview(args: &annotate::Args, target: &OrderTarget, globals: &Globals) -> Result<()> {
    let ask = async |queries: &mut Queries| queries.preview_a_drain(&args.nodes).await;
    let all = target.ask(&args.aggregator, globals, ask).await?.map_err(|why| anyhow!(why))?;
    let all: BTreeMap<_, _> = args.nodes.iter().zip(all).collect();
    match args.output.output {
        Format::Json => {
            print(&json(&json!({ "draining": args.nodes, "consequences": all, "dryRun": true }))?)
        }
        Format::Text => all.iter().try_for_each(|(node, it)| {
            annotate::show(node, "draining (dry run)", &[PLANNED_AFRESH.to_owned()], Some(it))
        }),
    }
}

async fn await_empty(
    node: &str,
    deadline: Option<Instant>,
    args: &annotate::Args,
    target: &OrderTarget,
    globals: &Globals,
) -> Result<()> {
    let (mut shown, mut failures) = (String::new(), 0);
    let mut has_seen_the_order = false;
    loop {
        let ask = async |queries: &mut Queries| queries.explain(node).await;
        match target.ask(&args.aggregator, globals, ask).await {
            // With the Node, its pods have gone.
            Ok(None) => return Ok(()),
            Ok(Some(explanation))
                if explanation.plan.steps.iter().any(|it| it.code == Code::ByHand) =>
            {
                (has_seen_the_order, failures) = (true, 0);
                let Some(awaited) = awaited(&explanation)? else { return Ok(()) };
                if awaited != shown {
                    eprintln!("node/{node}: waiting for {}", printable(&awaited));
                    shown = awaited;
                }
            }
            Ok(Some(_)) if has_seen_the_order => bail!("the order has been ended or paused"),
            answer => {
                failures += 1;
                if failures >= MOST_FAILED_LOOKS {
                    return Err(answer
                        .err()
                        .unwrap_or(anyhow!("the aggregator does not show the order")));
                }
            }
        }
        ensure!(
            deadline.is_none_or(|it| Instant::now() < it),
            "the time is up, waiting for {shown}"
        );
        sleep(LOOK_EVERY).await;
    }
}

/// `None` once it is drained. The error is why no wait would help.
fn awaited(
    Explanation { node, plan, mode, mode_rule, moving, done, .. }: &Explanation,
) -> Result<Option<String>> {
    ensure!(*mode == Mode::Rebalance, "{mode_rule} is {mode}, in which nothing is moved");
    match (node.platform, node.in_nomad) {
        (Platform::Kubernetes, _) => {}
        (Platform::Nomad, Some(SchedulerStatus::Drained)) => return Ok(None),
        (
            Platform::Nomad,
            Some(status @ (SchedulerStatus::Stranded | SchedulerStatus::Overruled)),
        ) => {
            bail!("in Nomad it is {status}");
        }
        (Platform::Nomad, _) => return Ok(Some("Nomad".to_owned())),
        (Platform::Standalone, _) => bail!("with no scheduler to call, partywall moves nothing"),
    }
    let in_words =
        |step: &Step| format!("{} ({})", step.pod.as_deref().unwrap_or_default(), step.obstacle());
    let staying = || plan.refused.iter().filter(|step| is_a_move(step));
    let may_pass = |step: &&Step| {
        use Code::{GameServerInUse, GameServerNotReady, Job, LastReadyPod, NoRoom};
        matches!(step.code, Job | GameServerInUse | GameServerNotReady | NoRoom | LastReadyPod)
    };
    let leaving =
        plan.steps.iter().filter(|step| is_a_move(step)).chain(staying().filter(may_pass));
    let leaving: Vec<_> = leaving.map(in_words).collect();
    if !leaving.is_empty() {
        return Ok(Some(some_of(&leaving)));
    }
    if !moving.is_empty() {
        return Ok(Some(format!("the replacement of {}", some_of(moving))));
    }
    let since = node.order.as_ref().and_then(|order| order.since);
    let has_failed =
        |it: &&PastAction| Some(it.t) >= since && it.record.outcome == Outcome::Stopped;
    if let Some(failure) = done.iter().find(has_failed) {
        bail!("{}", failure.record.step.reason);
    }
    match staying().next() {
        Some(step) => bail!("{} has to stay: {}", in_words(step), step.reason),
        None => Ok(None),
    }
}
