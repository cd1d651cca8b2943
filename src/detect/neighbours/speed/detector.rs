//! Judges the timed loops, against the node's peers and its own past.
//!
//! The node's own work slows the loops too, by shared cores, lower turbo and a busy memory bus. So
//! they are timed only while it is nearly idle, and emptying a node changes nothing of the answer.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::counters::LoopTimes;
use crate::{
    config::Config,
    detect::{
        Assessment, CpuTime, Status,
        assessment::Loss,
        detector::{Detector, Extras, Glance, Sample},
        level::Level,
        window::JITTER,
    },
    model::{
        Advice, Cause, Finding, Gauge, Health, Moment, Reading, Signal,
        text::{nanos, percent},
    },
};

/// The busy share of all CPUs.
const NEARLY_IDLE: f64 = 0.25;
/// In each `verdict.breachAfter`, so that the timings kept span ten minutes by default.
const TIMINGS_IN_A_PERIOD: u32 = 5;
const TIMINGS_KEPT: usize = 50;
const ENOUGH_TIMINGS: usize = 20;
/// In times between two timings: an hour by default.
const STALE_AFTER: u32 = 300;
const TIMINGS_IN_A_LESSON: u32 = 10;
const TRUSTED_AFTER_LESSONS: u32 = 3;
/// A host that is this close to its peers was only lucky before, and another would be no faster.
const LIKE_ITS_PEERS: f64 = 1.1;
/// Once slow, a loop must fall this far below its limit to count as well again.
const RECOVERY: f64 = 0.95;
/// A baseline that has moved less is not worth a write to the Node.
const WORTH_SAVING: f64 = 1.1;
const KEY: &str = "speed";

struct Loop {
    gauge: Gauge,
    nanos: fn(&LoopTimes) -> Option<f64>,
    /// How many times its usual time is too long. Programs feel the last two far less than the loops do.
    factor: f64,
    meaning: &'static str,
}

const LOOPS: [Loop; 3] = [
    Loop {
        gauge: Gauge::ClockLoop,
        nanos: |it| Some(it.clock_ns),
        factor: 1.2,
        meaning: "its CPUs run at a lower clock rate, or the host interrupts them",
    },
    Loop {
        gauge: Gauge::CoreLoop,
        nanos: |it| Some(it.core_ns),
        factor: 1.5,
        meaning: "others probably share its cores",
    },
    Loop {
        gauge: Gauge::MemoryLoop,
        nanos: |it| it.memory_ns,
        factor: 1.4,
        meaning: "its memory answers late",
    },
];

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Usual {
    lessons: u32,
    seconds: Level,
}

#[derive(Debug, Default)]
pub(crate) struct SpeedDetector {
    is_on: bool,
    marks_the_node: bool,
    between_timings: Duration,
    last_asked: Option<Moment>,
    /// Oldest first.
    timings: VecDeque<(Moment, LoopTimes)>,
    since_lesson: u32,
    usual: BTreeMap<Gauge, Usual>,
    saved: BTreeMap<Gauge, Usual>,
    /// Both stand until the next timing. A busy node may have none for long.
    readings: Vec<Reading>,
    finding: Option<Finding>,
}

impl SpeedDetector {
    pub(crate) fn new(config: &Config) -> Self {
        Self {
            is_on: config.cpu.probe,
            marks_the_node: config.cpu.mark_slow_hosts,
            between_timings: config.verdict.breach_after / TIMINGS_IN_A_PERIOD,
            ..Self::default()
        }
    }

    /// The lower quartile, in seconds. Own work that got in the way of some timings cannot have raised it.
    fn time_of(&self, of: &Loop) -> Option<f64> {
        let times = self.timings.iter().filter_map(|(_, times)| (of.nanos)(times));
        let mut times: Vec<_> = times.filter(|nanos| (1e-3..1e9).contains(nanos)).collect();
        times.sort_by(f64::total_cmp);
        (times.len() >= ENOUGH_TIMINGS).then(|| times[times.len() / 4] / 1e9)
    }

    /// A new agent must see it last, unless an earlier one has.
    fn has_watched_for_long(&self, sample: &Sample) -> bool {
        let half_of_all = self.between_timings * (TIMINGS_KEPT as u32 / 2);
        let oldest = self.timings.front();
        oldest.is_some_and(|(then, _)| sample.now.since(*then) >= half_of_all)
            || sample.episode_of(Cause::SlowHost).is_some()
    }

    fn judge(&mut self, sample: &Sample) {
        let was_slow = self.finding.is_some() || sample.episode_of(Cause::SlowHost).is_some();
        let leniency = if was_slow { RECOVERY } else { 1.0 };
        let mut suspicions = Vec::new();
        self.readings.clear();
        for of in &LOOPS {
            let Some(time) = self.time_of(of) else { continue };
            let yardstick = self.yardstick(of, time, sample);
            let (baseline, limit) = yardstick.as_ref().map(|it| (it.usual, it.limit)).unzip();
            self.readings.push(Reading { baseline, limit, ..Reading::of(of.gauge, time) });
            let missed = yardstick.filter(|it| time > leniency * it.limit);
            suspicions.extend(missed.map(|yardstick| finding(of, time, &yardstick)));
        }
        if suspicions.is_empty() && !was_slow {
            self.learn();
        }
        let worst = suspicions.into_iter().max_by(|a, b| a.severity.total_cmp(&b.severity));
        self.finding = worst.filter(|_| self.has_watched_for_long(sample));
    }

    /// The stricter of the two.
    fn yardstick(&self, of: &Loop, time: f64, sample: &Sample) -> Option<Yardstick> {
        let peers = sample.peer_median(of.gauge).filter(|peers| peers.median > 0.0).map(|peers| {
            Yardstick {
                usual: peers.median,
                limit: peers.median * of.factor,
                peers: Some(peers.nodes),
            }
        });
        let is_like_its_peers = peers.as_ref().is_some_and(|it| time <= LIKE_ITS_PEERS * it.usual);
        let usual = self.usual.get(&of.gauge).filter(|it| it.lessons >= TRUSTED_AFTER_LESSONS);
        let own = usual.filter(|_| !is_like_its_peers).map(|Usual { seconds, .. }| Yardstick {
            usual: seconds.baseline(),
            limit: seconds.limit(of.factor),
            peers: None,
        });
        let sound =
            peers.into_iter().chain(own).filter(|it| it.usual.is_normal() && it.limit.is_normal());
        sound.min_by(|a, b| a.limit.total_cmp(&b.limit))
    }

    fn learn(&mut self) {
        self.since_lesson = (self.since_lesson + 1) % TIMINGS_IN_A_LESSON;
        if self.since_lesson != 0 {
            return;
        }
        for Reading { gauge, value, .. } in &self.readings {
            let Some(time) = *value else { continue };
            let usual =
                self.usual.entry(*gauge).or_insert(Usual { lessons: 0, seconds: Level::new(time) });
            usual.lessons = usual.lessons.saturating_add(1);
            usual.seconds.learn(time, usual.lessons);
        }
    }
}

impl Detector for SpeedDetector {
    fn ask(&mut self, Glance { before, after, .. }: &Glance, extras: &mut Extras) {
        let since = |then| after.at.since(then) + JITTER;
        if self.last_asked.is_some_and(|then| since(then) < self.between_timings) {
            return;
        }
        let Some((earlier, later)) = before.cpu.as_ref().zip(after.cpu.as_ref()) else { return };
        let capacity = after.at.since(before.at).saturating_mul(later.each.len().max(1) as u32);
        let time = CpuTime::between(earlier.all, later.all, capacity);
        if time.is_some_and(|time| time.busy_ratio() < NEARLY_IDLE) {
            (extras.loops, self.last_asked) = (true, Some(after.at));
        }
    }

    fn observe(&mut self, sample: &Sample, seen: &mut Assessment) {
        let Sample { now, rates, .. } = *sample;
        let is_stale = |then: Moment| now.since(then) >= STALE_AFTER * self.between_timings;
        // Only a new timing ends a finding. A slow host that is too busy for one is still slow.
        let has_aged = self.finding.is_none()
            && self.timings.pop_front_if(|(then, _)| is_stale(*then)).is_some();
        let is_quiet = rates.cpu.all.is_some_and(|time| time.busy_ratio() < NEARLY_IDLE);
        let timing = rates.loops.filter(|_| is_quiet && !seen.masks.has_steal);
        if let Some(times) = timing {
            if self.timings.len() == TIMINGS_KEPT {
                self.timings.pop_front();
            }
            self.timings.push_back((now, times));
        }
        if timing.is_some() || has_aged {
            self.judge(sample);
        }

        seen.note_signal(Signal::Speed, self.is_on && !self.readings.is_empty());
        seen.signals.readings.extend(self.readings.iter().cloned());
        seen.findings.extend(self.finding.clone());
        if self.marks_the_node {
            // A loop's time does not tell what a program loses.
            seen.losses.extend(self.finding.clone().map(|finding| Loss { finding, ratio: None }));
        }
        let was_compared = self.readings.iter().any(|reading| reading.limit.is_some());
        if sample.episode_of(Cause::SlowHost).is_some() && timing.is_some() && was_compared {
            let is_held = self.finding.is_some() && self.marks_the_node;
            seen.health = if is_held { Health::StillBad } else { Health::Well };
        }
    }

    fn save(&mut self, status: &mut Status) {
        let is_news = |(gauge, usual): (&Gauge, &Usual)| {
            let has_moved = |saved: &Usual| {
                let change = usual.seconds.baseline() / saved.seconds.baseline();
                saved.lessons < TRUSTED_AFTER_LESSONS || change.max(change.recip()) > WORTH_SAVING
            };
            usual.lessons >= TRUSTED_AFTER_LESSONS && self.saved.get(gauge).is_none_or(has_moved)
        };
        if self.usual.iter().any(is_news) {
            Arc::make_mut(&mut status.baselines).set(KEY, &self.usual);
            self.saved = self.usual.clone();
        }
    }

    fn adopt(&mut self, status: &mut Status) {
        self.saved = status.baselines.get(KEY).unwrap_or_default();
        self.usual.extend(self.saved.clone());
    }

    fn rebaseline(&mut self) -> &'static [Cause] {
        (self.usual, self.saved, self.finding) = <_>::default();
        &[Cause::SlowHost]
    }
}

/// What a loop should take, in seconds.
struct Yardstick {
    usual: f64,
    limit: f64,
    /// How many nodes it is the median of. `None` for the node's own past.
    peers: Option<u32>,
}

fn finding(of: &Loop, time: f64, Yardstick { usual, limit, peers }: &Yardstick) -> Finding {
    let than = match peers {
        Some(nodes) => format!("on the median of {nodes} nodes of its type and CPU model"),
        None => "it used to".to_owned(),
    };
    let message = format!(
        "While the node is nearly idle, the {} takes {} longer than {than} ({} against {}): {}.",
        of.gauge,
        percent(time / usual - 1.0),
        nanos(time),
        nanos(*usual),
        of.meaning,
    );
    Finding::new(Cause::SlowHost, "cpu", (time / limit).max(1.0), message)
        .figure("loop_seconds", time)
        .figure("usual_loop_seconds", *usual)
        .advising(Advice::AvoidSlowHost)
}
