//! The gRPC service for consumers, answered from the hub.

use std::{
    future::ready,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use futures::{Stream, StreamExt, TryStreamExt, stream, stream::BoxStream};
use tokio::time::sleep;
use tokio_stream::wrappers::BroadcastStream;
use tonic::{Request, Response, Status, metadata::MetadataMap};

use super::{
    Hub,
    access::Access,
    feed::Change,
    filter::Filter,
    limits::{Open, Pace, Streams},
    record::Record,
};
use crate::rpc::v1::{self, query_service_server::QueryService, watch_response::Item};

/// Of all consumers together.
const CALLS_A_SECOND: u32 = 50;
const CALLS_AT_ONCE: u32 = 200;
const MOST_WATCHES: usize = 64;
const REVIEW_A_WATCH_EVERY: Duration = Duration::from_mins(5);
const FELL_BEHIND: &str = "this consumer fell behind; watch again";

type Answer<T> = Result<Response<T>, Status>;

pub(super) struct Queries {
    pub hub: Arc<Hub>,
    /// `None` with `--plaintext`.
    pub access: Option<Arc<Access>>,
    pub pace: Mutex<Pace>,
    pub watches: Streams,
}

impl Queries {
    async fn admit(&self, call: &MetadataMap, verb: &'static str) -> Result<(), Status> {
        let admitted = async {
            if let Some(access) = &self.access {
                access.admit(call, verb).await?;
            }
            let mut pace = self.pace.lock().unwrap_or_else(PoisonError::into_inner);
            if !pace.allows(self.hub.now(), CALLS_A_SECOND, CALLS_AT_ONCE) {
                return Err(Status::resource_exhausted("consumers call too often; use Watch"));
            }
            self.hub.check_ready()
        };
        admitted.await.map_err(|status| self.hub.activity.refused(status))
    }
}

fn plan(hub: &Hub) -> v1::Plan {
    hub.plan().map(|plan| v1::Plan::of(&plan)).unwrap_or_default()
}

fn snapshot_and_changes(hub: Arc<Hub>, open: Open) -> impl Stream<Item = Result<Item, Status>> {
    // Subscribed before the snapshot is taken, so that nothing can fall between the two.
    let changes = BroadcastStream::new(hub.feed.subscribe());
    let nodes = hub.each_node(Record::summary).into_iter().map(Item::Node);
    let snapshot = nodes.chain([Item::Plan(plan(&hub)), Item::Synced(v1::Synced {})]);
    let changes = changes.filter_map(move |change| {
        let _counts_while_it_lives = &open;
        ready(match change {
            Ok(Change::Item(item)) => Some(Ok(Arc::unwrap_or_clone(item))),
            Ok(Change::LargeNode(name)) => hub.with_node(&name, |it, _| {
                Ok(Item::Node(it.summary(hub.policy_of(it).mode, hub.now())))
            }),
            Ok(Change::Plan) => Some(Ok(Item::Plan(plan(&hub)))),
            Err(_) => Some(Err(Status::resource_exhausted(FELL_BEHIND))),
        })
    });
    stream::iter(snapshot.map(Ok)).chain(changes)
}

/// Ends once the token has expired or has lost its right. An API server that is away is neither.
async fn revocation(access: Option<Arc<Access>>, call: MetadataMap) -> Status {
    let Some(access) = access else { return std::future::pending().await };
    loop {
        sleep(REVIEW_A_WATCH_EVERY).await;
        match access.admit(&call, "watch").await {
            Err(status) if status.code() != tonic::Code::Unavailable => return status,
            _ => {}
        }
    }
}

#[tonic::async_trait]
impl QueryService for Queries {
    type WatchStream = BoxStream<'static, Result<v1::WatchResponse, Status>>;

    async fn list_nodes(
        &self,
        call: Request<v1::ListNodesRequest>,
    ) -> Answer<v1::ListNodesResponse> {
        self.admit(call.metadata(), "list").await?;
        Ok(Response::new(v1::ListNodesResponse { nodes: self.hub.each_node(Record::summary) }))
    }

    async fn list_pools(
        &self,
        call: Request<v1::ListPoolsRequest>,
    ) -> Answer<v1::ListPoolsResponse> {
        self.admit(call.metadata(), "list").await?;
        let (pools, mode) = (self.hub.pools(), self.hub.policy.mode.to_string());
        let blockers =
            self.hub.plan().unwrap_or_default().blockers.iter().map(v1::Step::of).collect();
        Ok(Response::new(v1::ListPoolsResponse { pools, mode, blockers, demo: self.hub.is_a_demo }))
    }

    async fn get_node(&self, call: Request<v1::GetNodeRequest>) -> Answer<v1::GetNodeResponse> {
        self.admit(call.metadata(), "get").await?;
        let name = call.into_inner().name;
        let missing = || Status::not_found(format!("the cluster has no Node {name:.253}"));
        self.hub.node(&name).map(Response::new).ok_or_else(missing)
    }

    async fn get_plan(&self, call: Request<v1::GetPlanRequest>) -> Answer<v1::GetPlanResponse> {
        self.admit(call.metadata(), "get").await?;
        Ok(Response::new(v1::GetPlanResponse { plan: Some(plan(&self.hub)) }))
    }

    async fn watch(&self, call: Request<v1::WatchRequest>) -> Answer<Self::WatchStream> {
        self.admit(call.metadata(), "watch").await?;
        let too_many =
            || self.hub.activity.refused(Status::resource_exhausted("there are too many watches"));
        let open = self.watches.open("", MOST_WATCHES).ok_or_else(too_many)?;
        let hub = Arc::clone(&self.hub);
        // A replica that has just started would show every node as unknown.
        let items = stream::once(async move {
            hub.first_reports().await;
            snapshot_and_changes(hub, open)
        });
        let (call, _, wanted) = call.into_parts();
        let mut filter = Filter::new(wanted);
        let revoked = stream::once(revocation(self.access.clone(), call)).map(Err);
        let items = stream::select(items.flatten(), revoked);
        let items = items.try_filter_map(move |item| ready(Ok(filter.pass(item))));
        Ok(Response::new(items.map_ok(|item| v1::WatchResponse { item: Some(item) }).boxed()))
    }
}
