//! The gRPC service for agents.

use std::{sync::Arc, time::Duration};

use futures::{
    Stream, StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use tokio::{
    sync::{OwnedSemaphorePermit, watch},
    time::{Instant, sleep_until, timeout},
};
use tonic::{Request, Response, Status, Streaming};

use super::access::{Access, Caller, Verb};
use crate::{
    aggregator::{Hub, Standalone, hub::Rejection},
    model::Guidance,
    rpc::{
        v1::{self, ingest_service_server::IngestService},
        wire::{Twin, Wire},
    },
};

const FOR_THE_FIRST_REPORT: Duration = Duration::from_secs(10);
/// A stream ends after between this and twice this, so that none goes on with a token that is void.
const SHORTEST_LIFE: Duration = Duration::from_mins(30);

pub(crate) struct Ingest {
    pub hub: Arc<Hub>,
    /// `None` with `--plaintext`.
    pub access: Option<Arc<Access>>,
    pub standalone: Option<Arc<Standalone>>,
}

#[tonic::async_trait]
impl IngestService for Ingest {
    type StreamReportsStream = BoxStream<'static, Result<v1::StreamReportsResponse, Status>>;

    async fn stream_reports(
        &self,
        request: Request<Streaming<v1::StreamReportsRequest>>,
    ) -> Result<Response<Self::StreamReportsStream>, Status> {
        let hub = Arc::clone(&self.hub);
        self.open(request).await.map(Response::new).map_err(|status| hub.activity.refused(status))
    }
}

impl Ingest {
    async fn open(
        &self,
        request: Request<Streaming<v1::StreamReportsRequest>>,
    ) -> Result<<Self as IngestService>::StreamReportsStream, Status> {
        let (caller, mut requests) = (Caller::of(&request), request.into_inner());
        if let Some((standalone, peer)) = self.standalone.as_ref().zip(caller.peer()) {
            standalone.note_certificate(&self.hub, &peer);
        }
        let bound_to = match &self.access {
            Some(access) => Some((access.admit(&caller, Verb::Create).await?, access.proof())),
            None => None,
        };
        self.hub.check_ready()?;
        let first = timeout(FOR_THE_FIRST_REPORT, requests.message()).await.unwrap_or(Ok(None))?;
        let first = first.ok_or_else(|| Status::invalid_argument("the stream has no report"))?;
        let node = first.node.clone();
        if let Some((own, proof)) = bound_to.filter(|(own, _)| own.as_ref() != Some(&node)) {
            let own = own.map_or("no node".to_owned(), |own| format!("node {own}"));
            return Err(Status::permission_denied(format!("the {proof} is bound to {own}")));
        }
        let (hub, standalone) = (Arc::clone(&self.hub), self.standalone.clone());
        let reporter = first.reporter.as_ref().map(|it| it.id.clone()).unwrap_or_default();
        take(&hub, standalone.as_deref(), &node, first)?;
        let opened = hub.with_node(&node, |state, _| state.open_stream());
        let (open, guidance) = opened
            .flatten()
            .ok_or_else(|| Status::resource_exhausted("this node has too many streams"))?;
        let answers = answers(&hub, standalone.as_deref(), &node, guidance);

        let agent = Connected { hub, standalone, node, reporter, _counts_while_it_lives: open };
        let end = Instant::now() + SHORTEST_LIFE.mul_f64(1.0 + fastrand::f64());
        let exchange = Box::new(Exchange { agent, requests, answers: answers.boxed(), end });
        Ok(stream::try_unfold(exchange, async |mut exchange| {
            Ok(exchange.next_answer().await?.map(|answer| (answer, exchange)))
        })
        .boxed())
    }
}

/// Both directions of one stream. There is one for each node, so it holds no message while it waits.
struct Exchange {
    agent: Connected,
    requests: Streaming<v1::StreamReportsRequest>,
    answers: BoxStream<'static, Result<v1::StreamReportsResponse, Status>>,
    end: Instant,
}

impl Exchange {
    /// Takes reports until an answer is due. It ends with the agent's side, or when its time is up.
    async fn next_answer(&mut self) -> Result<Option<v1::StreamReportsResponse>, Status> {
        loop {
            tokio::select! {
                biased;
                Some(answer) = self.answers.next() => return answer.map(Some),
                () = sleep_until(self.end) => return Ok(None),
                request = self.requests.next() => {
                    let Some(request) = request else { return Ok(None) };
                    let taken = request.and_then(|request| self.agent.take(request));
                    taken.map_err(|status| self.agent.hub.activity.refused(status))?;
                }
            }
        }
    }
}

/// The first, and then one for each change.
fn answers(
    hub: &Hub,
    standalone: Option<&Standalone>,
    node: &str,
    guidance: watch::Receiver<Guidance>,
) -> impl Stream<Item = Result<v1::StreamReportsResponse, Status>> + use<> {
    let steerings = match standalone {
        Some(standalone) => standalone.steering_of(node).map_ok(Some).boxed(),
        None => stream::iter([Ok(None)]).boxed(),
    };
    let new_guidance = stream::unfold(guidance.clone(), async |mut guidance| {
        guidance.changed().await.ok().map(|()| (Ok(None), guidance))
    });
    let mut earlier = hub.earlier_episode(node);
    stream::select(steerings, new_guidance).map_ok(move |steering| v1::StreamReportsResponse {
        steering,
        earlier: earlier.take().to_wire(),
        guidance: guidance.borrow().clone().to_wire(),
    })
}

/// An agent's stream. The hub hears at once when it ends.
struct Connected {
    hub: Arc<Hub>,
    standalone: Option<Arc<Standalone>>,
    node: String,
    reporter: String,
    _counts_while_it_lives: OwnedSemaphorePermit,
}

impl Connected {
    fn take(&self, request: v1::StreamReportsRequest) -> Result<(), Status> {
        take(&self.hub, self.standalone.as_deref(), &self.node, request)
    }
}

impl Drop for Connected {
    fn drop(&mut self) {
        let Self { hub, standalone, node, reporter, .. } = self;
        if standalone.as_ref().is_none_or(|it| it.handle_end_of_stream(node, reporter)) {
            hub.handle_end_of_stream(node);
        }
    }
}

pub(crate) fn take_request(
    hub: &Hub,
    node: &str,
    request: v1::StreamReportsRequest,
) -> Result<(), Status> {
    take(hub, None, node, request)
}

fn take(
    hub: &Hub,
    standalone: Option<&Standalone>,
    node: &str,
    request: v1::StreamReportsRequest,
) -> Result<(), Status> {
    if request.node != node {
        return Err(Status::invalid_argument("a stream reports on one node only"));
    }
    let senseless =
        |field| Status::invalid_argument(format!("{field} is missing or out of bounds"));
    request.check().map_err(senseless)?;
    let report = request.report.and_then(v1::Report::read).ok_or_else(|| senseless("report"))?;
    match (standalone, request.place) {
        (Some(standalone), Some(place)) => {
            let reporter = request.reporter.unwrap_or_default();
            if !standalone.handle_report(hub, node, place, &reporter, &report.verdict)? {
                return Ok(());
            }
        }
        (None, None) => {}
        _ => {
            return Err(Status::failed_precondition(
                "give --standalone to both roles, or to neither",
            ));
        }
    }
    hub.take_report(hub.now(), node, report, request.host.and_then(v1::Host::read)).map_err(
        |rejection| match rejection {
            Rejection::NoSuchNode => {
                Status::not_found(format!("the cluster has no Node {node:.253}"))
            }
            Rejection::TooOften => Status::resource_exhausted("this node reports too often"),
        },
    )
}
