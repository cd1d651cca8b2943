use std::{
    cmp::Reverse,
    io::{self, Write},
    time::Duration,
};

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    Format, OutputArg,
    ask::AggregatorArg,
    output::{json_line, table},
};
use crate::{
    model::{
        Cause, State,
        text::{duration, percent},
    },
    rpc::{client::Queries, v1},
};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    aggregator: AggregatorArg,
    #[command(flatten)]
    output: OutputArg,
}

pub(super) async fn run(args: Args, plaintext: bool) -> Result<()> {
    let both = async |it: &mut Queries| Ok((it.pools().await?, it.nodes().await?));
    let (mut pools, mut nodes) = args.aggregator.ask("status", plaintext, both).await?;
    pools.sort_by(|a, b| {
        let ratio = |pool| breached_ratio(pool).unwrap_or(-1.0);
        b.breached_nodes.cmp(&a.breached_nodes).then(ratio(b).total_cmp(&ratio(a)))
    });
    nodes.retain(|node| state(node) != State::Ok);
    nodes.sort_by_key(|node| {
        (Reverse(state(node) == State::Breached), Reverse(state(node)), cause(node))
    });
    let mut out = io::stdout().lock();
    match args.output.output {
        Format::Json => json_line(&mut out, &as_json(&pools, &nodes))?,
        Format::Text => out.write_all(render(&pools, &nodes).as_bytes())?,
    }
    Ok(())
}

fn state(node: &v1::Node) -> State {
    node.state().known().unwrap_or_default()
}

fn cause(node: &v1::Node) -> Option<Cause> {
    node.episode.as_ref()?.cause().known()
}

fn ratio(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| part / whole)
}

fn breached_ratio(pool: &v1::Pool) -> Option<f64> {
    ratio(
        pool.breached_seconds.values().fold(0.0, |sum, seconds| sum + seconds),
        pool.observed_seconds,
    )
}

fn render(pools: &[v1::Pool], nodes: &[v1::Node]) -> String {
    let or_dash = |text: Option<String>| {
        text.filter(|text| !text.is_empty()).unwrap_or_else(|| "-".to_owned())
    };
    let pool = |pool: &v1::Pool| {
        let causes = pool.breached_seconds.iter().filter_map(|(cause, seconds)| {
            Some(format!("{cause} {}", percent(ratio(*seconds, pool.observed_seconds)?)))
        });
        [
            pool.name.clone(),
            pool.kind.clone(),
            pool.max_nodes
                .map_or(pool.nodes.to_string(), |most| format!("{} of {most}", pool.nodes)),
            pool.breached_nodes.to_string(),
            pool.quarantined_nodes.to_string(),
            pool.unknown_nodes.to_string(),
            or_dash(Duration::try_from_secs_f64(pool.observed_seconds).ok().map(duration)),
            or_dash(ratio(pool.stolen_seconds, pool.steal_observed_seconds).map(percent)),
            or_dash(breached_ratio(pool).map(percent)),
            or_dash(Some(causes.collect::<Vec<_>>().join(", "))),
        ]
    };
    let header = [
        "POOL",
        "KIND",
        "NODES",
        "BREACHED",
        "QUARANTINED",
        "UNKNOWN",
        "OBSERVED",
        "STOLEN",
        "IN BREACH",
        "BY CAUSE",
    ];
    let pools = table("", header, pools.iter().map(pool));
    if nodes.is_empty() {
        return pools + "\nEvery node is ok.\n";
    }
    let node = |node: &v1::Node| {
        let evidence = node.episode.as_ref().map(|episode| episode.evidence.clone());
        [
            node.name.clone(),
            node.pool.clone(),
            format!("{}{}", state(node), if node.fresh { "" } else { " (silent)" }),
            or_dash(cause(node).map(|cause| cause.to_string())),
            or_dash(Some(node.taint.clone())),
            or_dash(evidence),
        ]
    };
    pools
        + "\n"
        + &table(
            "",
            ["NODE", "POOL", "STATE", "CAUSE", "TAINT", "EVIDENCE"],
            nodes.iter().map(node),
        )
}

fn as_json(pools: &[v1::Pool], nodes: &[v1::Node]) -> Value {
    let pool = |pool: &v1::Pool| {
        json!({
            "name": pool.name, "kind": pool.kind, "nodes": pool.nodes, "maxNodes": pool.max_nodes,
            "breachedNodes": pool.breached_nodes, "quarantinedNodes": pool.quarantined_nodes,
            "unknownNodes": pool.unknown_nodes, "observedSeconds": pool.observed_seconds,
            "breachedSeconds": pool.breached_seconds, "stolenSeconds": pool.stolen_seconds,
            "stealObservedSeconds": pool.steal_observed_seconds,
        })
    };
    let node = |node: &v1::Node| {
        json!({
            "name": node.name, "pool": node.pool, "state": state(node), "fresh": node.fresh,
            "cause": cause(node), "taint": Some(&node.taint).filter(|taint| !taint.is_empty()),
        })
    };
    json!({ "pools": pools.iter().map(pool).collect::<Value>(), "nodes": nodes.iter().map(node).collect::<Value>() })
}
