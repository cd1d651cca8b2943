//! Tells the demo's story, with what `watch`, `status`, `explain` and `history` print.

use std::{net::SocketAddr, sync::Arc};

use anyhow::{Context, Result};

use super::{args::Format, listen, output::print, stop, watch};
use crate::{
    aggregator::{Hub, plan_and_serve},
    demo::{self, Fleet, HURT, Turn},
    history::{Period, Query},
    present::{
        Document, Explanation, Overview, Tone, demo_banner, incident_list, node_screen,
        status_screen,
    },
    rpc::client::{Queries, Route},
    web::{self, Shown},
};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Go on serving after the incident, until Ctrl-C
    #[arg(long)]
    stay: bool,
    /// Serves the status page and /metrics [default: 127.0.0.1:9741, or a free port]
    #[arg(long, value_name = "ADDR", value_parser = listen::parse)]
    listen: Option<SocketAddr>,
    /// Serves gRPC [default: 127.0.0.1:9742, or a free port]
    #[arg(long, value_name = "ADDR", value_parser = listen::parse)]
    grpc_listen: Option<SocketAddr>,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let http = listen::on_loopback("--listen", args.listen, listen::AGGREGATOR_PORT).await?;
    let grpc = listen::on_loopback("--grpc-listen", args.grpc_listen, listen::GRPC_PORT).await?;
    let grpc_address = grpc.local_addr()?;
    let stop = stop::requested(None)?;
    print(&introduction(http.local_addr()?, grpc_address))?;

    let config = demo::config();
    let hub = Arc::new(Hub { is_a_demo: true, ..Hub::alone(&config)? });
    let fleet = Fleet::start(&config, &hub)?;
    let story = async {
        demo::play(&fleet, &hub, |turn| print(&told(turn, &hub)?)).await?;
        if !args.stay {
            return print("The demo is over. With --stay it goes on serving the page.\n");
        }
        loop {
            fleet.pass(&hub, 1).await?;
        }
    };
    let changes = async {
        hub.first_plan().await;
        let mut queries = Queries::connect(Route::Direct(grpc_address), None).await?;
        let mut changes = queries.watch(<_>::default()).await?;
        Err(watch::print(&mut changes, &mut watch::Seen::default(), Format::Text).await?)
    };
    let page = web::page(hub.clone(), web::Audience::Loopback);
    tokio::select! {
        () = stop => Ok(()),
        result = story => result,
        failure = changes => failure,
        failure = plan_and_serve(&hub, Some(&fleet), grpc, <_>::default()) => failure,
        never = web::serve(http, vec![hub.clone()], page) => match never {},
    }
}

fn introduction(page: SocketAddr, grpc: SocketAddr) -> String {
    format!(
        "{}\nThe decisions are partywall's own, in mode rebalance, with waits of seconds instead of minutes.\n\
         It takes about 90 seconds, and touches no cluster. Meanwhile, look at:\n\n    \
         http://{page}/\n    \
         partywall status --aggregator {grpc}\n    \
         partywall explain {HURT} --aggregator {grpc}\n\n",
        Document::of([demo_banner(true)]).text()
    )
}

fn told(turn: Turn, hub: &Hub) -> Result<String> {
    let now = hub.now().unix_seconds();
    let heading = |text: &str| format!("\n{}\n\n", Tone::Strong.paint(text));
    // The introduction has said that it is a demo.
    let overview = Overview { demo: false, ..hub.overview().context("there is no plan yet")?.0 };
    let open = hub.history(&Query::default()).incidents;
    let status =
        heading("$ partywall status") + &status_screen(&overview, &open, &[], false, now).text();
    Ok(match turn {
        Turn::NeighbourCame => {
            heading(&format!("Another tenant of the host of {HURT} begins to take its CPU."))
        }
        Turn::Drained => {
            let explanation = hub.explain(HURT).context("the node has gone")?;
            let command = heading(&format!("$ partywall explain {HURT}"));
            status
                + &command
                + &node_screen(&Explanation { demo: false, ..explanation }, &[], now).text()
        }
        Turn::NeighbourLeft => {
            heading("The other tenant leaves. The node is released once it has stayed calm.")
        }
        Turn::Released => {
            let incidents =
                hub.history(&Query { period: Period::EVER, ..Query::default() }).incidents;
            status
                + &heading("$ partywall history")
                + &Document::of([incident_list(&incidents, usize::MAX, now)]).text()
                + "\n"
        }
    })
}
