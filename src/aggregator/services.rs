//! The gRPC services, answered from the hub.

use std::{future::ready, sync::Arc};

use futures::{StreamExt, TryStreamExt, stream, stream::BoxStream};
use tokio_stream::wrappers::BroadcastStream;
use tonic::{Request, Response, Status, Streaming};

use super::{Hub, hub::Change, record::Record};
use crate::rpc::v1::{
    self, ingest_service_server::IngestService, query_service_server::QueryService,
    watch_response::Item,
};

type Answer<T> = Result<Response<T>, Status>;

#[derive(Clone, Debug)]
pub(super) struct Services(pub Arc<Hub>);

impl Services {
    fn check_ready(&self) -> Result<(), Status> {
        let waiting = || Status::unavailable("the aggregator has not read the cluster yet");
        self.0.plan().map(drop).ok_or_else(waiting)
    }

    fn plan(&self) -> v1::Plan {
        self.0.plan().map(|plan| v1::Plan::of(&plan)).unwrap_or_default()
    }

    fn take(&self, node: &str, request: v1::StreamReportsRequest) -> Result<(), Status> {
        if request.node != node {
            return Err(Status::invalid_argument("a stream reports on one node only"));
        }
        let report =
            request.report.ok_or_else(|| Status::invalid_argument("there is no report"))?;
        if !report.findings.iter().all(|finding| finding.severity.is_finite()) {
            return Err(Status::invalid_argument("a finding's severity is not a number"));
        }
        let taken = self.0.take_report(self.0.now(), node, report, request.host);
        taken.then_some(()).ok_or_else(|| no_such_node(node))
    }
}

fn no_such_node(name: &str) -> Status {
    Status::not_found(format!("the cluster has no Node {name:.253}"))
}

#[tonic::async_trait]
impl IngestService for Services {
    type StreamReportsStream = BoxStream<'static, Result<v1::StreamReportsResponse, Status>>;

    async fn stream_reports(
        &self,
        request: Request<Streaming<v1::StreamReportsRequest>>,
    ) -> Answer<Self::StreamReportsStream> {
        self.check_ready()?;
        let services = self.clone();
        let mut node = None;
        let answers = request.into_inner().try_filter_map(move |request| {
            let accepted = node.is_none().then_some(v1::StreamReportsResponse {});
            let node = node.get_or_insert_with(|| request.node.clone());
            ready(services.take(node, request).map(|()| accepted))
        });
        Ok(Response::new(answers.boxed()))
    }
}

#[tonic::async_trait]
impl QueryService for Services {
    type WatchStream = BoxStream<'static, Result<v1::WatchResponse, Status>>;

    async fn list_nodes(&self, _: Request<v1::ListNodesRequest>) -> Answer<v1::ListNodesResponse> {
        self.check_ready()?;
        Ok(Response::new(v1::ListNodesResponse { nodes: self.0.each_node(Record::summary) }))
    }

    async fn list_pools(&self, _: Request<v1::ListPoolsRequest>) -> Answer<v1::ListPoolsResponse> {
        self.check_ready()?;
        Ok(Response::new(v1::ListPoolsResponse { pools: self.0.pools() }))
    }

    async fn get_node(&self, request: Request<v1::GetNodeRequest>) -> Answer<v1::GetNodeResponse> {
        self.check_ready()?;
        let name = request.into_inner().name;
        self.0.node(&name).map(Response::new).ok_or_else(|| no_such_node(&name))
    }

    async fn get_plan(&self, _: Request<v1::GetPlanRequest>) -> Answer<v1::GetPlanResponse> {
        self.check_ready()?;
        Ok(Response::new(v1::GetPlanResponse { plan: Some(self.plan()) }))
    }

    async fn watch(&self, _: Request<v1::WatchRequest>) -> Answer<Self::WatchStream> {
        self.check_ready()?;
        // Subscribed before the snapshot is taken, so that nothing can fall between the two.
        let changes = BroadcastStream::new(self.0.subscribe());
        let nodes = self.0.each_node(Record::summary).into_iter().map(Item::Node);
        let snapshot = nodes.chain([Item::Plan(self.plan()), Item::Synced(v1::Synced {})]);
        let services = self.clone();
        let changes = changes.map(move |change| match change {
            Ok(Change::Item(item)) => Ok(Arc::unwrap_or_clone(item)),
            Ok(Change::Plan) => Ok(Item::Plan(services.plan())),
            Err(_) => Err(Status::resource_exhausted("this consumer fell behind; watch again")),
        });
        let items = stream::iter(snapshot.map(Ok)).chain(changes);
        Ok(Response::new(items.map_ok(|item| v1::WatchResponse { item: Some(item) }).boxed()))
    }
}
