//! The model goes on the wire, and an agent's report comes off it.

use super::{check::MOST_DISKS, v1};
use crate::{
    model::{
        Cause, DiskSignals, Episode, Finding, Harm, HostFacts, Order, Point, Report, ResourceUser,
        Series, Signals, Space, State, Verdict, Victim,
    },
    rebalance::{Action, Outcome, Plan, Step, ledger::ActionRecord, view::Node},
};

/// For enums whose variants have the same names on both sides.
macro_rules! twins {
    ($name:ident: $($variant:ident),+) => {
        impl From<$name> for i32 {
            fn from(value: $name) -> Self {
                match value {
                    $($name::$variant => v1::$name::$variant.into(),)+
                }
            }
        }

        impl v1::$name {
            pub(crate) fn known(self) -> Option<$name> {
                match self {
                    Self::Unspecified => None,
                    $(Self::$variant => Some($name::$variant),)+
                }
            }
        }
    };
}

twins!(State: Unknown, Ok, Breached, Probation);
twins!(Action: Quarantine, Withhold, Repel, Release, Move, Drain, Resize, Replace, Advise);
twins!(Outcome: Done, Evicted, Surged, Resized, Requested, Replaced, Helped, Undone, Superseded,
    Deferred, Stopped);
twins!(Cause: CpuSteal, SlowDisk, FailingSsd, NoisyPod, CpuCredits, SlowVolume, DiskSaturated,
    StarvedPod, SelfThrottled, SsdFull, WornSsd);

impl v1::Report {
    pub(crate) fn of(report: &Report) -> Self {
        Self {
            state: report.verdict.state.into(),
            episode: report.verdict.episode.as_ref().map(episode),
            findings: report.findings.iter().map(finding).collect(),
            blind_spots: report.blind_spots.iter().map(ToString::to_string).collect(),
            signals: Some(signals(&report.signals)),
            harm: report.harm.as_ref().map(harm),
            hold_left_seconds: report.hold_left_seconds,
        }
    }

    pub(crate) fn verdict(&self) -> Verdict {
        let episode = self.episode.as_ref().and_then(|episode| {
            Some(Episode {
                id: episode.id.clone(),
                cause: episode.cause().known()?,
                subject: episode.subject.clone(),
                evidence: episode.evidence.clone(),
                relapses: episode.relapses,
                hold_seconds: episode.hold_seconds,
            })
        });
        Verdict { state: self.state().known().unwrap_or_default(), episode }
    }
}

fn episode(episode: &Episode) -> v1::Episode {
    let Episode { id, cause, subject, evidence, relapses, hold_seconds } = episode.clone();
    v1::Episode { id, cause: cause.into(), subject, evidence, relapses, hold_seconds }
}

fn finding(finding: &Finding) -> v1::Finding {
    let Finding { cause, subject, pod, severity, message, mut evidence, victims, users } =
        finding.clone();
    // One figure that came of a division by zero must not get the whole report refused.
    evidence.retain(|_, figure| figure.is_finite());
    let victims = victims.iter().map(victim).collect();
    let user =
        |ResourceUser { uid, pod, used, request }| v1::ResourceUser { uid, pod, used, request };
    let users = users.into_iter().map(user).collect();
    v1::Finding { cause: cause.into(), subject, pod, severity, message, evidence, victims, users }
}

pub(super) fn harm(harm: &Harm) -> v1::Harm {
    let Harm { cause, subject, over_seconds, present_seconds, lost_seconds } = harm.clone();
    let (cause, message) = (cause.into(), harm.to_string());
    v1::Harm { cause, subject, over_seconds, present_seconds, lost_seconds, message }
}

fn victim(Victim { uid, pod, resource, stall_ratio }: &Victim) -> v1::Victim {
    v1::Victim {
        uid: uid.clone(),
        pod: pod.clone(),
        resource: resource.to_string(),
        stall_ratio: *stall_ratio,
    }
}

fn signals(signals: &Signals) -> v1::Signals {
    let cpu = &signals.cpu;
    let pressure = signals.pressure.iter().map(|stall| v1::Pressure {
        resource: stall.resource.to_string(),
        some_ratio: stall.some_ratio,
        full_ratio: stall.full_ratio,
    });
    let spaces = signals.spaces.iter().cloned().map(
        |Space { mount, device, size_bytes, free_bytes, .. }| v1::Space {
            mount,
            device,
            size_bytes,
            free_bytes,
        },
    );
    v1::Signals {
        cpu_busy_ratio: cpu.busy_ratio,
        cpu_steal_ratio: cpu.steal_ratio,
        steal_ratio_by_cpu: cpu.steal_by_cpu.iter().copied().collect(),
        wake_lateness_seconds: cpu.wake_lateness_seconds,
        baseline_wake_lateness_seconds: cpu.baseline_wake_lateness_seconds,
        pressure: pressure.collect(),
        disks: signals.disks.iter().take(MOST_DISKS).map(disk).collect(),
        spaces: spaces.collect(),
        stalled_pods: signals.stalled_pods.iter().map(victim).collect(),
    }
}

fn disk(disk: &DiskSignals) -> v1::Disk {
    v1::Disk {
        name: disk.name.to_string(),
        role: disk.role.to_string(),
        read_iops: disk.read_iops,
        write_iops: disk.write_iops,
        read_bytes_per_second: disk.read_bytes_per_second,
        write_bytes_per_second: disk.write_bytes_per_second,
        read_await_seconds: disk.read_await_seconds,
        write_await_seconds: disk.write_await_seconds,
        queue_depth: disk.queue_depth,
        baseline_await_seconds: disk.baseline_await_seconds,
        model: disk.model.as_deref().map(str::to_owned),
        raid_set: disk.raid_set.as_deref().map(str::to_owned),
        temperature_celsius: disk.temperature_celsius,
        worn_ratio: disk.worn_ratio,
        usual_await_seconds: disk
            .history
            .iter()
            .map(|usual| (usual.kind.clone(), usual.await_seconds))
            .collect(),
    }
}

impl v1::Host {
    pub(crate) fn of(HostFacts { kernel, cpu_model, cpus, memory_bytes }: HostFacts) -> Self {
        let agent_version = env!("CARGO_PKG_VERSION").to_owned();
        Self { kernel, cpu_model, cpus, memory_bytes, agent_version }
    }
}

impl v1::Node {
    /// `report` is the latest, if it is recent.
    pub(crate) fn of(node: &Node, report: Option<&v1::Report>, since_unix_seconds: i64) -> Self {
        Self {
            name: node.name.clone(),
            pool: node.pool.clone(),
            zone: node.zone.clone().unwrap_or_default(),
            state: node.state().into(),
            episode: node.verdict.episode.as_ref().map(episode),
            fresh: report.is_some(),
            ready: node.ready,
            paused: node.paused,
            taint: node.taint.map_or("", |hardness| hardness.effect()).to_owned(),
            directive: node.directive.as_ref().map_or("", Into::into).to_owned(),
            findings: report.map(|report| report.findings.clone()).unwrap_or_default(),
            blind_spots: report.map(|report| report.blind_spots.clone()).unwrap_or_default(),
            since_unix_seconds,
            unmeasured: !node.can_run_an_agent(),
            harm: report.and_then(|report| report.harm.clone()),
            uid: node.uid.clone(),
            cordoned: node.cordoned,
            platform: <&str>::from(node.platform).to_owned(),
            in_nomad: node.in_nomad.map(|it| <&str>::from(it).to_owned()),
            order: node.order().map(v1::Order::of),
            hold_left_seconds: report.and_then(|report| report.hold_left_seconds),
        }
    }

    /// Leaves what makes one state of a node differ from the next.
    pub(crate) fn without_figures(mut self) -> Self {
        self.since_unix_seconds = 0;
        self.harm = None;
        self.hold_left_seconds = None;
        for finding in &mut self.findings {
            let v1::Finding { cause, subject, pod, .. } = std::mem::take(finding);
            *finding = v1::Finding { cause, subject, pod, ..v1::Finding::default() };
        }
        self
    }
}

impl v1::Order {
    pub(crate) fn of(order: &Order) -> Self {
        let Order { action, by, reason, since, until } = order.clone();
        let action = action.to_string();
        Self { action, by, reason, since_unix_seconds: since, until_unix_seconds: until }
    }
}

impl v1::Step {
    pub(crate) fn of(step: &Step) -> Self {
        let Step { action, pool, node, pod, to, nodes, code, reason, waits } = step.clone();
        let (code, waits) = (code.into(), waits.map(String::from));
        Self { action: action.into(), pool, node, pod, to, nodes, code, reason, waits }
    }
}

impl v1::Deed {
    pub(crate) fn of(record: &ActionRecord, unix_seconds: i64) -> Self {
        let (step, uid) = (Some(v1::Step::of(&record.step)), record.uid.clone());
        Self { outcome: record.outcome.into(), step, uid, serial: record.serial, unix_seconds }
    }
}

impl v1::Plan {
    pub(crate) fn of(plan: &Plan) -> Self {
        Self {
            steps: plan.steps.iter().map(v1::Step::of).collect(),
            refused: plan.refused.iter().map(v1::Step::of).collect(),
            blockers: plan.blockers.iter().map(v1::Step::of).collect(),
        }
    }
}

impl v1::Series {
    pub(crate) fn of(Series { signal, subject, unit, limit, points }: Series) -> Self {
        let point = |Point { t, value, baseline }| v1::Point { unix_seconds: t, value, baseline };
        let points = points.into_iter().map(point).collect();
        Self { signal, subject: subject.unwrap_or_default(), unit: unit.to_string(), limit, points }
    }
}
