//! Prints each node of some pools that is breached, and again when it has recovered.
//!
//!     cargo run --example watch -- http://127.0.0.1:9742 [POOL...]
//!
//! In a cluster the address is `https://partywall-aggregator.partywall.svc:9742`, and `CA_FILE` and
//! `TOKEN_FILE` name the credentials that `docs/reference/interfaces.md` describes.

use std::{collections::HashSet, env, fs, time::Duration};

use anyhow::{Context, Result};
use partywall::v1::{
    State, WatchRequest, query_service_client::QueryServiceClient, watch_response::Item,
};
use tonic::{
    Code, Request, Status,
    transport::{Certificate, ClientTlsConfig, Endpoint},
};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let address = env::args().nth(1).context("usage: watch ADDRESS [POOL...]")?;
    let mut wanted =
        WatchRequest { pools: env::args().skip(2).collect(), ..WatchRequest::default() };
    let mut breached = HashSet::new();
    loop {
        if let Err(error) = follow(&address, &mut wanted, &mut breached).await {
            eprintln!("{error:#}");
            // The cursor is too old, or of another replica. Without one, a call starts with a snapshot.
            if error.downcast_ref().is_some_and(|it: &Status| it.code() == Code::OutOfRange) {
                wanted.resume_from.clear();
            }
        }
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
}

async fn follow(
    address: &str,
    wanted: &mut WatchRequest,
    breached: &mut HashSet<String>,
) -> Result<()> {
    let (mut endpoint, mut request) =
        (Endpoint::from_shared(address.to_owned())?, Request::new(wanted.clone()));
    // Both files are rotated, so they are read for each call.
    if let (Ok(ca), Ok(token)) = (env::var("CA_FILE"), env::var("TOKEN_FILE")) {
        endpoint = endpoint.tls_config(
            ClientTlsConfig::new().ca_certificate(Certificate::from_pem(fs::read(ca)?)),
        )?;
        let header = format!("Bearer {}", fs::read_to_string(token)?.trim());
        request.metadata_mut().insert("authorization", header.parse()?);
    }
    let mut items =
        QueryServiceClient::new(endpoint.connect().await?).watch(request).await?.into_inner();
    while let Some(response) = items.message().await? {
        wanted.resume_from = response.cursor;
        if let Some(Item::RemovedNode(name)) = &response.item {
            breached.remove(name);
        }
        let Some(Item::Node(node)) = response.item else { continue };
        match (node.state(), node.episode) {
            (State::Breached, Some(episode)) if breached.insert(node.name.clone()) => {
                println!("{} is breached: {}", node.name, episode.evidence.escape_debug());
            }
            (State::Ok, _) if breached.remove(&node.name) => {
                println!("{} has recovered", node.name);
            }
            _ => {}
        }
    }
    Ok(())
}
