//! What this host lets an agent see. A running agent is asked, since its sandbox may hide what this
//! user can see. The details come from measuring the host for a second.

use std::{net::SocketAddr, path::Path, time::Duration};

use anyhow::Result;

use super::agent::{AgentSignals, USUAL_ADDRESS};
use crate::{
    config::Config,
    detect::{Monitor, Rates},
    host::{LiveHost, Sampler, Ticker},
    model::{
        Cause, Report, Signal,
        text::{count, percent},
    },
    present::{Check, Level},
};

/// The first gives counters, the second rates, and by the third the slow calls have answered.
const SAMPLES: usize = 3;
const INTERVAL: Duration = Duration::from_millis(600);

pub(super) async fn check(
    root: &Path,
    agent: Option<SocketAddr>,
    config: &Config,
) -> Result<Vec<Check>> {
    let of_agent = match agent {
        Some(address) => Some(AgentSignals::ask(address)?),
        None if root == Path::new("/") => AgentSignals::ask(USUAL_ADDRESS).ok(),
        None => None,
    };
    let (mut host, mut ticker) = (LiveHost::new(root)?, Ticker::every(INTERVAL)?);
    let (mut sampler, mut monitor) = (Sampler::new(config), Monitor::new(config, 0));
    let mut rates = Rates::default();
    for _ in 0..SAMPLES {
        rates = monitor.sample(sampler.sample_all(&mut host, ticker.tick().await));
    }
    let report = &monitor.status().report;
    let (seen_by, AgentSignals { offered, blind }) = if let Some(signals) = of_agent {
        ("The agent that runs here.", signals)
    } else {
        // A probe that runs has only yet to learn.
        let is_learning = |signal: &Signal| *signal == Signal::Probe && rates.probe.is_some();
        let (learning, blind): (Vec<_>, Vec<_>) =
            report.blind_spots.iter().copied().partition(is_learning);
        let offered = [&report.signals.offered[..], &learning].concat();
        (
            "This user, since no agent was reached. One may see less.",
            AgentSignals { offered, blind },
        )
    };

    let seen = offered.iter().map(|it| {
        let is_unknown_here = *it != Signal::Probe && !report.signals.offered.contains(it);
        let detail =
            if is_unknown_here { "It is offered.".to_owned() } else { detail(*it, report, &rates) };
        Level::Ok.of(it.as_ref(), detail)
    });
    let missing = blind.iter().map(|it| Level::Warning.of(it.as_ref(), it.remedy()));
    let useless = (!offered.iter().any(|signal| Cause::some_shows_in(*signal))).then(|| {
        let message =
            "No signal could show a breach. Is --host-root the directory with proc/ and sys/?";
        Level::Failure.of("verdict", message)
    });
    Ok([Level::Ok.of("seen-by", seen_by)]
        .into_iter()
        .chain(seen)
        .chain(missing)
        .chain(useless)
        .collect())
}

#[allow(clippy::match_wildcard_for_single_variants, reason = "a new signal needs no detail")]
fn detail(signal: Signal, Report { signals, .. }: &Report, rates: &Rates) -> String {
    let list = |items: Vec<String>| format!("{}.", items.join(", "));
    match signal {
        Signal::Steal => format!(
            "The hypervisor reports it: {} of {} now.",
            percent(signals.cpu_steal_ratio.unwrap_or_default()),
            count(rates.cpu.each.len(), "CPU")
        ),
        Signal::Probe => "It stands in for steal, after a minute of learning.".to_owned(),
        Signal::Pressure => {
            list(signals.pressure.iter().map(|it| it.resource.to_string()).collect())
        }
        Signal::Disks => {
            list(signals.disks.iter().map(|it| format!("{} ({})", it.name, it.role)).collect())
        }
        Signal::Mounts => "Pods' volumes can be told from the node's own disks.".to_owned(),
        Signal::PodUsage => {
            let pods = rates.pods.clone().unwrap_or_default();
            let occupant = pods.usage.first().map(|it| it.occupant).unwrap_or_default();
            format!("{} found.", count(pods.found, occupant.into()))
        }
        Signal::PodPressure => "Victims can be told by their stalls.".to_owned(),
        Signal::PodThreads => "Victims can be told by their threads' wait for a CPU.".to_owned(),
        Signal::PodIo | Signal::PodMemory => "Every cgroup counts it.".to_owned(),
        Signal::SsdTemperature | Signal::SsdSmart => "Read from every local SSD.".to_owned(),
        Signal::SsdSpace => list(signals.spaces.iter().map(|it| it.mount.clone()).collect()),
        _ => "It is offered.".to_owned(),
    }
}
