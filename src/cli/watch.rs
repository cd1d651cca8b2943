use std::{collections::BTreeMap, io::Write, time::Duration};

use anyhow::{Result, ensure};
use serde::Serialize;

use super::{
    args::{Format, Globals, OutputArg},
    ask::AggregatorArg,
    output::{json_line, stdout},
    status, stop,
};
use crate::{
    model::{
        Code, name,
        text::{clock, count, printable},
    },
    present::{NodeSummary, Overview, PastAction, Tone, step_in_words},
    rebalance::{Action, Plan, Step},
    rpc::{
        client::{Changes, Queries},
        v1::{self, watch_response::Item},
        wire::Twin,
    },
};

const BETWEEN_ATTEMPTS: Duration = Duration::from_secs(2);

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Only this pool; may be repeated
    #[arg(long, value_name = "POOL")]
    pool: Vec<String>,
    /// Only this node; may be repeated
    #[arg(long, value_name = "NODE", value_parser = name::of_node)]
    node: Vec<String>,
    #[command(flatten)]
    aggregator: AggregatorArg,
    #[command(flatten)]
    output: OutputArg,
}

#[derive(Debug, Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Event {
    Node {
        node: Box<NodeSummary>,
    },
    Removed {
        name: String,
    },
    Planned {
        step: Step,
    },
    Refused {
        step: Step,
    },
    Blocked {
        step: Step,
    },
    /// It is no longer in the plan as it `was`.
    Withdrawn {
        was: Listing,
        step: Step,
    },
    #[serde(rename = "deed")]
    Action {
        #[serde(rename = "deed")]
        action: PastAction,
    },
    /// Some actions were not heard of.
    Gap,
    Synced {
        nodes: usize,
    },
}

/// One of the plan's three lists.
#[derive(Clone, Copy, Debug, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum Listing {
    Planned,
    Refused,
    Blocked,
}

/// What has been printed, so that a new connection prints only what has changed meanwhile.
#[derive(Default)]
pub(super) struct Seen {
    nodes: BTreeMap<String, NodeSummary>,
    /// Until the snapshot is complete, those that it has not had.
    unconfirmed: Vec<String>,
    /// The last text about each node. A line leaves out some of what can change.
    lines: BTreeMap<String, String>,
    plan: Plan,
    has_synced: bool,
    /// Where to go on after a break.
    cursor: String,
    last_serial: Option<u64>,
}

pub(super) async fn run(args: Args, globals: &Globals) -> Result<()> {
    let open = async |seen: &Seen| {
        let wanted = v1::WatchRequest {
            pools: args.pool.clone(),
            nodes: args.node.clone(),
            resume_from: seen.cursor.clone(),
            deeds_after: seen.last_serial,
        };
        args.aggregator.ask(globals, async |it: &mut Queries| it.watch(wanted.clone()).await).await
    };
    let follow = async {
        if !args.pool.is_empty() || !args.node.is_empty() {
            check_names(&args, &args.aggregator.ask(globals, Queries::overview).await?)?;
        }
        let mut seen = Seen::default();
        let mut changes = open(&seen).await?;
        loop {
            let loss = print(&mut changes, &mut seen, args.output.output).await?;
            eprintln!("warning: lost the aggregator, as when it restarts; trying again");
            tracing::debug!("the stream ended: {}", printable(&format!("{loss:#}")));
            changes = loop {
                tokio::time::sleep(BETWEEN_ATTEMPTS).await;
                if let Ok(changes) = open(&seen).await {
                    break changes;
                }
            };
        }
    };
    tokio::select! {
        () = stop::requested(None)? => Ok(()),
        failure = follow => failure,
    }
}

/// A name with a typo would look like a node on which nothing happens.
fn check_names(args: &Args, overview: &Overview) -> Result<()> {
    for name in &args.node {
        let exists = overview.nodes.iter().any(|node| node.name == *name);
        ensure!(exists, "there is no Node {name}");
    }
    status::check_pools(overview, &args.pool)
}

/// Returns why the changes have ended. It fails if they cannot be printed.
pub(super) async fn print(
    changes: &mut Changes,
    seen: &mut Seen,
    format: Format,
) -> Result<anyhow::Error> {
    #[derive(Serialize)]
    struct Line<'a> {
        t: i64,
        #[serde(flatten)]
        event: &'a Event,
    }
    if !changes.has_resumed {
        seen.unconfirmed = seen.nodes.keys().cloned().collect();
    }
    loop {
        let item;
        (item, seen.cursor) = match changes.next().await {
            Ok(next) => next,
            Err(loss) => return Ok(loss),
        };
        let (t, is_snapshot) = (jiff::Timestamp::now().as_second(), !seen.has_synced);
        for event in &seen.news(item) {
            match (format, event) {
                (Format::Json, _) => json_line(&mut stdout(), &Line { t, event })?,
                (_, Event::Node { node })
                    if seen.repeats(node, line(event))
                        || is_snapshot && !node.needs_attention() => {}
                (_, Event::Withdrawn { was: Listing::Planned, step }) if has_been_taken(step) => {}
                _ => writeln!(stdout(), "{}  {}", clock(t, "%H:%M:%SZ"), line(event))?,
            }
        }
    }
}

impl Seen {
    fn repeats(&mut self, node: &NodeSummary, line: String) -> bool {
        let earlier = self.lines.insert(node.name.clone(), line.clone());
        earlier == Some(line)
    }

    fn news(&mut self, item: Item) -> Vec<Event> {
        match item {
            Item::Node(node) => {
                let Some(node) = node.read() else { return Vec::new() };
                if let Ok(at) = self.unconfirmed.binary_search(&node.name) {
                    self.unconfirmed.remove(at);
                }
                let comparable = node.clone().without_figures();
                let is_new = self.nodes.get(&node.name) != Some(&comparable);
                self.nodes.insert(node.name.clone(), comparable);
                is_new.then(|| Event::Node { node: node.into() }).into_iter().collect()
            }
            Item::RemovedNode(name) => {
                self.nodes.remove(&name);
                self.lines.remove(&name);
                vec![Event::Removed { name }]
            }
            Item::Plan(plan) => {
                let earlier = std::mem::replace(&mut self.plan, plan.read().unwrap_or_default());
                let planned =
                    added(&self.plan.steps, &earlier.steps).map(|step| Event::Planned { step });
                let refused =
                    added(&self.plan.refused, &earlier.refused).map(|step| Event::Refused { step });
                let blocked = added(&self.plan.blockers, &earlier.blockers)
                    .map(|step| Event::Blocked { step });
                let lists = [
                    (Listing::Planned, &earlier.steps, &self.plan.steps),
                    (Listing::Refused, &earlier.refused, &self.plan.refused),
                    (Listing::Blocked, &earlier.blockers, &self.plan.blockers),
                ];
                let withdrawn = lists.into_iter().flat_map(|(was, before, after)| {
                    added(before, after).map(move |step| Event::Withdrawn { was, step })
                });
                withdrawn.chain(planned).chain(refused).chain(blocked).collect()
            }
            Item::Deed(deed) => {
                self.last_serial = Some(deed.serial);
                deed.read().map(|action| Event::Action { action }).into_iter().collect()
            }
            Item::Synced(v1::Synced { serial, deeds_missing }) => {
                self.has_synced = true;
                self.last_serial = self.last_serial.max(Some(serial));
                let gone = std::mem::take(&mut self.unconfirmed).into_iter();
                let gone: Vec<_> =
                    gone.flat_map(|name| self.news(Item::RemovedNode(name))).collect();
                gone.into_iter()
                    .chain(deeds_missing.then_some(Event::Gap))
                    .chain([Event::Synced { nodes: self.nodes.len() }])
                    .collect()
            }
        }
    }
}

/// Its action then tells of it.
fn has_been_taken(step: &Step) -> bool {
    step.action == Action::Release
        || matches!(step.waits, Some(Code::Evicting | Code::Leaving | Code::Surging))
}

/// A reason's figures and a move's predicted node change often, and are no news.
fn added<'a>(steps: &'a [Step], earlier: &'a [Step]) -> impl Iterator<Item = Step> {
    type Key<'a> = (Action, &'a Code, [&'a Option<String>; 3]);
    fn key(step: &Step) -> Key<'_> {
        (step.action, &step.code, [&step.pool, &step.node, &step.pod])
    }
    let earlier: std::collections::BTreeSet<_> = earlier.iter().map(key).collect();
    steps.iter().filter(move |step| !earlier.contains(&key(step))).cloned()
}

fn line(event: &Event) -> String {
    let subject = |step: &Step| step.node.clone().or(step.pool.clone()).unwrap_or("cluster".into());
    let about =
        |step: &Step, what: &str| format!("{}  {what}: {}", subject(step), step_in_words(step));
    let (tone, text) = match event {
        Event::Node { node } => {
            let taint = node.taint.as_ref().map(|taint| format!(", tainted {taint}"));
            let why = node
                .worst_cause()
                .zip(node.measured())
                .map(|(cause, it)| format!("; {cause}: {it}"));
            let details = [taint, why].into_iter().flatten().collect::<String>();
            // A report comes a moment before the marks that it calls for.
            let is_ahead = !node.fresh && !node.findings.is_empty();
            let state = if is_ahead { "awaiting its marks".into() } else { node.state_in_words() };
            (Tone::of(node.attention()), format!("{}  {state}{details}", node.name))
        }
        Event::Removed { name } => (Tone::Plain, format!("{name}  gone")),
        Event::Planned { step } => (Tone::Plain, about(step, "planned")),
        Event::Refused { step } => (Tone::Warning, about(step, "refused")),
        Event::Blocked { step } => (Tone::Alarm, about(step, "blocked")),
        Event::Withdrawn { was, step } => {
            let pod = step.pod.as_ref().map(|pod| format!(" {pod}")).unwrap_or_default();
            let Step { action, code, .. } = step;
            (Tone::Plain, format!("{}  no longer {was}: {action}{pod} ({code})", subject(step)))
        }
        Event::Gap => (Tone::Warning, "some actions were missed; see partywall history".to_owned()),
        Event::Action { action: PastAction { record, .. } } => {
            (Tone::Strong, about(&record.step, record.outcome.into()))
        }
        Event::Synced { nodes } => (Tone::Plain, format!("watching {}", count(*nodes, "node"))),
    };
    tone.paint(&printable(&text))
}
