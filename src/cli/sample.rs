//! One sample as JSON: the contract of `replay` and `local`. An unknown rate is `null`.

use crate::{
    detect::{CpuTime, DiskRates, IoWork, Rates, Smart},
    model::{
        Cause, DiskRole, Finding, Harm, Moment, Report, Resource, ResourceUser, Signal, Space,
        Stall, State, Victim,
    },
};
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Debug, Serialize)]
pub(super) struct Sample<'a> {
    t: f64,
    state: State,
    cause: Option<Cause>,
    harm: Option<Value>,
    findings: Vec<Value>,
    blind_spots: &'a [Signal],
    cpu: Cpu,
    pressure: Vec<Stall>,
    disks: Vec<Disk<'a>>,
    spaces: &'a [Space],
    stalled_pods: Vec<Value>,
}

#[derive(Debug, Serialize)]
struct Cpu {
    steal_ratio: Option<f64>,
    busy_ratio: Option<f64>,
    wake_lateness_ms: Option<f64>,
    #[serde(rename = "per_cpu")]
    each: Vec<OneCpu>,
}

#[derive(Debug, Serialize)]
struct OneCpu {
    cpu: u32,
    steal_ratio: Option<f64>,
}

#[derive(Debug, Serialize)]
struct Disk<'a> {
    name: &'a str,
    role: DiskRole,
    raid_set: Option<&'a str>,
    read_iops: Option<f64>,
    write_iops: Option<f64>,
    read_bytes_per_second: Option<f64>,
    write_bytes_per_second: Option<f64>,
    read_await_ms: Option<f64>,
    write_await_ms: Option<f64>,
    queue_depth: Option<f64>,
    temperature_celsius: Option<f64>,
    worn_ratio: Option<f64>,
}

impl<'a> Sample<'a> {
    pub(super) fn new(now: Moment, rates: &'a Rates, report: &'a Report) -> Self {
        let steal = |time: CpuTime| rates.cpu.has_steal_column.then(|| time.steal_ratio());
        let one_cpu = |&(cpu, time): &(u32, CpuTime)| OneCpu { cpu, steal_ratio: steal(time) };
        Self {
            t: now.seconds(),
            state: report.verdict.state,
            cause: report.verdict.episode.as_ref().map(|episode| episode.cause),
            harm: report.harm.as_ref().map(harm),
            findings: report.findings.iter().map(finding).collect(),
            blind_spots: &report.blind_spots,
            cpu: Cpu {
                steal_ratio: rates.cpu.all.and_then(steal),
                busy_ratio: rates.cpu.all.map(CpuTime::busy_ratio),
                wake_lateness_ms: rates
                    .probe
                    .filter(|late| late.wakeups > 0.0)
                    .map(|late| late.mean() * 1e3),
                each: rates.cpu.each.iter().map(one_cpu).collect(),
            },
            pressure: (rates.pressure.iter().zip(Resource::WITH_PRESSURE))
                .filter_map(|(time, resource)| Some(time.as_ref()?.of_the_machine(resource)))
                .collect(),
            disks: rates.disks.iter().map(Disk::new).collect(),
            spaces: &report.signals.spaces,
            stalled_pods: report.signals.stalled_pods.iter().map(victim).collect(),
        }
    }
}

fn finding(finding: &Finding) -> Value {
    let Finding { cause, subject, severity, message, evidence, victims, users, .. } = finding;
    let mut json = json!({
        "cause": cause, "subject": subject, "severity": severity, "message": message,
        "evidence": evidence,
    });
    if !victims.is_empty() {
        json["victims"] = victims.iter().map(victim).collect();
    }
    if !users.is_empty() {
        let user =
            |it: &ResourceUser| json!({ "uid": it.uid, "used": it.used, "request": it.request });
        json["users"] = users.iter().map(user).collect();
    }
    json
}

fn victim(Victim { uid, resource, stall_ratio, .. }: &Victim) -> Value {
    json!({ "uid": uid, "resource": resource, "stall_ratio": stall_ratio })
}

fn harm(harm: &Harm) -> Value {
    json!({
        "cause": harm.cause, "subject": harm.subject, "over_seconds": harm.over_seconds,
        "present_seconds": harm.present_seconds, "lost_seconds": harm.lost_seconds,
        "message": harm.to_string(),
    })
}

impl<'a> Disk<'a> {
    fn new(DiskRates { disk, work, health, .. }: &'a DiskRates) -> Self {
        let per_second = |amount: fn(&IoWork) -> f64| work.map(|work| amount(&work) / work.span);
        let ms = |of: fn(&IoWork) -> Option<f64>| Some(of(work.as_ref()?)? * 1e3);
        Self {
            name: &disk.name,
            role: disk.role,
            raid_set: disk.raid_set.as_deref(),
            read_iops: per_second(|work| work.reads),
            write_iops: per_second(|work| work.writes),
            read_bytes_per_second: per_second(|work| work.read_bytes),
            write_bytes_per_second: per_second(|work| work.write_bytes),
            read_await_ms: ms(IoWork::read_await),
            write_await_ms: ms(IoWork::write_await),
            queue_depth: per_second(|work| work.queue_time),
            temperature_celsius: health.celsius,
            worn_ratio: health.smart.map(Smart::worn_ratio),
        }
    }
}
