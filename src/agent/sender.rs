//! Keeps a stream of reports open to every aggregator replica.

use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
    net::SocketAddr,
    pin::pin,
    sync::Arc,
    time::Duration,
};

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::{Stream, StreamExt, stream};
use tokio::{
    sync::Notify,
    task::spawn_blocking,
    time::{Instant, sleep, sleep_until, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use super::shared::Agent;
use crate::{
    cluster::Cluster,
    host::host_facts,
    model::{Report, text::utc},
    rpc::{
        CredentialFiles,
        client::{Target, stream_reports},
        v1,
        validity::Validity,
        wire::Twin,
    },
};

const REPORT_EVERY: Duration = Duration::from_secs(10);
/// Whatever the sample interval, so that the aggregator's limit is never met.
const BETWEEN_REPORTS: Duration = Duration::from_millis(200);
const RESOLVE_EVERY: Duration = Duration::from_secs(30);
const SHORTEST_WAIT: Duration = Duration::from_millis(500);
/// Jitter can double it.
const LONGEST_WAIT: Duration = Duration::from_secs(8);

/// How the replicas are found.
pub(crate) enum Aggregators {
    Named(Target),
    /// A Service in the agent's own namespace.
    Behind(Cluster, String),
}

/// A task for each address. With no credentials they send plaintext.
pub(crate) struct Senders {
    agent: Arc<Agent>,
    credentials: Option<CredentialFiles>,
    host: v1::Host,
    failure: Arc<Notify>,
    tasks: BTreeMap<SocketAddr, AbortOnDropHandle<Infallible>>,
}

impl Senders {
    pub(crate) fn new(agent: Arc<Agent>, credentials: Option<CredentialFiles>) -> Self {
        let host = v1::Host::of(host_facts());
        Self { agent, credentials, host, failure: Arc::default(), tasks: BTreeMap::new() }
    }

    pub(crate) async fn follow_name(mut self, target: &Target) -> Infallible {
        let mut delays = backoff();
        loop {
            match target.resolve().await {
                Ok(addresses) => {
                    delays = backoff();
                    self.send_to(addresses);
                    // A replica that fails may have come back at another address.
                    let _ = timeout(RESOLVE_EVERY, self.failure.notified()).await;
                }
                Err(error) => {
                    tracing::warn!("{error:#}; will retry");
                    sleep(delays.next().unwrap_or(LONGEST_WAIT)).await;
                }
            }
        }
    }

    pub(super) async fn follow_service(mut self, cluster: &Cluster, name: &str) -> Infallible {
        let mut updates = pin!(cluster.watch_service(name));
        while let Some(addresses) = updates.next().await {
            if addresses.is_empty() {
                tracing::warn!(service = name, "no aggregator is ready");
            }
            self.send_to(addresses);
        }
        std::future::pending().await
    }

    fn send_to(&mut self, addresses: BTreeSet<SocketAddr>) {
        self.tasks.retain(|address, _| addresses.contains(address));
        for address in addresses {
            self.tasks.entry(address).or_insert_with(|| {
                let (agent, failure) = (Arc::clone(&self.agent), Arc::clone(&self.failure));
                let sender = keep_streaming(
                    agent,
                    address,
                    self.credentials.clone(),
                    self.host.clone(),
                    failure,
                );
                AbortOnDropHandle::new(tokio::spawn(sender))
            });
        }
    }
}

/// Jittered, so that a fleet that lost its aggregator does not return all at once.
fn backoff() -> impl Iterator<Item = Duration> {
    let delays =
        ExponentialBuilder::new().with_min_delay(SHORTEST_WAIT).with_max_delay(LONGEST_WAIT);
    delays.without_max_times().with_jitter().build()
}

async fn keep_streaming(
    agent: Arc<Agent>,
    address: SocketAddr,
    credentials: Option<CredentialFiles>,
    host: v1::Host,
    failure: Arc<Notify>,
) -> Infallible {
    let mut delays = backoff();
    let mut last_error = String::new();
    loop {
        let mut open = None;
        let handle_answer = |answer: v1::StreamReportsResponse| {
            if open.is_none() {
                tracing::info!(%address, "streaming to the aggregator");
                open = Some((Instant::now(), Arc::clone(&agent.activity.streams)));
            }
            if let Some(earlier) = answer.earlier {
                agent.earlier.send_replace(earlier.read());
            }
            agent.guidance.send_replace(answer.guidance.unwrap_or_default().read());
            if let Some((standalone, steering)) = agent.standalone.as_ref().zip(answer.steering) {
                standalone.handle_steering(steering);
            }
        };
        // The files may be on a disk that hangs.
        let files = credentials.clone();
        let read = spawn_blocking(move || files.as_ref().map(CredentialFiles::read).transpose());
        let ending = match read.await.expect("reading files does not panic") {
            Ok(read) => {
                note_certificate(
                    &agent,
                    read.as_ref().and_then(|it| it.validity),
                    last_error.is_empty(),
                );
                stream_reports(address, read, reports(&agent, host.clone()), handle_answer).await
            }
            Err(error) => Err(error),
        };
        if let Some((since, _counted)) = open {
            last_error.clear();
            // A stream that is accepted and at once refused must not be retried at full speed.
            if since.elapsed() > REPORT_EVERY {
                delays = backoff();
            }
        }
        // The aggregator ends a stream from time to time, to see a fresh token.
        let error = ending.err().map(|error| format!("{error:#}")).unwrap_or_default();
        if error != last_error && !error.is_empty() {
            tracing::warn!(%address, error, "cannot stream to the aggregator; will retry");
            last_error = error;
        }
        failure.notify_one();
        sleep(delays.next().unwrap_or(LONGEST_WAIT)).await;
    }
}

fn note_certificate(agent: &Agent, validity: Option<Validity>, may_warn: bool) {
    agent.certificate.send_replace(validity);
    let now = jiff::Timestamp::now().as_second();
    if let Some(validity) = validity.filter(|it| may_warn && it.ends_soon(now)) {
        tracing::warn!(end = utc(validity.until), "its certificate or its CA must be renewed");
    }
}

/// Always the latest report: one that a slow aggregator missed is not sent later.
fn reports(
    agent: &Arc<Agent>,
    host: v1::Host,
) -> impl Stream<Item = v1::StreamReportsRequest> + use<> {
    let start = (Arc::clone(agent), agent.status.subscribe(), Some(host));
    stream::unfold(Some(start), async |state| {
        let (agent, mut statuses, host) = state?;
        if host.is_none() {
            let earliest = Instant::now() + BETWEEN_REPORTS;
            tokio::select! {
                () = sleep(REPORT_EVERY.mul_f64(0.9 + fastrand::f64() / 5.0)) => {}
                _ = statuses.changed() => sleep_until(earliest).await,
            }
        }
        let report = statuses.borrow_and_update().status.report.clone();
        let report =
            Some(v1::Report::of(Report { config: agent.config.state(), ..report }).truncated());
        let place = agent.standalone.as_ref().map(|it| it.place.clone());
        let (node, is_stopping) = (agent.node.clone(), agent.is_stopping());
        let reporter = agent.standalone.as_ref().map(|it| it.reporter(is_stopping));
        let request = v1::StreamReportsRequest { node, report, host, place, reporter };
        Some((request, (!is_stopping).then_some((agent, statuses, None))))
    })
}
