//! The commands that ask something of nodes. On Kubernetes they annotate them.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{
    args::{Format, Globals, OutputArg},
    ask::AggregatorArg,
    order::{OrderTarget, warn_unless_stored},
    output::{json, print, warn},
};
use crate::{
    cli::order::WithOrder,
    cluster::{Annotation, removal_of},
    model::{
        Code, NodeRequest, Order, OrderKind,
        marks::{PAUSE_ANNOTATION, REBASELINE_ANNOTATION, RETRY_ANNOTATION},
        name,
        text::printable,
    },
    present::{Consequences, Explanation},
    rpc::{client::Queries, v1, wire::Twin},
};

/// For the aggregator to see the change, and plan with it.
const PATIENCE: Duration = Duration::from_secs(6);

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The Nodes' names
    #[arg(required_unless_present = "selector", value_name = "NODE", value_parser = name::of_node)]
    pub nodes: Vec<String>,
    /// Instead, the Nodes with these labels, as kubectl takes them
    #[arg(short = 'l', long, value_name = "SELECTOR", conflicts_with = "nodes")]
    selector: Option<String>,
    #[command(flatten)]
    pub aggregator: AggregatorArg,
    #[command(flatten)]
    pub output: OutputArg,
}

impl Args {
    /// Fills in the nodes that the selector stands for.
    pub(super) async fn find_target(&mut self, globals: &Globals) -> Result<OrderTarget> {
        let target = OrderTarget::find(&self.aggregator, globals).await?;
        match (&self.selector, &target) {
            (None, _) => {}
            (Some(selector), _) if selector.trim().is_empty() => {
                bail!("an empty selector would be every node")
            }
            (Some(selector), OrderTarget::Cluster(cluster)) => {
                self.nodes = cluster.nodes_with(selector).await.context("cannot list Nodes")?;
                ensure!(!self.nodes.is_empty(), "no Node has the labels {selector}");
            }
            (Some(_), OrderTarget::Aggregator) => {
                bail!("hosts have no labels without Kubernetes; name them")
            }
        }
        Ok(target)
    }
}

impl NodeRequest {
    fn annotations(&self) -> Vec<Annotation> {
        let now = || Some(jiff::Timestamp::now().to_string());
        let mut annotations: Vec<_> = self.ends().iter().copied().flat_map(removal_of).collect();
        match self {
            Self::Order(order) => {
                annotations.extend(order.action.annotation().map(|key| (key, Some(order.text()))));
                if order.action == OrderKind::Pause {
                    annotations.push((PAUSE_ANNOTATION, Some("true".to_owned())));
                }
            }
            Self::Retry => annotations.push((RETRY_ANNOTATION, now())),
            Self::Rebaseline => annotations.push((REBASELINE_ANNOTATION, now())),
            Self::Resume | Self::Release => {}
        }
        annotations
    }

    fn past_tense(&self) -> &'static str {
        match self {
            Self::Order(Order { action: OrderKind::Pause, .. }) => "paused",
            Self::Order(Order { action: OrderKind::Drain, .. }) => "draining",
            Self::Order(_) => "quarantined",
            Self::Resume => "resumed",
            Self::Release => "released",
            Self::Retry => "retried",
            Self::Rebaseline => "rebaselined",
        }
    }

    fn shows_in(&self, Explanation { node, plan, .. }: &Explanation) -> bool {
        let steps = &plan.steps;
        match self {
            Self::Order(order) if order.action.closes_the_node() => steps
                .iter()
                .any(|step| step.code == Code::ByHand && step.reason == order.to_string()),
            Self::Order(order) => node.order.as_ref() == Some(order),
            Self::Resume => !node.paused,
            Self::Release | Self::Retry | Self::Rebaseline => {
                node.order.is_none() && steps.iter().all(|step| step.code != Code::ByHand)
            }
        }
    }

    /// For those that have the same effect on any node.
    fn fixed_consequence(&self) -> Option<&'static str> {
        match self {
            Self::Retry => {
                Some("Its stops are lifted, and moves that were stopped are tried again.")
            }
            Self::Rebaseline => Some("Its agent forgets what was usual, and learns from now on."),
            Self::Order(_) | Self::Resume | Self::Release => None,
        }
    }
}

pub(super) async fn order(
    kind: OrderKind,
    mut given: WithOrder<Args>,
    globals: &Globals,
) -> Result<()> {
    let target = given.args.find_target(globals).await?;
    let order = given.order(kind, &target).await;
    execute(NodeRequest::Order(order), &given.args, &target, globals).await
}

pub(super) async fn run(request: NodeRequest, mut args: Args, globals: &Globals) -> Result<()> {
    let target = args.find_target(globals).await?;
    execute(request, &args, &target, globals).await
}

/// Returns the request as it was recorded.
async fn write(
    request: &NodeRequest,
    node: &str,
    args: &Args,
    target: &OrderTarget,
    globals: &Globals,
) -> Result<NodeRequest> {
    if let OrderTarget::Cluster(cluster) = target {
        return cluster.annotate(node, &request.annotations()).await.map(|()| request.clone());
    }
    let change = async |queries: &mut Queries| queries.change_node(node, request).await;
    let answer = args.aggregator.ask(globals, change).await?.map_err(|why| anyhow!(why))?;
    warn_unless_stored(answer.not_stored);
    Ok(answer.order.and_then(v1::Order::read).map_or(request.clone(), NodeRequest::Order))
}

pub(super) async fn execute(
    mut request: NodeRequest,
    args: &Args,
    target: &OrderTarget,
    globals: &Globals,
) -> Result<()> {
    let done = request.past_tense();
    // A name that is wrong does not keep the others from being written.
    let (mut written, mut failures) = (Vec::new(), Vec::new());
    for node in &args.nodes {
        match write(&request, node, args, target, globals).await {
            Ok(recorded) => {
                request = recorded;
                written.push(node);
            }
            Err(error) => failures.push(format!("node/{node} is not {done}: {error:#}")),
        }
    }
    let request = &request;
    let all = if written.is_empty() || request.fixed_consequence().is_some() {
        Ok(BTreeMap::new())
    } else {
        let ask = async |queries: &mut Queries| consequences(request, &written, queries).await;
        target.ask(&args.aggregator, globals, ask).await
    };
    match args.output.output {
        Format::Json => {
            print(&json(&json!({ done: written, "consequences": all.as_ref().ok() }))?)?;
        }
        Format::Text => {
            written.iter().try_for_each(|node| tell(request, node, all.as_ref().ok()))?;
        }
    }
    if let Err(error) = all {
        warn(&format!("it is written, but what follows from it is not known: {error:#}"));
    }
    if !failures.is_empty() {
        bail!(failures.join("; "));
    }
    Ok(())
}

async fn consequences(
    request: &NodeRequest,
    nodes: &[&String],
    queries: &mut Queries,
) -> Result<BTreeMap<String, Consequences>> {
    let (started, mut explanations) = (Instant::now(), Vec::new());
    for node in nodes {
        let explanation = loop {
            match queries.explain(node).await?.filter(|it| request.shows_in(it)) {
                None if started.elapsed() < PATIENCE => sleep(Duration::from_millis(200)).await,
                found => break found,
            }
        };
        explanations.push(explanation.context("it does not show the change; is it up to date?")?);
    }
    let pools = queries.pools().await?;
    Ok(explanations.iter().map(|it| (it.node.name.clone(), Consequences::of(it, &pools))).collect())
}

fn tell(
    request: &NodeRequest,
    node: &str,
    all: Option<&BTreeMap<String, Consequences>>,
) -> Result<()> {
    let mut lines = Vec::from_iter(request.fixed_consequence().map(str::to_owned));
    if let NodeRequest::Order(order) = request {
        lines.push(order.to_string());
    }
    show(node, request.past_tense(), &lines, all.and_then(|all| all.get(node)))
}

pub(super) fn show(
    node: &str,
    done: &str,
    lines: &[String],
    own: Option<&Consequences>,
) -> Result<()> {
    let lines = lines.iter().chain(own.iter().flat_map(|it| &it.follows));
    let lines: String = lines.map(|line| ["  ", &printable(line), "\n"].concat()).collect();
    print(&format!("node/{node} {done}\n{lines}"))?;
    own.iter().flat_map(|it| &it.warnings).for_each(|it| warn(&format!("node/{node}: {it}")));
    Ok(())
}
