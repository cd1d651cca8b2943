//! The live view. A terminal is redrawn; a pipe gets a frame on each change and every ten seconds.

use std::{
    io::{self, Write},
    net::SocketAddr,
    time::Duration,
};

use crate::{
    cli::{output::table, plan},
    detect::Status,
    model::{
        CpuSignals, DiskSignals, HostFacts, Marks, Moment, Report, Stall, State, marks,
        text::{bytes, count, duration, millis, percent, printable},
    },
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
            row("Serving", &format!("http://{http}/metrics, gRPC on {grpc}")),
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
    format!("{title:<9} {}\n", printable(text))
}

fn rows(title: &str, lines: impl IntoIterator<Item = String>, if_none: &str) -> String {
    let titles = std::iter::once(title).chain(std::iter::repeat(""));
    let text: String = titles.zip(lines).map(|(title, line)| row(title, &line)).collect();
    if text.is_empty() { row(title, if_none) } else { text }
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
        rows("Findings", findings, "none"),
        row("CPU", &signals.cpu.as_ref().map_or("unknown".to_owned(), cpu)),
        row("Pressure", if stalls.is_empty() { "unknown" } else { &stalls }),
        disks(&signals.disks),
        if blind_spots.is_empty() { String::new() } else { row("Blind to", &blind_spots) },
        rows("Would set", marks(wanted), "nothing, in mode observe"),
        rows("Plan", plan::render(plan).lines().map(str::to_owned), ""),
    ]
    .concat()
}

fn verdict(status: &Status) -> String {
    let verdict = &status.report.verdict;
    match (verdict.state, &verdict.episode) {
        (state, Some(episode)) => format!("{state} ({} on {})", episode.cause, episode.subject),
        (State::Unknown, None) if status.warming_up => "unknown (warming up)".to_owned(),
        (State::Unknown, None) => "unknown (no usable signal)".to_owned(),
        (state, None) => state.to_string(),
    }
}

fn cpu(cpu: &CpuSignals) -> String {
    let steal = cpu.steal_ratio.map_or("not reported".to_owned(), percent);
    let worst = cpu
        .steal_by_cpu
        .iter()
        .filter(|(_, ratio)| *ratio > 0.0)
        .max_by(|a, b| a.1.total_cmp(&b.1));
    let worst = worst
        .map_or(String::new(), |(id, ratio)| format!(" (most on cpu{id}: {})", percent(*ratio)));
    format!("busy {}, steal {steal}{worst}", percent(cpu.busy_ratio))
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

fn marks(wanted: &Marks) -> impl Iterator<Item = String> {
    let labels = wanted.labels().into_iter();
    let labels = labels.filter_map(|(key, value)| Some(format!("label {key}={}", value?)));
    let condition = (wanted.condition.as_ref())
        .map(|c| format!("condition {}={} ({})", marks::CONDITION, c.status, c.reason));
    let taint = (wanted.taint)
        .map(|t| format!("taint {}={}:{}", marks::TAINT_KEY, t.cause, t.hardness.effect()));
    labels.chain(condition).chain(taint)
}
