use std::str::FromStr;

use anyhow::{Error, Result, anyhow, bail};
use serde::Serialize;

use super::{
    args::Globals,
    ask::AggregatorArg,
    output::{json, print, warn},
    period::PeriodArgs,
};
use crate::{
    cluster::Cluster,
    history::{Cost, Excerpt, Query, Saving, WorkloadHistory, WorkloadName, WorkloadQuery},
    model::name,
    present::{
        Block, Document, Price, Prices, cost_summary, csv, exposures_screen, history_of_a_node,
        history_screen, workload_screen,
    },
    rpc::client::Queries,
};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Tell a node's incidents in full, or what a workload such as job/ci/build-7 has lost; it need not
    /// exist any more
    #[arg(value_name = "NODE|KIND/NAMESPACE/NAME")]
    subject: Option<Subject>,
    #[command(flatten)]
    period: PeriodArgs,
    /// List the costs day by day, in place of the incidents
    #[arg(long, conflicts_with = "subject")]
    costs: bool,
    /// What one node costs for an hour, to have the costs in money too; give it once for each pool
    #[arg(long, value_name = "[POOL=]AMOUNT", conflicts_with = "subject")]
    price: Vec<Price>,
    #[command(flatten)]
    aggregator: AggregatorArg,
    /// Text for people, JSON for programs, or CSV for a spreadsheet
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Csv,
}

#[derive(Clone, Debug)]
enum Subject {
    Node(String),
    Workload(WorkloadName),
}

impl FromStr for Subject {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match name::of_node(text) {
            Err(_) if text.contains('/') => text.parse().map(Self::Workload),
            node => node.map(Self::Node),
        }
    }
}

#[derive(Serialize)]
struct Summary<'a> {
    #[serde(flatten)]
    excerpt: &'a Excerpt,
    totals: Totals,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Totals {
    node_seconds: f64,
    stolen_cpu_seconds: f64,
    lost_node_seconds: f64,
    saved_pod_seconds: f64,
    saved_node_seconds: f64,
    assumption: &'static str,
    money_lost: Option<f64>,
    money_saved: Option<f64>,
}

impl Totals {
    fn of(Excerpt { costs, savings, .. }: &Excerpt, prices: &Prices) -> Self {
        let Cost { node_seconds, stolen_cpu_seconds, .. } = Cost::sum(costs);
        Self {
            node_seconds,
            stolen_cpu_seconds,
            lost_node_seconds: costs.iter().fold(0.0, |sum, it| sum + it.lost_node_seconds()),
            saved_pod_seconds: savings.iter().fold(0.0, |sum, it| sum + it.pod_seconds),
            saved_node_seconds: savings.iter().fold(0.0, |sum, it| sum + it.node_seconds),
            assumption: Saving::ASSUMPTION,
            money_lost: prices.lost_in(costs),
            money_saved: prices.saved_by(savings),
        }
    }
}

pub(super) async fn run(args: Args, globals: &Globals) -> Result<()> {
    let now = jiff::Timestamp::now().as_second();
    let (period, pool) = (args.period.period(now)?, args.period.pool.clone());
    let node = match args.subject.clone() {
        Some(Subject::Workload(workload)) => {
            return of_a_workload(&args, &WorkloadQuery { workload, period, pool }, globals).await;
        }
        Some(Subject::Node(name)) => Some(name),
        None => None,
    };
    let query = Query { node, pool, period, with_signals: false, by_day: args.costs };
    let prices = Prices::of(&args.price);
    let excerpt = ask(&args.aggregator, &query, &prices, globals).await?;
    print(&match args.output {
        Format::Text => screen(&excerpt, &query, &prices, now).text(),
        Format::Json => {
            json(&Summary { totals: Totals::of(&excerpt, &prices), excerpt: &excerpt })?
        }
        Format::Csv if args.costs => csv::of_costs(&excerpt.costs, &prices),
        Format::Csv => csv::of_incidents(&excerpt.incidents, &prices),
    })?;
    if let (Format::Csv, Some(dropped)) = (args.output, excerpt.dropped_in_words()) {
        warn(&dropped);
    }
    excerpt.not_stored.iter().for_each(|why| warn(why));
    Ok(())
}

/// A name that is neither in the cluster nor on record is an error, and no clean bill.
pub(super) async fn ask(
    aggregator: &AggregatorArg,
    query: &Query,
    prices: &Prices,
    globals: &Globals,
) -> Result<Excerpt> {
    let ask = async |it: &mut Queries| {
        let mut unknown = None;
        for pool in query.pool.iter().chain(prices.pools()) {
            unknown = unknown.or((!it.knows_the_pool(pool).await?).then_some(pool));
        }
        Ok((it.history(query.clone()).await?, unknown))
    };
    let (excerpt, unknown_pool) = aggregator.ask(globals, ask).await?;
    if let Some(pool) = unknown_pool {
        return Err(no_such_pool(pool));
    }
    if let Some(name) = query.node.as_ref().filter(|_| excerpt.is_of_an_unknown_name()) {
        let dropped = excerpt.dropped_in_words().map(|it| format!(" {it}")).unwrap_or_default();
        bail!(
            "no node named {name} is known, and none had an incident on record in that time. This takes \
             a node's name: partywall history lists those with incidents. A workload is \
             KIND/NAMESPACE/NAME.{dropped}"
        );
    }
    Ok(excerpt)
}

fn no_such_pool(name: &str) -> Error {
    anyhow!("there is no pool {name}, and none is on record")
}

fn screen(excerpt: &Excerpt, query: &Query, prices: &Prices, now: i64) -> Document {
    if query.node.is_some() {
        return history_of_a_node(excerpt, query, now);
    }
    if query.by_day && excerpt.costs.is_empty() {
        return Document::of([Block::Paragraph("No node was watched in that time.".to_owned())]);
    }
    if query.by_day {
        return Document::of(cost_summary(excerpt, prices));
    }
    let mut screen = history_screen(excerpt, query, prices, now);
    let worth_a_look = excerpt.incidents.iter().min_by_key(|it| it.cause().is_none());
    let hint =
        worth_a_look.map(|it| format!("For one node's in full: partywall history {}", it.node));
    screen.blocks.extend(hint.map(Block::Paragraph));
    screen
}

async fn of_a_workload(args: &Args, query: &WorkloadQuery, globals: &Globals) -> Result<()> {
    let ask = async |it: &mut Queries| {
        // An owner's token cannot ask for that.
        let is_known = match &query.pool {
            Some(pool) => it.knows_the_pool(pool).await.unwrap_or(true),
            None => true,
        };
        Ok(is_known.then_some(it.workload_history(query.clone()).await?))
    };
    let cluster =
        Cluster::connect(&globals.locator).await.ok().filter(|_| !args.aggregator.is_given());
    let answer = match &cluster {
        Some(cluster) => args.aggregator.ask_in(cluster, globals, ask).await,
        None => args.aggregator.ask(globals, ask).await,
    };
    let now = jiff::Timestamp::now().as_second();
    let (screen, history) = match (answer, cluster) {
        (Ok(Some(history)), _) => (workload_screen(&history, query, now), history),
        (Ok(None), _) => return Err(no_such_pool(query.pool.as_deref().unwrap_or_default())),
        (Err(error), None) => return Err(error),
        (Err(error), Some(cluster)) => {
            let history = from_events(query, &cluster).await.map_err(|events| {
                anyhow!("cannot read the Events ({events:#}), or ask the aggregator ({error:#})")
            })?;
            let source =
                format!("in the last hour's Events of namespace {}", query.workload.namespace);
            (exposures_screen(&history, query, &source, now), history)
        }
    };
    print(&match args.output {
        Format::Text => screen.text(),
        Format::Json => json(&history)?,
        Format::Csv => csv::of_exposures(&history.exposures),
    })?;
    if let (Format::Csv, Some(dropped)) = (args.output, history.dropped_in_words()) {
        warn(&dropped);
    }
    history.not_stored.iter().for_each(|why| warn(why));
    Ok(())
}

/// For an owner who has no right outside the workload's namespace.
async fn from_events(query: &WorkloadQuery, cluster: &Cluster) -> Result<WorkloadHistory> {
    let mut exposures = cluster.exposures_in_events(&query.workload.namespace).await?;
    exposures.retain(|exposure| query.includes(exposure));
    let caveat = "The aggregator could not be asked, so this is only what the Events tell. A pod's last \
                  figure comes up to half a minute after its harm, and mode observe writes none. A \
                  misspelt name has no Events.";
    Ok(WorkloadHistory { not_stored: Some(caveat.to_owned()), ..WorkloadHistory::of(exposures) })
}
