//! Calling an aggregator.

use std::{
    collections::BTreeSet, convert::Infallible, error::Error, fmt, net::SocketAddr, str::FromStr,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use futures::Stream;
use tonic::transport::{Channel, Endpoint};

use super::v1::{
    self, ingest_service_client::IngestServiceClient, query_service_client::QueryServiceClient,
};
use crate::rebalance::Plan;

const TIMEOUT: Duration = Duration::from_secs(10);
const PING_EVERY: Duration = Duration::from_secs(20);
const LARGEST_ANSWER: usize = 256 << 20;

/// `HOST:PORT`.
#[derive(Clone, Debug)]
pub(crate) struct Target(String);

impl FromStr for Target {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_valid = |(host, port): (&str, &str)| {
            !host.is_empty() && !host.contains('/') && port.parse::<u16>().is_ok()
        };
        let target = text.rsplit_once(':').is_some_and(is_valid).then(|| Self(text.to_owned()));
        target.ok_or("write it as HOST:PORT, with no scheme")
    }
}

impl From<SocketAddr> for Target {
    fn from(address: SocketAddr) -> Self {
        Self(address.to_string())
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Target {
    pub(crate) async fn resolve(&self) -> Result<BTreeSet<SocketAddr>> {
        let found = in_time(async { Ok(tokio::net::lookup_host(&self.0).await?) }).await;
        Ok(found.with_context(|| format!("cannot resolve {self}"))?.collect())
    }
}

pub(crate) struct Queries(QueryServiceClient<Channel>);

impl Queries {
    pub(crate) async fn connect(address: SocketAddr) -> Result<Self> {
        Ok(Self(
            QueryServiceClient::new(connect(address).await?)
                .max_decoding_message_size(LARGEST_ANSWER),
        ))
    }

    pub(crate) async fn plan(&mut self) -> Result<Plan> {
        Ok(answer(self.0.get_plan(v1::GetPlanRequest {})).await?.plan.unwrap_or_default().read())
    }

    pub(crate) async fn pools(&mut self) -> Result<Vec<v1::Pool>> {
        Ok(answer(self.0.list_pools(v1::ListPoolsRequest {})).await?.pools)
    }

    pub(crate) async fn nodes(&mut self) -> Result<Vec<v1::Node>> {
        Ok(answer(self.0.list_nodes(v1::ListNodesRequest {})).await?.nodes)
    }
}

async fn answer<T>(call: impl Future<Output = tonic::Result<tonic::Response<T>>>) -> Result<T> {
    Ok(in_time(async { call.await.map_err(refused) }).await?.into_inner())
}

/// Streams until the connection or the aggregator fails. Calls `accepted` once it is heard.
pub(crate) async fn stream_reports(
    address: SocketAddr,
    reports: impl Stream<Item = v1::StreamReportsRequest> + Send + 'static,
    accepted: impl FnOnce(),
) -> Result<Infallible> {
    let mut client = IngestServiceClient::new(connect(address).await?);
    let mut answers = answer(client.stream_reports(reports)).await?;
    let mut accepted = Some(accepted);
    while answers.message().await.map_err(refused)?.is_some() {
        accepted.take().into_iter().for_each(|accepted| accepted());
    }
    bail!("the aggregator ended the stream")
}

async fn connect(address: SocketAddr) -> Result<Channel> {
    // Without pings, a connection that goes silent would look healthy for ever.
    let endpoint = Endpoint::from_shared(format!("http://{address}"))?
        .http2_keep_alive_interval(PING_EVERY)
        .keep_alive_timeout(TIMEOUT);
    in_time(async { endpoint.connect().await.map_err(root_cause) }).await
}

async fn in_time<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(TIMEOUT, work).await.map_err(|_| anyhow!("no answer in {TIMEOUT:?}"))?
}

fn refused(status: tonic::Status) -> anyhow::Error {
    match status.source() {
        Some(_) => root_cause(status),
        None => anyhow!("{:?}: {}", status.code(), status.message()),
    }
}

/// Each layer of the transport repeats the one below it.
fn root_cause(error: impl Error + Send + Sync + 'static) -> anyhow::Error {
    anyhow!("{}", anyhow::Error::new(error).root_cause())
}
