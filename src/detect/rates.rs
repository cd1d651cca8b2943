//! What happened between two readings.
//!
//! Each part keeps amounts together with the time that they took, so that intervals add up to a
//! window. A part whose counters are not consistent is unknown for that interval.

use std::{sync::Arc, time::Duration};

use super::{
    Burst, IoWork, Lateness, LoopTimes,
    call::Answers,
    counters::Counters,
    neighbours::{CpuRates, DiskRates, NetworkRates, PodRates, PodUsage},
    stall::{ByResource, StallTime},
};

#[derive(Clone, Debug, Default)]
pub(crate) struct Rates {
    pub span: Duration,
    /// The part of the span by which this sample was late, with no excuse of the agent's own.
    pub delay: Option<Duration>,
    pub cpu: CpuRates,
    pub pressure: ByResource<Option<StallTime>>,
    pub disks: Vec<DiskRates>,
    pub sees_mounts: bool,
    pub devices_of_mounts: Vec<Option<String>>,
    pub answers: Answers,
    pub probe: Option<Lateness>,
    pub burst: Option<Burst>,
    /// Since pods were last read, if they were read now.
    pub pods: Option<PodRates>,
    /// The same for the network.
    pub network: Option<NetworkRates>,
    pub loops: Option<LoopTimes>,
}

impl Rates {
    pub(crate) fn between(before: &Counters, after: &Counters) -> Self {
        let span = after.at.since(before.at);
        let cpu = match (&before.cpu, &after.cpu) {
            (Some(before), Some(after)) => CpuRates::between(before, after, span),
            _ => CpuRates::default(),
        };
        let pressure = std::array::from_fn(|resource| {
            StallTime::between(before.pressure[resource]?, after.pressure[resource]?, span)
        });
        let disks = after.disks.iter().enumerate().map(|(at, now)| {
            // It is nearly always in the same place.
            let mut places = before.disks.get(at).into_iter().chain(&before.disks);
            let earlier = places.find(|earlier| earlier.disk.name == now.disk.name);
            let both = earlier.and_then(|earlier| earlier.io).zip(now.io);
            DiskRates {
                disk: Arc::clone(&now.disk),
                work: both.and_then(|(before, after)| IoWork::between(&before, &after, span)),
                in_flight: now.io.map_or(0, |io| io.in_flight),
                health: now.health,
            }
        });
        let pods = after.pods.as_ref().map(|now| PodRates {
            found: now.pods.len(),
            usage: before
                .pods
                .as_ref()
                .map(|earlier| PodUsage::between(earlier, now))
                .unwrap_or_default(),
        });
        Self {
            span,
            delay: after.delay,
            cpu,
            pressure,
            disks: disks.collect(),
            sees_mounts: after.sees_mounts,
            devices_of_mounts: after.devices_of_mounts.clone(),
            answers: after.answers.clone(),
            probe: after.probe,
            burst: after.burst,
            pods,
            network: (after.network.as_ref())
                .map(|now| NetworkRates::between(before.network.as_ref(), now)),
            loops: after.loops,
        }
    }
}
