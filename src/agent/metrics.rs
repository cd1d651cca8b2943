//! The agent's metrics. Rates and ratios are of the last five seconds.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use strum::VariantArray;

use super::shared::{Activity, Agent};
use crate::{
    detect::Status,
    model::{Cause, DiskSignals, Hardness, Report, Resource, Signal, Signals, Space, State},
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
        verdict(scrape, report);
        let taint = self.standalone.as_ref().map(|it| it.taint(&report.verdict));
        scrape.gauge(
            "quarantined",
            "Without Kubernetes: 1 while the host should take no new work.",
            taint.map(|taint| f64::from(taint == Some(Hardness::Hard))),
        );
        scrape.certificate(self.certificate.borrow().map(|it| [it.from, it.until]));
        harm(scrape, status);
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
        report.findings.iter().map(|finding| ([finding.cause.into(), &*finding.subject], 1.0)),
    );
    scrape.gauges(
        "episode_relapses",
        "Relapses in the open episode.",
        ["cause"],
        report
            .verdict
            .episode
            .iter()
            .map(|open| ([<&str>::from(open.cause)], open.relapses.into())),
    );
    let series = |signals: &[Signal], value| {
        signals.iter().map(|s| ([<&str>::from(s)], value)).collect::<Vec<_>>()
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
    let measured =
        [Cause::CpuSteal, Cause::CpuCredits, Cause::SlowDisk, Cause::SlowVolume, Cause::NoisyPod];
    let lost = |cause| status.lost_seconds.get(&cause).copied().unwrap_or(0.0);
    let help = "Time that work has lost, in seconds of the whole node, one disk or one pod.";
    scrape.counters(
        "lost_seconds_total",
        help,
        ["cause"],
        measured.map(|it| ([<&str>::from(it)], lost(it))),
    );
    let harm = status.report.harm.as_ref().filter(|_| status.report.verdict.episode.is_some());
    scrape.gauges(
        "episode_lost_ratio",
        "The share of its time that work has lost in the open episode.",
        ["cause"],
        harm.and_then(|harm| Some(([<&str>::from(harm.cause)], harm.lost_ratio()?))),
    );
    scrape.gauges(
        "episode_harm_duration_seconds",
        "From the first sign of the open episode's fault to its latest.",
        ["cause"],
        harm.map(|harm| ([<&str>::from(harm.cause)], harm.over_seconds)),
    );
}

fn cpu_and_pressure(scrape: &mut Scrape, signals: &Signals) {
    let cpu = &signals.cpu;
    scrape.gauge("cpu_busy_ratio", "Busy time over all CPU time.", cpu.busy_ratio);
    scrape.gauge("cpu_steal_ratio", "Stolen time over all CPU time.", cpu.steal_ratio);
    scrape.gauges(
        "per_cpu_steal_ratio",
        "Stolen time over one CPU's time.",
        ["cpu"],
        cpu.steal_by_cpu.iter().map(|(id, ratio)| ([id.to_string()], *ratio)),
    );
    let help = "How late timers fire, where that stands in for steal.";
    scrape.gauge("wake_lateness_seconds", help, cpu.wake_lateness_seconds);
    let help = "How late timers usually fire.";
    scrape.gauge("baseline_wake_lateness_seconds", help, cpu.baseline_wake_lateness_seconds);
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
    by_device("disk_baseline_await_seconds", "What the present work should take.", |disk| {
        disk.baseline_await_seconds
    });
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
    let stalled = Resource::VARIANTS.iter().map(|resource| {
        let pods = signals.stalled_pods.iter().filter(|pod| pod.resource == *resource);
        ([<&str>::from(resource)], pods.count() as f64)
    });
    let help = "Pods that are stalled with no clear offender, up to 10.";
    let known = signals.offered.contains(&Signal::PodPressure);
    scrape.gauges("stalled_pods", help, ["resource"], stalled.filter(|_| known));
}

fn activity(scrape: &mut Scrape, activity: &Activity) {
    let read = |count: &AtomicU64| count.load(Relaxed) as f64;
    scrape.counter("samples_total", "Samples taken.", read(&activity.samples));
    let seconds = read(&activity.sampling_nanos) / 1e9;
    scrape.counter("sampling_seconds_total", "Time spent from read to verdict.", seconds);
    scrape.counters(
        "node_writes_total",
        "Attempts to change the Node's marks.",
        ["result"],
        activity.writes.by_result(),
    );
    let help = "Aggregator replicas that take this agent's reports.";
    scrape.gauge("aggregator_streams", help, read(&activity.streams));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{agent::Measurer, config::Config, host::LiveHost};

    #[tokio::test]
    async fn the_reference_has_each_metric() {
        let host = LiveHost::new("/".as_ref()).unwrap();
        let (measurer, _) = Measurer::new(&Config::default(), "a".into(), host, None).unwrap();
        Scrape::assert_documented(&*measurer.agent(), "The agent");
    }
}
