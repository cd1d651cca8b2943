//! Bounds on all that an agent reports. They lie far above what a real node sends.

use super::v1;
use crate::model::{RecentLoss, name};

const MOST_FINDINGS: usize = 512;
const MOST_CPUS: usize = 8192;
const MOST_DISKS: usize = 1024;
const MOST_READINGS: usize = 2 * MOST_DISKS;
/// Of victims, users, figures, blind spots, mounts and kinds of work.
const MOST_DETAILS: usize = 64;
const LONGEST_NAME: usize = 256;
const LONGEST_PATH_OR_SENTENCE: usize = 4096;
const LARGEST_FIGURE: f64 = 1e18;
/// Counters are read at slightly different times, so a share can come out above one.
const LARGEST_RATIO: f64 = 3.0;

/// The error names the field.
type Checked = Result<(), &'static str>;

fn require(field: &'static str, holds: bool) -> Checked {
    holds.then_some(()).ok_or(field)
}

fn names<'a>(field: &'static str, names: impl IntoIterator<Item = &'a String>) -> Checked {
    require(field, names.into_iter().all(|name| name.len() <= LONGEST_NAME))
}

fn up_to(most: f64, field: &'static str, figures: impl IntoIterator<Item = f64>) -> Checked {
    require(field, figures.into_iter().all(|figure| (0.0..=most).contains(&figure)))
}

impl v1::StreamReportsRequest {
    pub(crate) fn check(&self) -> Checked {
        let texts =
            self.host.iter().flat_map(|host| [&host.kernel, &host.cpu_model, &host.agent_version]);
        names("host", texts)?;
        if let Some(place) = &self.place {
            require("node", name::of_object(&self.node).is_ok())?;
            require("place.pool", name::of_pool(&place.pool).is_ok())?;
            names("place", place.zone.iter().chain(&place.machine_type))?;
        }
        names("reporter", self.reporter.iter().map(|reporter| &reporter.id))?;
        self.report.as_ref().ok_or("report")?.check()
    }
}

impl v1::Report {
    /// A node can have more disks than are taken.
    pub(crate) fn truncated(mut self) -> Self {
        if let Some(signals) = &mut self.signals {
            signals.disks.truncate(MOST_DISKS);
            signals.readings.truncate(MOST_READINGS);
        }
        self
    }
    pub(crate) fn check(&self) -> Checked {
        let is_breached = matches!(self.state(), v1::State::Breached | v1::State::Probation);
        require("state", self.state > 0)?;
        require("episode", self.episode.is_some() || !is_breached)?;
        if let Some(episode) = &self.episode {
            names("episode", [&episode.id, &episode.subject])?;
            require("episode.evidence", episode.evidence.len() <= LONGEST_PATH_OR_SENTENCE)?;
            up_to(LARGEST_FIGURE, "episode.hold_seconds", [episode.hold_seconds])?;
        }
        if let Some(harm) = &self.harm {
            names("harm", [&harm.subject])?;
            require("harm.message", harm.message.len() <= LONGEST_PATH_OR_SENTENCE)?;
            let seconds = [harm.over_seconds, harm.present_seconds];
            up_to(LARGEST_FIGURE, "harm", seconds.into_iter().chain(harm.lost_seconds))?;
        }
        up_to(LARGEST_FIGURE, "hold_left_seconds", self.hold_left_seconds)?;
        require("blind_spots", self.blind_spots.len() <= MOST_DETAILS)?;
        names("blind_spots", &self.blind_spots)?;
        require("findings", self.findings.len() <= MOST_FINDINGS)?;
        self.findings.iter().try_for_each(finding)?;
        if let Some(v1::ConfigState { digest, refusal }) = &self.config {
            names("config.digest", [digest])?;
            require(
                "config.refusal",
                refusal.iter().all(|it| it.len() <= LONGEST_PATH_OR_SENTENCE),
            )?;
        }
        require("recent_losses", self.recent_losses.len() <= RecentLoss::MOST)?;
        self.recent_losses.iter().try_for_each(recent_loss)?;
        self.signals.iter().try_for_each(signals)
    }
}

fn recent_loss(v1::RecentLoss { victim, thousandths, .. }: &v1::RecentLoss) -> Checked {
    const FIELD: &str = "recent_losses";
    names(FIELD, victim)?;
    require(FIELD, thousandths.len() <= RecentLoss::SECONDS)?;
    require(FIELD, thousandths.iter().all(|it| *it <= RecentLoss::WHOLE_SECOND))
}

fn finding(finding: &v1::Finding) -> Checked {
    let texts = [&finding.subject, &finding.message].into_iter().chain(&finding.pod);
    require("findings", texts.into_iter().all(|text| text.len() <= LONGEST_PATH_OR_SENTENCE))?;
    up_to(LARGEST_FIGURE, "findings.severity", [finding.severity])?;
    require("findings.evidence", finding.evidence.len() <= MOST_DETAILS)?;
    names("findings.evidence", finding.evidence.keys())?;
    up_to(
        LARGEST_FIGURE,
        "findings.evidence",
        finding.evidence.values().map(|figure| figure.abs()),
    )?;
    let users = &finding.users;
    require("findings.users", users.len() <= MOST_DETAILS)?;
    names("findings.users", users.iter().flat_map(|it| [&it.uid].into_iter().chain(&it.pod)))?;
    let amounts = users.iter().flat_map(|user| [user.used].into_iter().chain(user.request));
    up_to(LARGEST_FIGURE, "findings.users", amounts)?;
    victims("findings.victims", &finding.victims)
}

fn victims(field: &'static str, victims: &[v1::Victim]) -> Checked {
    require(field, victims.len() <= MOST_DETAILS)?;
    names(field, victims.iter().flat_map(|it| [&it.uid, &it.resource].into_iter().chain(&it.pod)))?;
    up_to(LARGEST_RATIO, field, victims.iter().map(|victim| victim.stall_ratio))
}

fn signals(signals: &v1::Signals) -> Checked {
    let v1::Signals { steal_ratio_by_cpu, pressure, disks, spaces, .. } = signals;
    require("signals", steal_ratio_by_cpu.len() <= MOST_CPUS && disks.len() <= MOST_DISKS)?;
    require("signals", pressure.len().max(spaces.len()) <= MOST_DETAILS)?;
    let of_cpus = [signals.cpu_busy_ratio, signals.cpu_steal_ratio].into_iter().flatten();
    up_to(LARGEST_RATIO, "signals.cpu", of_cpus.chain(steal_ratio_by_cpu.values().copied()))?;
    let lateness = [signals.wake_lateness_seconds, signals.baseline_wake_lateness_seconds];
    up_to(
        LARGEST_FIGURE,
        "signals.wake_lateness_seconds",
        lateness.into_iter().flatten().map(f64::abs),
    )?;
    for stall in pressure {
        names("signals.pressure", [&stall.resource])?;
        up_to(
            LARGEST_RATIO,
            "signals.pressure",
            [stall.some_ratio].into_iter().chain(stall.full_ratio),
        )?;
    }
    for space in spaces {
        require(
            "signals.spaces",
            space.mount.len().max(space.device.len()) <= LONGEST_PATH_OR_SENTENCE,
        )?;
        up_to(LARGEST_FIGURE, "signals.spaces", [space.size_bytes, space.free_bytes])?;
    }
    require("signals.readings", signals.readings.len() <= MOST_READINGS)?;
    for reading in &signals.readings {
        names("signals.readings", &reading.subject)?;
        let figures = [reading.value, reading.baseline, reading.limit].into_iter().flatten();
        up_to(LARGEST_FIGURE, "signals.readings", figures.map(f64::abs))?;
    }
    disks.iter().try_for_each(disk)?;
    victims("signals.stalled_pods", &signals.stalled_pods)
}

fn disk(disk: &v1::Disk) -> Checked {
    const FIELD: &str = "signals.disks";
    let usual = &disk.usual_await_seconds;
    require(FIELD, usual.len() <= MOST_DETAILS)?;
    names(
        FIELD,
        [&disk.name, &disk.role]
            .into_iter()
            .chain(&disk.model)
            .chain(&disk.raid_set)
            .chain(usual.keys()),
    )?;
    let figures = [
        disk.read_iops,
        disk.write_iops,
        disk.read_bytes_per_second,
        disk.write_bytes_per_second,
        disk.read_await_seconds,
        disk.write_await_seconds,
        disk.queue_depth,
        disk.baseline_await_seconds,
        disk.temperature_celsius.map(f64::abs),
        disk.worn_ratio,
    ];
    up_to(LARGEST_FIGURE, FIELD, figures.into_iter().flatten().chain(usual.values().copied()))
}
