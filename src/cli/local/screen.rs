//! The live view. A terminal is redrawn; a pipe gets a frame on each change and every ten seconds.

use std::{
    io::{self, Write},
    time::Duration,
};

use crate::{
    detect::Status,
    model::{
        DiskSignals, Marks, Moment, Reading, Report, Signals, State, marks,
        text::{bytes, duration, millis, percent},
    },
    present::{Block, Document, fact, or_dash, plan_screen, table},
    rebalance::Plan,
};

const REPEAT_EVERY: Duration = Duration::from_secs(10);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[J";

#[derive(Default)]
pub(super) struct Screen {
    pub heading: String,
    pub redraws: bool,
    pub shown: Option<(Moment, Report, Plan)>,
    /// The last frame, if a pipe has not had it.
    pub unshown: String,
}

impl Screen {
    pub(super) fn show(
        &mut self,
        now: Moment,
        status: &Status,
        marks: &Marks,
        plan: &Plan,
    ) -> io::Result<()> {
        // The first sample has nothing to be compared with.
        if now.since(Moment::START) < Duration::from_millis(900) {
            return Ok(());
        }
        let (frame, mut out) = (frame(now, status, marks, plan).text(), io::stdout());
        let is_due = |(then, report, shown): &(Moment, Report, Plan)| {
            now.since(*then) >= REPEAT_EVERY || status.report.is_news_after(report) || plan != shown
        };
        if self.redraws {
            write!(out, "{CLEAR_SCREEN}{}\n{frame}", self.heading)?;
        } else if self.shown.as_ref().is_none_or(is_due) {
            write!(out, "{}\n{frame}", std::mem::take(&mut self.heading))?;
            self.shown = Some((now, status.report.clone(), plan.clone()));
            self.unshown.clear();
        } else {
            self.unshown = format!("\n{frame}");
        }
        out.flush()
    }
}

fn frame(now: Moment, status: &Status, wanted: &Marks, plan: &Plan) -> Document {
    let Report { harm, findings, blind_spots, signals, .. } = &status.report;
    let findings =
        findings.iter().map(|it| format!("{} on {}: {}", it.cause, it.subject, it.message));
    let of_the_node = signals.readings.iter().filter(|reading| reading.subject.is_none());
    let blind_spots: Vec<&str> = blind_spots.iter().map(AsRef::as_ref).collect();
    Document::of([Block::Facts(vec![
        fact(
            "Verdict",
            [format!("{} after {}", verdict(status), duration(now.since(Moment::START)))],
        ),
        fact("Harm", harm),
        fact("Findings", findings),
        fact("Signals", [of_the_node.filter_map(reading).collect::<Vec<_>>().join(", ")]),
        fact("Disks", disks(&signals.disks).lines().filter(|_| !signals.disks.is_empty())),
        fact("SSDs", ssds(signals)),
        fact(
            "Stalled",
            signals.stalled_pods.iter().map(|it| format!("{it}, with no clear offender.")),
        ),
        fact("Blind to", [blind_spots.join(", ")]),
        fact("Would set", marks(wanted)),
        fact("Plan", plan_screen(plan, &<_>::default()).text().lines()),
    ])])
}

fn verdict(status: &Status) -> String {
    let verdict = &status.report.verdict;
    let why = match (verdict.state, &verdict.episode) {
        (_, Some(episode)) => &format!("{} on {}", episode.cause, episode.subject),
        (State::Unknown, None) if status.warming_up => "warming up",
        (State::Unknown, None) if status.report.harm.is_some() => "a fault may last",
        (State::Unknown, None) => "no usable signal",
        (state, None) => return state.to_string(),
    };
    format!("{} ({why})", verdict.state)
}

fn reading(Reading { gauge, unit, value, baseline, .. }: &Reading) -> Option<String> {
    let usual = baseline.map(|usual| format!(" (usually {})", unit.show(usual)));
    Some(format!("{gauge} {}{}", unit.show((*value)?), usual.unwrap_or_default()))
}

fn disks(disks: &[DiskSignals]) -> String {
    let cells = disks.iter().map(|disk| {
        let throughput = disk.read_bytes_per_second.zip(disk.write_bytes_per_second);
        [
            disk.name.to_string(),
            disk.role.to_string(),
            or_dash(disk.read_iops.map(f64::round)),
            or_dash(disk.write_iops.map(f64::round)),
            or_dash(throughput.map(|(read, written)| bytes(read + written))),
            or_dash(disk.read_await_seconds.map(millis)),
            or_dash(disk.write_await_seconds.map(millis)),
            or_dash(disk.baseline_await_seconds.map(millis)),
            or_dash(disk.queue_depth.map(|depth| format!("{depth:.1}"))),
        ]
    });
    let header = ["NAME", "ROLE", "R/S", "W/S", "BYTES/S", "R-AWAIT", "W-AWAIT", "USUAL", "QUEUE"];
    table("", header, cells)
}

fn ssds(signals: &Signals) -> impl Iterator<Item = String> {
    let health = signals.disks.iter().filter_map(|disk| {
        let heat = disk.temperature_celsius.map(|celsius| format!("{celsius:.0} °C"));
        let wear = disk.worn_ratio.map(|ratio| format!("{} worn", percent(ratio)));
        let known = [heat, wear].into_iter().flatten().reduce(|a, b| format!("{a}, {b}"))?;
        Some(format!("{}: {known}", disk.name))
    });
    health.chain(signals.spaces.iter().map(|space| {
        format!("{}: {} of {} free", space.mount, bytes(space.free_bytes), bytes(space.size_bytes))
    }))
}

fn marks(wanted: &Marks) -> impl Iterator<Item = String> {
    let labels = wanted.labels().into_iter();
    let labels = labels.filter_map(|(key, value)| Some(format!("label {key}={}", value?)));
    let condition = (wanted.condition.as_ref())
        .map(|it| format!("condition {}={} ({})", marks::CONDITION, it.status, it.reason));
    let taint =
        wanted.taint.map(|it| format!("taint {}={}:{}", marks::TAINT_KEY, it.value(), it.hardness));
    labels.chain(condition).chain(taint)
}
