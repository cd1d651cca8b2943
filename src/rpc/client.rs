//! Calling an aggregator.

use std::{
    collections::BTreeSet,
    error::Error,
    fmt, fs,
    net::SocketAddr,
    path::{Path, PathBuf},
    str::FromStr,
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use futures::Stream;
use tonic::{
    Request, Status,
    metadata::AsciiMetadataValue,
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Certificate, Channel, ClientTlsConfig, Endpoint},
};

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

/// The files are read for each connection, since both are rotated.
#[derive(Clone, Debug)]
pub(crate) struct Credentials {
    pub ca_file: PathBuf,
    pub token_file: PathBuf,
    pub server_name: String,
}

#[derive(Clone)]
struct Bearer(Option<AsciiMetadataValue>);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(token) = &self.0 {
            request.metadata_mut().insert("authorization", token.clone());
        }
        Ok(request)
    }
}

type Connection = InterceptedService<Channel, Bearer>;

impl Target {
    pub(crate) fn host(&self) -> &str {
        self.0.rsplit_once(':').map_or("", |(host, _)| host.trim_matches(['[', ']']))
    }

    pub(crate) async fn resolve(&self) -> Result<BTreeSet<SocketAddr>> {
        let found = in_time(async { Ok(tokio::net::lookup_host(&self.0).await?) }).await;
        Ok(found.with_context(|| format!("cannot resolve {self}"))?.collect())
    }
}

pub(crate) struct Queries(QueryServiceClient<Connection>);

impl Queries {
    pub(crate) async fn connect(
        address: SocketAddr,
        credentials: Option<&Credentials>,
    ) -> Result<Self> {
        Ok(Self(
            QueryServiceClient::new(connect(address, credentials).await?)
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

/// Streams until the aggregator ends the stream, or something fails. Calls `accepted` once it is heard.
pub(crate) async fn stream_reports(
    address: SocketAddr,
    credentials: Option<&Credentials>,
    reports: impl Stream<Item = v1::StreamReportsRequest> + Send + 'static,
    accepted: impl FnOnce(),
) -> Result<()> {
    let mut client = IngestServiceClient::new(connect(address, credentials).await?);
    let mut answers = answer(client.stream_reports(reports)).await?;
    let mut accepted = Some(accepted);
    while answers.message().await.map_err(refused)?.is_some() {
        accepted.take().into_iter().for_each(|accepted| accepted());
    }
    Ok(())
}

/// With no credentials it is plaintext.
async fn connect(address: SocketAddr, credentials: Option<&Credentials>) -> Result<Connection> {
    let scheme = if credentials.is_some() { "https" } else { "http" };
    // Without pings, a connection that goes silent would look healthy for ever.
    let mut endpoint = Endpoint::from_shared(format!("{scheme}://{address}"))?
        .http2_keep_alive_interval(PING_EVERY)
        .keep_alive_timeout(TIMEOUT);
    let mut bearer = Bearer(None);
    if let Some(Credentials { ca_file, token_file, server_name }) = credentials {
        let trusted = Certificate::from_pem(read(ca_file, "--ca-file")?);
        endpoint = endpoint
            .tls_config(ClientTlsConfig::new().ca_certificate(trusted).domain_name(server_name))?;
        let header = format!("Bearer {}", read(token_file, "--token-file")?.trim()).parse();
        let mut header: AsciiMetadataValue =
            header.with_context(|| format!("{} holds no token", token_file.display()))?;
        header.set_sensitive(true);
        bearer = Bearer(Some(header));
    }
    let channel = in_time(async { endpoint.connect().await.map_err(root_cause) }).await?;
    Ok(InterceptedService::new(channel, bearer))
}

fn read(path: &Path, flag: &str) -> Result<String> {
    let text = fs::read_to_string(path).map(|text| text.trim_start_matches('\u{feff}').to_owned());
    text.with_context(|| {
        format!("cannot read {}; set {flag}, or --plaintext for no TLS", path.display())
    })
}

async fn in_time<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(TIMEOUT, work).await.map_err(|_| anyhow!("no answer in {TIMEOUT:?}"))?
}

fn refused(status: Status) -> anyhow::Error {
    match status.source() {
        Some(_) => root_cause(status),
        None => anyhow!("{:?}: {}", status.code(), status.message()),
    }
}

/// Each layer of the transport repeats the one below it.
fn root_cause(error: impl Error + Send + Sync + 'static) -> anyhow::Error {
    anyhow!("{}", anyhow::Error::new(error).root_cause())
}
