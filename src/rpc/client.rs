//! Calling an aggregator.

use std::{
    collections::BTreeSet, error::Error, future::ready, io, net::SocketAddr, str::FromStr,
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use futures::{FutureExt, Stream, StreamExt};
use hyper_util::rt::TokioIo;
use tokio::{io::DuplexStream, sync::oneshot};
use tonic::{
    Code, Request, Status, Streaming,
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Certificate, Channel, ClientTlsConfig, Endpoint},
};

use super::{
    Credentials,
    credentials::Proof,
    v1::{
        self, control_service_client::ControlServiceClient,
        ingest_service_client::IngestServiceClient, query_service_client::QueryServiceClient,
        watch_response::Item,
    },
    wire::Twin,
};
use crate::{
    history::{Excerpt, Period, Query, WorkloadHistory, WorkloadQuery},
    model::{NodeRequest, Order, Thaw},
    present::{Consequences, Explanation, Overview},
    rebalance::Plan,
};

const TIMEOUT: Duration = Duration::from_secs(10);
const PING_EVERY: Duration = Duration::from_secs(20);
const LARGEST_ANSWER: usize = 256 << 20;
const REFUSALS: &[Code] = &[Code::NotFound, Code::PermissionDenied, Code::InvalidArgument];

/// `HOST:PORT`.
#[derive(Clone, Debug, derive_more::Display)]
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

/// The way to one replica.
pub(crate) enum Route {
    Direct(SocketAddr),
    /// A port that is forwarded already.
    Tunnel(DuplexStream),
}

#[derive(Clone)]
struct Bearer(Option<Credentials>);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(Credentials { proof: Proof::Token(token), .. }) = &self.0 {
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

pub(crate) struct Queries(QueryServiceClient<Connection>, ControlServiceClient<Connection>);

/// The error is the aggregator's reason to refuse.
pub(crate) type Decided<T> = Result<T, String>;

impl Queries {
    pub(crate) async fn connect(route: Route, credentials: Option<Credentials>) -> Result<Self> {
        let connection = connect(route, credentials).await?;
        let queries = QueryServiceClient::new(connection.clone());
        let queries = queries.max_decoding_message_size(LARGEST_ANSWER);
        Ok(Self(queries, ControlServiceClient::new(connection)))
    }

    pub(crate) async fn change_node(
        &mut self,
        node: &str,
        request: &NodeRequest,
    ) -> Result<Decided<v1::ChangeNodeResponse>> {
        answer_unless(REFUSALS, self.1.change_node(v1::ChangeNodeRequest::of(node, request))).await
    }

    /// Returns why that is not stored, if it is not.
    pub(crate) async fn freeze(
        &mut self,
        pools: &[String],
        order: &Order,
    ) -> Result<Decided<Option<String>>> {
        let (pools, order) = (pools.to_vec(), Some(v1::Order::of(order.clone())));
        let call = self.1.freeze_pools(v1::FreezePoolsRequest { pools, order });
        Ok(answer_unless(REFUSALS, call).await?.map(|answer| answer.not_stored))
    }

    /// Likewise.
    pub(crate) async fn thaw(
        &mut self,
        Thaw { pools, later }: Thaw,
    ) -> Result<Decided<Option<String>>> {
        let call = self.1.thaw_pools(v1::ThawPoolsRequest { pools, later });
        Ok(answer_unless(REFUSALS, call).await?.map(|answer| answer.not_stored))
    }

    /// One for each node, in their order.
    pub(crate) async fn preview_a_drain(
        &mut self,
        nodes: &[String],
    ) -> Result<Decided<Vec<Consequences>>> {
        let call = self.0.preview_drain(v1::PreviewDrainRequest { nodes: nodes.to_vec() });
        let answer = answer_unless(&[Code::NotFound], call).await?;
        Ok(answer.map(|it| it.nodes.into_iter().filter_map(Twin::read).collect()))
    }

    pub(crate) async fn send_a_test_notice(
        &mut self,
    ) -> Result<Decided<v1::SendTestNoticeResponse>> {
        answer_unless(
            &[Code::ResourceExhausted],
            self.0.send_test_notice(v1::SendTestNoticeRequest {}),
        )
        .await
    }

    pub(crate) async fn plan(&mut self) -> Result<Plan> {
        understood(answer(self.0.get_plan(v1::GetPlanRequest {})).await?.plan.unwrap_or_default())
    }

    pub(crate) async fn overview(&mut self) -> Result<Overview> {
        let pools = self.pools().await?;
        let nodes = answer(self.0.list_nodes(v1::ListNodesRequest {})).await?.nodes;
        Ok(Overview { nodes: nodes.into_iter().filter_map(v1::Node::read).collect(), ..pools }
            .sorted())
    }

    /// An overview with no nodes.
    pub(crate) async fn pools(&mut self) -> Result<Overview> {
        understood(answer(self.0.list_pools(v1::ListPoolsRequest {})).await?)
    }

    pub(crate) async fn history(&mut self, query: Query) -> Result<Excerpt> {
        understood(answer(self.0.list_incidents(v1::ListIncidentsRequest::of(query))).await?)
    }

    /// It has nodes now, or has a cost on record.
    pub(crate) async fn knows_the_pool(&mut self, name: &str) -> Result<bool> {
        let pool = Some(name.to_owned());
        let on_record = Query { pool, period: Period::EVER, ..Query::default() };
        Ok(self.pools().await?.pools.iter().any(|pool| pool.name == name)
            || !self.history(on_record).await?.costs.is_empty())
    }

    pub(crate) async fn workload_history(
        &mut self,
        query: WorkloadQuery,
    ) -> Result<WorkloadHistory> {
        let request = v1::GetWorkloadHistoryRequest::of(query);
        understood(answer(self.0.get_workload_history(request)).await?)
    }

    /// `None` if the cluster has no such Node.
    pub(crate) async fn explain(&mut self, name: &str) -> Result<Option<Explanation>> {
        let call = self.0.get_node(v1::GetNodeRequest { name: name.to_owned() });
        let found = answer_unless(&[Code::NotFound], call).await?.ok();
        Ok(found.map(understood).transpose()?.map(Explanation::concluded))
    }

    /// It resumes where it can, and otherwise begins with a snapshot.
    pub(crate) async fn watch(&mut self, wanted: v1::WatchRequest) -> Result<Changes> {
        let anew = v1::WatchRequest { resume_from: String::new(), ..wanted.clone() };
        if wanted != anew
            && let Ok(items) = answer_unless(&[Code::OutOfRange], self.0.watch(wanted)).await?
        {
            return Ok(Changes { items, has_resumed: true });
        }
        Ok(Changes { items: answer(self.0.watch(anew)).await?, has_resumed: false })
    }
}

pub(crate) struct Changes {
    items: Streaming<v1::WatchResponse>,
    /// No snapshot comes.
    pub has_resumed: bool,
}

impl Changes {
    /// With its cursor.
    pub(crate) async fn next(&mut self) -> Result<(Item, String)> {
        loop {
            let message = self.items.message().await.map_err(refused)?;
            let message = message.context("the aggregator ended the watch")?;
            if let Some(item) = message.item {
                return Ok((item, message.cursor));
            }
        }
    }
}

fn understood<T: Twin>(answer: T) -> Result<T::Model> {
    answer.read().context("the answer is of a later release")
}

async fn answer_unless<T>(
    expected: &[Code],
    call: impl Future<Output = tonic::Result<tonic::Response<T>>>,
) -> Result<Decided<T>> {
    match in_time(call.map(Ok)).await? {
        Err(status) if expected.contains(&status.code()) => Ok(Err(status.message().to_owned())),
        result => Ok(Ok(result.map_err(refused)?.into_inner())),
    }
}

async fn answer<T>(call: impl Future<Output = tonic::Result<tonic::Response<T>>>) -> Result<T> {
    Ok(in_time(async { call.await.map_err(refused) }).await?.into_inner())
}

/// Streams until the aggregator ends the stream, or something fails. The first answer says that it is heard.
pub(crate) async fn stream_reports(
    address: SocketAddr,
    credentials: Option<Credentials>,
    reports: impl Stream<Item = v1::StreamReportsRequest> + Send + 'static,
    mut handle_answer: impl FnMut(v1::StreamReportsResponse),
) -> Result<()> {
    let mut client = IngestServiceClient::new(connect(Route::Direct(address), credentials).await?);
    // The reports are sent by a task of the connection's, which would outlive this future.
    let (_alive, dropped) = oneshot::channel::<()>();
    let mut answers = answer(client.stream_reports(reports.take_until(dropped))).await?;
    while let Some(answer) = answers.message().await.map_err(refused)? {
        handle_answer(answer);
    }
    Ok(())
}

/// With no credentials it is plaintext.
async fn connect(route: Route, credentials: Option<Credentials>) -> Result<Connection> {
    let scheme = if credentials.is_some() { "https" } else { "http" };
    let authority = match route {
        Route::Direct(address) => address.to_string(),
        Route::Tunnel(_) => "localhost".to_owned(),
    };
    // Without pings, a connection that goes silent would look healthy for ever.
    let mut endpoint = Endpoint::from_shared(format!("{scheme}://{authority}"))?
        .http2_keep_alive_interval(PING_EVERY)
        .keep_alive_timeout(TIMEOUT);
    if let Some(Credentials { ca, server_name, proof, .. }) = &credentials {
        let mut tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(ca));
        if let Proof::Certificate(identity) = proof {
            tls = tls.identity(identity.clone());
        }
        endpoint = endpoint.tls_config(tls.domain_name(server_name))?;
    }
    let channel = async {
        let Route::Tunnel(tunnel) = route else { return endpoint.connect().await };
        let mut tunnel = Some(TokioIo::new(tunnel));
        let once = move |_| {
            ready(tunnel.take().ok_or_else(|| io::Error::other("the port-forward has ended")))
        };
        endpoint.connect_with_connector(tower::service_fn(once)).await
    };
    let channel = in_time(async { channel.await.map_err(root_cause) }).await?;
    Ok(InterceptedService::new(channel, Bearer(credentials)))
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
