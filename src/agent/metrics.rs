//! The agent's metrics. Rates and ratios are of the last five seconds.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use strum::VariantArray;

use super::shared::{Activity, Agent};
use crate::{
    detect::Status,
    model::{
        Cause, DiskSignals, Gauge, Guidance, Reading, Report, Resource, Signal, Signals, Space,
        State, marks::Hardness,
    },
    web::{Exposed, Scrape},
};

impl Exposed for Agent {
    fn describe(&self, scrape: &mut Scrape) {
        let status = &self.status.borrow().status;
        let report = &status.report;
        scrape.gauges(
            "node_info",
            "Always 1; the label is the Node.",
            ["node"],
            [([&self.node], 1.0)],
        );
        let pool = self.pool.borrow().clone().map(|pool| ([pool], 1.0));
        scrape.gauges("node_pool", "Always 1; the label is the pool of its Node.", ["pool"], pool);
        verdict(scrape, report);
        let taint =
            self.standalone.as_ref().map(|it| it.taint(&report.verdict, &self.config.policy()));
        scrape.gauge(
            "quarantined",
            "Without Kubernetes: 1 while the host should take no new work.",
            taint.map(|taint| f64::from(taint == Some(Hardness::Hard))),
        );
        scrape.certificate(self.certificate.borrow().map(|it| [it.from, it.until]));
        scrape.config(&self.config.state());
        harm(scrape, status);
        readings(scrape, &report.signals.readings);
        peers(scrape, self.guidance.borrow().as_ref());
        cpu_and_pressure(scrape, &report.signals);
        disks(scrape, &report.signals.disks);
        space_and_pods(scrape, &report.signals);
        activity(scrape, &self.activity);
    }

    /// Neither the API server nor the aggregator: their absence must not stall a rollout.
    fn awaited(&self) -> Option<&'static str> {
        (self.activity.samples.load(Relaxed) == 0).then_some("the first sample")
    }
}

fn verdict(scrape: &mut Scrape, report: &Report) {
    let is = |state: &State| f64::from(*state == report.verdict.state);
    scrape.gauges(
        "isolation_state",
        "1 for the node's present state, and 0 for the others.",
        ["state"],
        State::VARIANTS.iter().map(|state| ([<&str>::from(state)], is(state))),
    );
    scrape.gauges(
        "finding",
        "1 for each finding that holds now.",
        ["cause", "subject"],
        report.findings.iter().map(|finding| ([finding.cause.as_ref(), &*finding.subject], 1.0)),
    );
    scrape.gauges(
        "episode_relapses",
        "Relapses in the open episode.",
        ["cause"],
        report.verdict.episode.iter().map(|open| ([open.cause.as_ref()], open.relapses.into())),
    );
    let series = |signals: &[Signal], value| {
        signals.iter().map(|s| ([s.to_string()], value)).collect::<Vec<_>>()
    };
    scrape.gauges(
        "signal_available",
        "1 if the node offers the signal, and 0 for a blind spot.",
        ["signal"],
        [series(&report.signals.offered, 1.0), series(&report.blind_spots, 0.0)].concat(),
    );
}

fn harm(scrape: &mut Scrape, status: &Status) {
    // From zero, or `increase` would miss a cause's first loss.
    let measured = Cause::known().filter(|cause| cause.info().harm.is_some());
    let lost = |cause| status.lost_seconds.get(&cause).copied().unwrap_or(0.0);
    let help = "Time that work has lost, in seconds of the whole node, one disk or one pod.";
    scrape.counters(
        "lost_seconds_total",
        help,
        ["cause"],
        measured.map(|it| ([it.to_string()], lost(it))),
    );
    let help = "The times that the whole machine stood still for over half a second.";
    scrape.counter("pauses_total", help, status.pauses.count as f64);
    let harm = status.report.verdict.episode.as_ref().and(status.report.harm.as_ref());
    scrape.gauges(
        "episode_lost_ratio",
        "The share of its time that work has lost in the open episode.",
        ["cause"],
        harm.and_then(|harm| Some(([harm.cause.as_ref()], harm.lost_ratio()?))),
    );
    scrape.gauges(
        "episode_harm_duration_seconds",
        "From the first sign of the open episode's fault to its latest.",
        ["cause"],
        harm.map(|harm| ([harm.cause.as_ref()], harm.over_seconds)),
    );
}

fn readings(scrape: &mut Scrape, readings: &[Reading]) {
    for gauge in Gauge::known() {
        let info = gauge.info();
        let mut export = |metric: Option<[&str; 2]>, figure: fn(&Reading) -> Option<f64>| {
            let Some([name, help]) = metric else { return };
            let own = readings.iter().filter(|reading| reading.gauge == gauge);
            let mut series = own
                .filter_map(|it| Some(([it.subject.as_deref().unwrap_or_default()], figure(it)?)));
            match info.label {
                Some(label) => scrape.gauges(name, help, [label], series),
                None => scrape.gauge(name, help, series.next().map(|(_, value)| value)),
            }
        };
        export(info.metric, |reading| reading.value);
        export(info.baseline_metric, |reading| reading.baseline);
    }
}

fn peers(scrape: &mut Scrape, guidance: Option<&Guidance>) {
    let medians = guidance.into_iter().flat_map(|it| &it.peer_medians);
    let help = "The median of a gauge on the node's peers.";
    scrape.gauges(
        "peer_median",
        help,
        ["gauge"],
        medians.map(|it| ([it.gauge.to_string()], it.median)),
    );
}

fn cpu_and_pressure(scrape: &mut Scrape, signals: &Signals) {
    scrape.gauges(
        "per_cpu_steal_ratio",
        "Stolen time over one CPU's time.",
        ["cpu"],
        signals.steal_ratio_by_cpu.iter().map(|(id, ratio)| ([id.to_string()], *ratio)),
    );
    let stalls = signals.pressure.iter().flat_map(|stall| {
        let kinds = [("some", Some(stall.some_ratio)), ("full", stall.full_ratio)];
        kinds.into_iter().filter_map(|(kind, ratio)| Some(([stall.resource.into(), kind], ratio?)))
    });
    let help = "The share of time in which some task, or all tasks, waited for a resource.";
    scrape.gauges("pressure_stall_ratio", help, ["resource", "kind"], stalls);
}

fn disks(scrape: &mut Scrape, disks: &[DiskSignals]) {
    let roles = disks.iter().map(|disk| ([&*disk.name, disk.role.into()], 1.0));
    scrape.gauges("disk_info", "1 for each leaf disk.", ["device", "role"], roles);

    let mut by_direction = |name, help, of: fn(&DiskSignals) -> [Option<f64>; 2]| {
        let series = disks.iter().flat_map(|disk| {
            let values = ["read", "write"].into_iter().zip(of(disk));
            values.filter_map(|(direction, value)| Some(([&*disk.name, direction], value?)))
        });
        scrape.gauges(name, help, ["device", "direction"], series);
    };
    by_direction("disk_requests_per_second", "Requests completed.", |disk| {
        [disk.read_iops, disk.write_iops]
    });
    by_direction("disk_bytes_per_second", "Bytes transferred.", |disk| {
        [disk.read_bytes_per_second, disk.write_bytes_per_second]
    });
    by_direction("disk_await_seconds", "Mean time from submission to completion.", |disk| {
        [disk.read_await_seconds, disk.write_await_seconds]
    });

    let mut by_device = |name, help, of: fn(&DiskSignals) -> Option<f64>| {
        let series = disks.iter().filter_map(|disk| Some(([&*disk.name], of(disk)?)));
        scrape.gauges(name, help, ["device"], series);
    };
    by_device("disk_queue_depth", "Mean requests outstanding.", |disk| disk.queue_depth);
    by_device("ssd_temperature_celsius", "A local SSD's temperature.", |disk| {
        disk.temperature_celsius
    });
    by_device("ssd_worn_ratio", "The share of its rated endurance that is used.", |disk| {
        disk.worn_ratio
    });
}

fn space_and_pods(scrape: &mut Scrape, signals: &Signals) {
    let spaces = |of: fn(&Space) -> f64| {
        signals.spaces.iter().map(move |space| ([&*space.mount], of(space)))
    };
    scrape.gauges(
        "mount_size_bytes",
        "The size of a configured mount.",
        ["mount"],
        spaces(|s| s.size_bytes),
    );
    scrape.gauges(
        "mount_free_bytes",
        "Its space that is free to pods.",
        ["mount"],
        spaces(|s| s.free_bytes),
    );
    let stalled = Resource::WITH_PRESSURE.iter().map(|resource| {
        let pods = signals.stalled_pods.iter().filter(|pod| pod.resource == *resource);
        ([<&str>::from(resource)], pods.count() as f64)
    });
    let help = "Pods that are stalled with no clear offender, up to 10.";
    let known = Cause::StarvedPod.info().signals.iter().any(|it| signals.offered.contains(it));
    scrape.gauges("stalled_pods", help, ["resource"], stalled.filter(|_| known));
}

fn activity(scrape: &mut Scrape, activity: &Activity) {
    let read = |count: &AtomicU64| count.load(Relaxed) as f64;
    scrape.counter("samples_total", "Samples taken.", read(&activity.samples));
    let seconds = read(&activity.sampling_nanos) / 1e9;
    scrape.counter("sampling_seconds_total", "Time spent from read to verdict.", seconds);
    let help = "Time in which the agent was stalled, and took no sample.";
    scrape.counter("sampling_gap_seconds_total", help, read(&activity.gap_millis) / 1e3);
    scrape.counters(
        "node_writes_total",
        "Attempts to change the Node's marks.",
        ["result"],
        activity.writes.by_result(),
    );
    let help = "Aggregator replicas that take this agent's reports.";
    scrape.gauge("aggregator_streams", help, activity.open_streams() as f64);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{agent::Measurer, host::LiveHost};

    #[tokio::test]
    async fn the_reference_has_each_metric() {
        let host = LiveHost::new("/".as_ref()).unwrap();
        let (measurer, _) = Measurer::new(<_>::default(), "a".into(), host, None).unwrap();
        Scrape::assert_documented(&*measurer.agent(), "The agent");
    }
}
