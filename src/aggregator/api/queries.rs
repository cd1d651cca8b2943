//! The gRPC service for consumers, answered from the hub.

use std::{sync::Arc, time::Duration};

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use parking_lot::Mutex;
use tokio::{task::spawn_blocking, time::sleep};
use tonic::{Request, Response, Status};

use super::{
    access::{Access, Caller, Verb},
    watcher::Watcher,
};
use crate::{
    aggregator::{Hub, pace::Pace, state::NodeState},
    model::{Moment, Platform},
    rpc::{
        v1::{self, query_service_server::QueryService},
        wire::{Twin, Wire},
    },
    web::Shown,
};

/// Of all consumers together.
const CALLS_A_SECOND: u32 = 50;
const CALLS_AT_ONCE: u32 = 200;
const MOST_WATCHES: usize = 64;
const BETWEEN_TEST_NOTICES: Duration = Duration::from_secs(10);
const REVIEW_A_WATCH_EVERY: Duration = Duration::from_mins(5);

type Answer<T> = Result<Response<T>, Status>;

pub(crate) struct Queries {
    pub hub: Arc<Hub>,
    /// `None` with `--plaintext`.
    pub access: Option<Arc<Access>>,
    pub pace: Mutex<Pace>,
    /// Callers get one thread for previews between them.
    pub previewing: Arc<tokio::sync::Mutex<()>>,
    pub last_test_notice: Mutex<Option<Moment>>,
}

impl Queries {
    async fn admit(&self, caller: Caller, verb: Verb) -> Result<(), Status> {
        self.admit_for(caller, verb, None).await
    }

    /// An answer that tells only of one `namespace` is also for those who may list its pods.
    async fn admit_for(
        &self,
        caller: Caller,
        verb: Verb,
        namespace: Option<&str>,
    ) -> Result<(), Status> {
        let admitted = async {
            if let Some(access) = &self.access {
                match namespace {
                    Some(namespace) => access.admit_an_owner(&caller, verb, namespace).await?,
                    None => _ = access.admit(&caller, verb).await?,
                }
            }
            if !self.pace.lock().allows(self.hub.now(), CALLS_A_SECOND, CALLS_AT_ONCE) {
                return Err(Status::resource_exhausted("consumers call too often; use Watch"));
            }
            self.hub.check_ready()
        };
        admitted.await.map_err(|status| self.hub.activity.refused(status))
    }
}

/// Ends once the proof has expired or has lost its right. An API server that is away is neither.
async fn revocation(access: Option<Arc<Access>>, caller: Caller) -> Status {
    let Some(access) = access else { return std::future::pending().await };
    loop {
        sleep(REVIEW_A_WATCH_EVERY).await;
        match access.admit(&caller, Verb::Watch).await {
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
        self.admit(Caller::of(&call), Verb::List).await?;
        Ok(Response::new(v1::ListNodesResponse {
            nodes: self.hub.each_node(NodeState::summary).to_wire(),
        }))
    }

    async fn list_pools(
        &self,
        call: Request<v1::ListPoolsRequest>,
    ) -> Answer<v1::ListPoolsResponse> {
        self.admit(Caller::of(&call), Verb::List).await?;
        Ok(Response::new(self.hub.pools().to_wire()))
    }

    async fn get_node(&self, call: Request<v1::GetNodeRequest>) -> Answer<v1::GetNodeResponse> {
        self.admit(Caller::of(&call), Verb::Get).await?;
        let name = call.into_inner().name;
        let missing = || Status::not_found(format!("there is no Node {name:.253}"));
        self.hub.explain(&name).map(v1::GetNodeResponse::of).map(Response::new).ok_or_else(missing)
    }

    async fn get_plan(&self, call: Request<v1::GetPlanRequest>) -> Answer<v1::GetPlanResponse> {
        self.admit(Caller::of(&call), Verb::Get).await?;
        let plan = Arc::unwrap_or_clone(self.hub.plan().unwrap_or_default()).to_wire();
        Ok(Response::new(v1::GetPlanResponse { plan }))
    }

    async fn list_incidents(
        &self,
        call: Request<v1::ListIncidentsRequest>,
    ) -> Answer<v1::ListIncidentsResponse> {
        self.admit(Caller::of(&call), Verb::List).await?;
        let excerpt = self.hub.history(&call.into_inner().read().unwrap_or_default());
        Ok(Response::new(v1::ListIncidentsResponse::of(excerpt)))
    }

    async fn get_workload_history(
        &self,
        call: Request<v1::GetWorkloadHistoryRequest>,
    ) -> Answer<v1::GetWorkloadHistoryResponse> {
        let (caller, mut query) = (Caller::of(&call), call.into_inner().read().unwrap_or_default());
        query.workload = query.workload.to_string().parse().map_err(Status::invalid_argument)?;
        query.period.since.get_or_insert(0);
        self.admit_for(caller, Verb::List, Some(&query.workload.namespace)).await?;
        if self.hub.platform != Platform::Kubernetes {
            return Err(Status::failed_precondition(
                "only on Kubernetes does it know of workloads",
            ));
        }
        Ok(Response::new(v1::GetWorkloadHistoryResponse::of(self.hub.workload_history(&query))))
    }

    async fn preview_drain(
        &self,
        call: Request<v1::PreviewDrainRequest>,
    ) -> Answer<v1::PreviewDrainResponse> {
        self.admit(Caller::of(&call), Verb::Get).await?;
        let (hub, turn) = (Arc::clone(&self.hub), Arc::clone(&self.previewing).lock_owned().await);
        let preview = spawn_blocking(move || (hub.preview_a_drain(&call.get_ref().nodes), turn));
        let (nodes, _) = preview.await.map_err(|_| Status::internal("planning failed"))?;
        let nodes =
            nodes.map_err(|name| Status::not_found(format!("there is no Node {name:.253}")))?;
        Ok(Response::new(v1::PreviewDrainResponse { nodes: nodes.to_wire() }))
    }

    async fn send_test_notice(
        &self,
        call: Request<v1::SendTestNoticeRequest>,
    ) -> Answer<v1::SendTestNoticeResponse> {
        self.admit(Caller::of(&call), Verb::Get).await?;
        let now = self.hub.now();
        if self.last_test_notice.lock().is_some_and(|last| now.since(last) < BETWEEN_TEST_NOTICES) {
            return Err(Status::resource_exhausted(
                "a test notice has just been sent; wait ten seconds",
            ));
        }
        if self.hub.notifier.has_receivers() {
            *self.last_test_notice.lock() = Some(now);
        }
        let mut answer = v1::SendTestNoticeResponse::default();
        for result in self.hub.notifier.send_a_test(now).await {
            match result {
                Ok(receiver) => answer.delivered.push(receiver),
                Err(why) => answer.failures.push(why),
            }
        }
        Ok(Response::new(answer))
    }

    async fn watch(&self, call: Request<v1::WatchRequest>) -> Answer<Self::WatchStream> {
        self.admit(Caller::of(&call), Verb::Watch).await?;
        if self.hub.feed.watchers() >= MOST_WATCHES {
            let status = Status::resource_exhausted("there are too many watches");
            return Err(self.hub.activity.refused(status));
        }
        let (caller, wanted) = (Caller::of(&call), call.into_inner());
        let watcher = Watcher::new(Arc::clone(&self.hub), wanted)?;
        let items = stream::try_unfold(watcher, async |mut it| Ok(Some((it.next().await?, it))));
        let revoked = stream::once(revocation(self.access.clone(), caller)).map(Err);
        Ok(Response::new(stream::select(items, revoked).boxed()))
    }
}
