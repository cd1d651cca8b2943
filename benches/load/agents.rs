//! Stand-ins for agents. Each has a TLS connection and a token of its own, and keeps an agent's pace.

use std::{
    collections::BTreeMap,
    mem,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use partywall::v1::{self, ingest_service_client::IngestServiceClient};
use tokio::{
    sync::{oneshot, watch},
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;
use tonic::{Request, metadata::AsciiMetadataValue, transport::Endpoint};

use crate::{
    fleet,
    stage::PATIENCE,
    support::{grpc::RUNTIME, within},
};

const TIMEOUT: Duration = Duration::from_secs(10);

/// How many attempts and streams have ended, by cause.
static FAILURES: Mutex<BTreeMap<String, usize>> = Mutex::new(BTreeMap::new());

pub(crate) struct Agents {
    endpoint: Endpoint,
    streaming: Arc<AtomicUsize>,
    by_number: BTreeMap<usize, (Agent, AbortOnDropHandle<()>)>,
}

#[derive(Clone)]
struct Agent {
    node: String,
    token: String,
    is_breached: watch::Sender<bool>,
    endpoint: Endpoint,
    streaming: Arc<AtomicUsize>,
}

impl Agents {
    pub(crate) fn new(endpoint: Endpoint) -> Self {
        let endpoint = endpoint.http2_keep_alive_interval(2 * TIMEOUT).keep_alive_timeout(TIMEOUT);
        Self { endpoint, streaming: Arc::default(), by_number: BTreeMap::new() }
    }

    pub(crate) fn add(&mut self, number: usize, token: String) {
        let agent = Agent {
            node: fleet::node_name(number),
            token,
            is_breached: watch::Sender::new(fleet::is_breached(number)),
            endpoint: self.endpoint.clone(),
            streaming: Arc::clone(&self.streaming),
        };
        self.by_number.insert(number, (agent.clone(), agent.start()));
    }

    pub(crate) fn remove(&mut self, number: usize) {
        self.by_number.remove(&number);
    }

    pub(crate) fn set_breached(&self, number: usize, is_breached: bool) {
        self.by_number[&number].0.is_breached.send_replace(is_breached);
    }

    /// Waits until each has a stream. Says how long that took, and what has failed since the last time.
    pub(crate) fn await_all(&self) -> String {
        let (start, all) = (Instant::now(), self.by_number.len());
        within(PATIENCE, "the agents", || (self.streaming.load(Relaxed) == all).then_some(()));
        format!("after {:.1?}, with failures {:?}", start.elapsed(), failures())
    }

    /// One after the other, without the random wait that real agents begin with.
    pub(crate) fn reconnect(&mut self, between: Duration) {
        self.streaming = Arc::default();
        for (agent, task) in self.by_number.values_mut() {
            agent.streaming = Arc::clone(&self.streaming);
            *task = agent.clone().start();
            thread::sleep(between);
        }
    }
}

pub(crate) fn failures() -> BTreeMap<String, usize> {
    mem::take(&mut FAILURES.lock().unwrap())
}

impl Agent {
    fn start(self) -> AbortOnDropHandle<()> {
        AbortOnDropHandle::new(RUNTIME.spawn(async move {
            for failures in 0.. {
                if let Err(error) = self.stream().await {
                    *FAILURES
                        .lock()
                        .unwrap()
                        .entry(format!("{:.120}", error.to_string()))
                        .or_default() += 1;
                }
                let wait = Duration::from_millis(500 << failures.min(4));
                sleep(wait.mul_f64(1.0 + fastrand::f64())).await;
            }
        }))
    }

    async fn stream(&self) -> Result<()> {
        let start = (self.node.clone(), self.is_breached.subscribe(), Duration::ZERO);
        let reports = stream::unfold(start, async |(node, mut changes, wait)| {
            let _ = timeout(wait, changes.changed()).await;
            let report = Some(report(*changes.borrow_and_update()));
            let request = v1::StreamReportsRequest { node: node.clone(), report, ..<_>::default() };
            Some((request, (node, changes, Duration::from_millis(fastrand::u64(9000..11_000)))))
        });
        let (_alive, dropped) = oneshot::channel::<()>();
        let mut call = Request::new(reports.take_until(dropped));
        let mut token: AsciiMetadataValue = format!("Bearer {}", self.token).parse()?;
        token.set_sensitive(true);
        call.metadata_mut().insert("authorization", token);
        let channel =
            timeout(TIMEOUT, self.endpoint.connect()).await.context("no connection")??;
        let mut client = IngestServiceClient::new(channel);
        let answer = timeout(TIMEOUT, client.stream_reports(call)).await.context("no answer")?;
        let mut answers = answer?.into_inner();
        answers.message().await?;
        self.streaming.fetch_add(1, Relaxed);
        let end = answers.try_for_each(async |_guidance| Ok(())).await;
        self.streaming.fetch_sub(1, Relaxed);
        Ok(end?)
    }
}

/// Of a node with 16 CPUs and two disks.
fn report(is_breached: bool) -> v1::Report {
    let about = |figure: f64| Some(figure * (0.9 + fastrand::f64() / 5.0));
    let steal = if is_breached { 0.3 } else { 0.004 };
    let disk = |(name, role): (&str, &str)| v1::Disk {
        name: name.into(),
        role: role.into(),
        model: Some("Amazon Elastic Block Store".into()),
        read_iops: about(90.0),
        write_iops: about(40.0),
        read_bytes_per_second: about(7e5),
        write_bytes_per_second: about(4e5),
        read_await_seconds: about(6e-4),
        write_await_seconds: about(9e-4),
        queue_depth: about(0.1),
        baseline_await_seconds: Some(7e-4),
        usual_await_seconds: [("small reads".into(), 6e-4), ("small writes".into(), 9e-4)].into(),
        ..<_>::default()
    };
    let pressure = |name: &str| v1::Pressure {
        resource: name.into(),
        some_ratio: 0.01,
        full_ratio: about(0.001),
    };
    let (cause, subject) = (v1::Cause::CpuSteal.into(), "cpu".to_owned());
    let message =
        "The hypervisor withholds 30% of CPU time, 43% of what the node asks for.".to_owned();
    let episode = v1::Episode {
        id: "e".into(),
        cause,
        subject: subject.clone(),
        evidence: message.clone(),
        hold_seconds: 300.0,
        ..<_>::default()
    };
    let reading = |(gauge, subject, unit, value): (&str, Option<&str>, &str, f64)| v1::Reading {
        gauge: gauge.into(),
        subject: subject.map(Into::into),
        unit: unit.into(),
        value: about(value),
        ..<_>::default()
    };
    let readings = [
        ("steal", None, "ratio", steal),
        ("await", Some("nvme0n1"), "seconds", 7e-4),
        ("await", Some("nvme1n1"), "seconds", 7e-4),
        ("busy", None, "ratio", 0.5),
        ("cpu pressure", None, "ratio", 0.01),
        ("io pressure", None, "ratio", 0.01),
        ("memory pressure", None, "ratio", 0.01),
    ];
    let finding =
        v1::Finding { cause, subject, message, severity: about(3.0).unwrap(), ..<_>::default() };
    v1::Report {
        state: if is_breached { v1::State::Breached } else { v1::State::Ok }.into(),
        episode: is_breached.then_some(episode),
        findings: is_breached.then_some(finding).into_iter().collect(),
        signals: Some(v1::Signals {
            cpu_busy_ratio: about(0.5),
            cpu_steal_ratio: about(steal),
            steal_ratio_by_cpu: (0..16).filter_map(|cpu| Some((cpu, about(steal)?))).collect(),
            pressure: ["cpu", "io", "memory"].map(pressure).into(),
            disks: [("nvme0n1", "system"), ("nvme1n1", "volume")].map(disk).into(),
            readings: readings.map(reading).into(),
            ..<_>::default()
        }),
        ..<_>::default()
    }
}
