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
    config::{Config, parse_duration},
    detect::{NodeOverrides, wanted_marks},
    host::{LiveHost, host_facts},
    model::{Marks, Verdict, marks},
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
    let mut screen = screen::Screen::new(&host_facts(), http.local_addr()?, grpc_address);
    let stop = stop::requested(args.limit)?;
    let (mut measurer, _) = Measurer::new(config, LOCAL.to_owned(), host, None)?;
    let agent = measurer.agent();
    let hub = Arc::new(Hub::alone(config)?);
    hub.update_nodes(
        hub.now(),
        Update::All(vec![(LOCAL.to_owned(), node(Verdict::default(), None))]),
    );
    hub.update_pods(Update::All(Vec::new()));

    let mut out = io::stdout();
    let redraws = out.is_terminal();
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
                json_line(&mut out, &Line { sample, marks: MarksJson::of(&marks), plan: &plan })?;
            } else {
                screen.show(&mut out, redraws, now, measurer.status(), &marks, &plan)?;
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
        failure = plan_and_serve(config, &hub, None::<&Backend>, grpc, <_>::default()) => failure,
        never = web::serve(http, vec![agent.clone(), hub.clone()], web::page(hub.clone(), web::Audience::Loopback)) => match never {},
    };
    result?;
    Ok(out.write_all(screen.unshown().as_bytes())?)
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
    marks: MarksJson<'a>,
    plan: &'a Plan,
}

#[derive(Serialize)]
struct MarksJson<'a> {
    labels: BTreeMap<&'static str, &'a str>,
    condition: Option<&'a marks::Condition>,
    taint: Option<BTreeMap<&'static str, &'a str>>,
}

impl<'a> MarksJson<'a> {
    fn of(wanted: &'a Marks) -> Self {
        let labels = wanted.labels().into_iter().filter_map(|(key, value)| Some((key, value?)));
        let taint = wanted.taint.as_ref().map(|taint| {
            [
                ("key", marks::TAINT_KEY),
                ("value", taint.value()),
                ("effect", taint.hardness.effect()),
            ]
            .into()
        });
        Self { labels: labels.collect(), condition: wanted.condition.as_ref(), taint }
    }
}
