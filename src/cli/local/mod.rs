//! Both roles in one process, joined by real gRPC on loopback, for a cluster of this one machine.

mod screen;

use std::{
    collections::BTreeMap,
    io::{self, IsTerminal, Write},
    net::SocketAddr,
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::{
    args::{Format, HostArg, OutputArg},
    listen,
    output::json_line,
    sample::Sample,
    stop,
};
use crate::{
    agent::{Measurer, Senders},
    aggregator::{Backend, Hub, plan_and_serve},
    cluster::Update,
    config::{Config, LiveConfig, parse_duration},
    detect::{NodeOverrides, wanted_marks},
    host::{LiveHost, host_facts},
    model::{Marks, Verdict, marks},
    present::titled,
    rebalance::{Plan, view::Node},
    web,
};

/// The name of both the node and its pool.
const LOCAL: &str = "local";
/// So that a new verdict is not shown beside the old plan.
const PLAN_CATCHES_UP: Duration = Duration::from_millis(300);

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Stop after this long, such as 30s [default: on Ctrl-C]
    #[arg(long = "for", value_name = "DURATION", value_parser = parse_duration)]
    limit: Option<Duration>,
    #[command(flatten)]
    host: HostArg,
    /// Serves the status page, /metrics, /healthz and /readyz [default: 127.0.0.1:9740, or a free port]
    #[arg(long, value_name = "ADDR", value_parser = listen::parse)]
    listen: Option<SocketAddr>,
    /// Serves gRPC [default: 127.0.0.1:9742, or a free port]
    #[arg(long, value_name = "ADDR", value_parser = listen::parse)]
    grpc_listen: Option<SocketAddr>,
    #[command(flatten)]
    output: OutputArg,
}

pub(super) async fn run(args: Args, config: &Config) -> Result<()> {
    let host = LiveHost::new(&args.host.host_root)?;
    let http = listen::on_loopback("--listen", args.listen, listen::AGENT_PORT).await?;
    let grpc = listen::on_loopback("--grpc-listen", args.grpc_listen, listen::GRPC_PORT).await?;
    let grpc_address = grpc.local_addr()?;
    let page = format!("http://{}/", http.local_addr()?);
    let serving = format!("{page}metrics, the status page at {page}, gRPC on {grpc_address}");
    let heading = titled("Host", [host_facts().to_string()]) + &titled("Serving", [serving]);
    let mut out = io::stdout();
    let mut screen = screen::Screen { heading, redraws: out.is_terminal(), ..<_>::default() };
    let stop = stop::requested(args.limit)?;
    let (mut measurer, _) = Measurer::new(LiveConfig::fixed(config), LOCAL.to_owned(), host, None)?;
    let agent = measurer.agent();
    let hub = Arc::new(Hub::alone(config)?);
    hub.update_nodes(
        hub.now(),
        Update::All(vec![(LOCAL.to_owned(), node(Verdict::default(), None))]),
    );
    hub.update_pods(Update::All(Vec::new()));

    let show = async {
        loop {
            let earlier = measurer.status().report.verdict.state;
            let (now, rates) = measurer.sample().await;
            let report = &measurer.status().report;
            let marks = wanted_marks(measurer.status(), &NodeOverrides::default(), config.mode);
            let node = node(report.verdict.clone(), marks.taint);
            hub.update_nodes(hub.now(), Update::Set(LOCAL.to_owned(), node));
            if report.verdict.state != earlier {
                tokio::time::sleep(PLAN_CATCHES_UP).await;
            }
            let plan = hub.plan().unwrap_or_default();
            if args.output.output == Format::Json {
                let sample = Sample::new(now, &rates, report);
                json_line(&mut out, &Line { sample, marks: as_json(&marks), plan: &plan })?;
            } else {
                screen.show(now, measurer.status(), &marks, &plan)?;
            }
        }
    };
    let send = async {
        hub.first_plan().await;
        Senders::new(Arc::clone(&agent), None).follow_name(&grpc_address.into()).await
    };
    let result: Result<()> = tokio::select! {
        biased;
        failure = show => failure,
        () = stop => Ok(()),
        never = send => match never {},
        failure = plan_and_serve(&hub, None::<&Backend>, grpc, <_>::default()) => failure,
        never = web::serve(http, vec![agent.clone(), hub.clone()], web::page(hub.clone(), web::Audience::Loopback)) => match never {},
    };
    result?;
    Ok(out.write_all(screen.unshown.as_bytes())?)
}

fn node(verdict: Verdict, taint: Option<marks::Taint>) -> Node {
    let (name, pool) = (LOCAL.to_owned(), LOCAL.to_owned());
    let taint = taint.map(|taint| taint.hardness);
    Node { name, pool, ready: true, verdict, taint, ..Node::default() }
}

#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    sample: Sample<'a>,
    marks: serde_json::Value,
    plan: &'a Plan,
}

fn as_json(wanted: &Marks) -> serde_json::Value {
    let labels = wanted.labels().into_iter().filter_map(|(key, value)| Some((key, value?)));
    let taint = wanted
        .taint
        .map(|it| json!({ "key": marks::TAINT_KEY, "value": it.value(), "effect": it.hardness }));
    json!({ "labels": labels.collect::<BTreeMap<_, _>>(), "condition": wanted.condition, "taint": taint })
}
