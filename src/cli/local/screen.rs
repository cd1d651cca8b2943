//! The live view. A terminal is redrawn; a pipe gets a frame on each change and every ten seconds.

use std::{
    io::{self, Write},
    net::SocketAddr,
    time::Duration,
};

use crate::{
    detect::Status,
    model::{
        DiskSignals, HostFacts, Marks, Moment, Report, Signals, Space, Stall, State, Victim, marks,
        text::{bytes, count, duration, millis, percent},
    },
    present::{plan_screen, table, titled},
    rebalance::Plan,
};

const REPEAT_EVERY: Duration = Duration::from_secs(10);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[J";

pub(super) struct Screen {
    heading: String,
    shown: Option<(Moment, Report, Plan)>,
    unshown: String,
}

impl Screen {
    pub(super) fn new(host: &HostFacts, http: SocketAddr, grpc: SocketAddr) -> Self {
        let heading = format!(
            "{}{}",
            row(
                "Host",
                &format!(
                    "Linux {}, {}, {}",
                    host.kernel,
                    count(host.cpus as usize, "CPU"),
                    bytes(host.memory_bytes as f64)
                )
            ),
            row(
                "Serving",
                &format!(
                    "http://{http}/metrics, the status page at http://{http}/, gRPC on {grpc}"
                )
            ),
        );
        Self { heading, shown: None, unshown: String::new() }
    }

    pub(super) fn show(
        &mut self,
        out: &mut impl Write,
        redraws: bool,
        now: Moment,
        status: &Status,
        marks: &Marks,
        plan: &Plan,
    ) -> io::Result<()> {
        // The first sample has nothing to be compared with.
        if now.since(Moment::START) < Duration::from_millis(900) {
            return Ok(());
        }
        let frame = frame(now, status, marks, plan);
        if redraws {
            write!(out, "{CLEAR_SCREEN}{}{frame}", self.heading)?;
        } else if self.shown.as_ref().is_none_or(|(then, report, shown_plan)| {
            now.since(*then) >= REPEAT_EVERY
                || status.report.is_news_after(report)
                || plan != shown_plan
        }) {
            write!(out, "{}{frame}", std::mem::take(&mut self.heading))?;
            self.shown = Some((now, status.report.clone(), plan.clone()));
            self.unshown.clear();
        } else {
            self.unshown = frame;
        }
        out.flush()
    }

    /// The last frame, if a pipe has not had it.
    pub(super) fn unshown(&self) -> &str {
        &self.unshown
    }
}

fn row(title: &str, text: &str) -> String {
    titled(title, [text])
}

fn rows(title: &str, lines: impl IntoIterator<Item = String>, if_none: &str) -> String {
    let text = titled(title, lines);
    if text.is_empty() && !if_none.is_empty() { row(title, if_none) } else { text }
}

fn frame(now: Moment, status: &Status, wanted: &Marks, plan: &Plan) -> String {
    let report = &status.report;
    let signals = &report.signals;
    let stalls = signals.pressure.iter().map(stall).collect::<Vec<_>>().join(", ");
    let findings =
        report.findings.iter().map(|f| format!("{} on {}: {}", f.cause, f.subject, f.message));
    let blind_spots =
        report.blind_spots.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    [
        "\n".to_owned(),
        row(
            "Verdict",
            &format!("{} after {}", verdict(status), duration(now.since(Moment::START))),
        ),
        rows("Harm", report.harm.iter().map(ToString::to_string), ""),
        rows("Findings", findings, "none"),
        row("CPU", &cpu(signals)),
        row("Pressure", if stalls.is_empty() { "unknown" } else { &stalls }),
        disks(&signals.disks),
        rows("SSDs", ssds(signals), ""),
        rows("Stalled", signals.stalled_pods.iter().map(stalled), ""),
        rows("Blind to", [], &blind_spots),
        rows("Would set", marks(wanted), "nothing, in mode observe"),
        rows("Plan", plan_screen(plan, &<_>::default()).text().lines().map(str::to_owned), ""),
    ]
    .concat()
}

fn verdict(status: &Status) -> String {
    let verdict = &status.report.verdict;
    match (verdict.state, &verdict.episode) {
        (state, Some(episode)) => format!("{state} ({} on {})", episode.cause, episode.subject),
        (State::Unknown, None) if status.warming_up => "unknown (warming up)".to_owned(),
        (State::Unknown, None) if status.report.harm.is_some() => {
            "unknown (a fault may last)".to_owned()
        }
        (State::Unknown, None) => "unknown (no usable signal)".to_owned(),
        (state, None) => state.to_string(),
    }
}

fn cpu(signals: &Signals) -> String {
    let Some(busy) = signals.cpu_busy_ratio.map(percent) else { return "unknown".to_owned() };
    if let Some((late, usual)) =
        signals.wake_lateness_seconds.zip(signals.baseline_wake_lateness_seconds)
    {
        return format!(
            "busy {busy}, steal not reported, timers {} late (usually {})",
            millis(late),
            millis(usual)
        );
    }
    let steal = signals.cpu_steal_ratio.map_or("not reported".to_owned(), percent);
    let worst = signals
        .steal_ratio_by_cpu
        .iter()
        .filter(|(_, ratio)| *ratio > 0.0)
        .max_by(|a, b| a.1.total_cmp(&b.1));
    let worst = worst
        .map_or(String::new(), |(id, ratio)| format!(" (most on cpu{id}: {})", percent(*ratio)));
    format!("busy {busy}, steal {steal}{worst}")
}

fn stall(stall: &Stall) -> String {
    format!("{} {}", stall.resource, percent(stall.some_ratio))
}

fn disks(disks: &[DiskSignals]) -> String {
    let or_dash = |value: Option<f64>, show: fn(f64) -> String| value.map_or("-".to_owned(), show);
    let cells = disks.iter().map(|disk| {
        let throughput = disk.read_bytes_per_second.zip(disk.write_bytes_per_second);
        [
            disk.name.to_string(),
            disk.role.to_string(),
            or_dash(disk.read_iops, |iops| format!("{iops:.0}")),
            or_dash(disk.write_iops, |iops| format!("{iops:.0}")),
            or_dash(throughput.map(|(read, written)| read + written), bytes),
            or_dash(disk.read_await_seconds, millis),
            or_dash(disk.write_await_seconds, millis),
            or_dash(disk.baseline_await_seconds, millis),
            or_dash(disk.queue_depth, |depth| format!("{depth:.1}")),
        ]
    });
    let header = ["NAME", "ROLE", "R/S", "W/S", "BYTES/S", "R-AWAIT", "W-AWAIT", "USUAL", "QUEUE"];
    let table = if disks.is_empty() { String::new() } else { table("", header, cells) };
    rows("Disks", table.lines().map(str::to_owned), "none found")
}

fn ssds(signals: &Signals) -> impl Iterator<Item = String> {
    let health = signals.disks.iter().filter_map(|disk| {
        let heat = disk.temperature_celsius.map(|celsius| format!("{celsius:.0} °C"));
        let wear = disk.worn_ratio.map(|ratio| format!("{} worn", percent(ratio)));
        let known = [heat, wear].into_iter().flatten().reduce(|a, b| format!("{a}, {b}"))?;
        Some(format!("{}: {known}", disk.name))
    });
    let space = |space: &Space| {
        format!("{}: {} of {} free", space.mount, bytes(space.free_bytes), bytes(space.size_bytes))
    };
    health.chain(signals.spaces.iter().map(space))
}

fn stalled(Victim { uid, resource, stall_ratio, .. }: &Victim) -> String {
    format!(
        "pod {uid} waits for {resource} {} of the time, with no clear offender",
        percent(*stall_ratio)
    )
}

fn marks(wanted: &Marks) -> impl Iterator<Item = String> {
    let labels = wanted.labels().into_iter();
    let labels = labels.filter_map(|(key, value)| Some(format!("label {key}={}", value?)));
    let condition = (wanted.condition.as_ref())
        .map(|c| format!("condition {}={} ({})", marks::CONDITION, c.status, c.reason));
    let taint = (wanted.taint)
        .map(|t| format!("taint {}={}:{}", marks::TAINT_KEY, t.value(), t.hardness.effect()));
    labels.chain(condition).chain(taint)
}
