//! What each approach cost, from the programs' own logs and the lives of their pods.

use std::{collections::BTreeMap, ops::Range, time::UNIX_EPOCH};

use serde_json::Value;

use super::{
    kubelet::{Life, START_UP},
    now,
    programs::{Kind, read_log},
    schedule::{Episode, HOSTS, Schedule, Trouble, WORKLOADS},
    site::{Approach, Record},
};
use crate::support::text;

/// A tick that ends this long after it was due is late.
const LATE_TICK: f64 = 0.005;

#[derive(Default)]
pub(super) struct Score {
    /// In pod-seconds, for each second of the schedule.
    pub lost_by_second: Vec<f64>,
    pub lost_by_episode: BTreeMap<usize, f64>,
    pub evictions_by_episode: BTreeMap<usize, usize>,
    pub needless_evictions: usize,
    /// How long each piece of work took, shortest first.
    pub times: BTreeMap<Kind, Vec<f64>>,
    pub availability: Availability,
    /// Of the pods on the host with steady steal: their number, and their mean stay.
    pub stay: (usize, f64),
    pub harms: Vec<HarmFigures>,
}

impl Score {
    pub(super) fn lost(&self) -> f64 {
        self.lost_by_second.iter().sum()
    }

    pub(super) fn late_ticks(&self) -> usize {
        self.times[&Kind::Game].iter().filter(|took| **took > LATE_TICK).count()
    }
}

/// Each is in seconds, summed over workloads.
#[derive(Default)]
pub(super) struct Availability {
    pub pods_missing: f64,
    pub short_of_several: f64,
    pub down: f64,
}

/// For one incident, in seconds.
pub(super) struct HarmFigures {
    pub node: String,
    pub cause: String,
    pub in_the_history: f64,
    /// In which some program on the host was held up, while the host had a fault.
    pub of_any_program: f64,
    /// The most that one program lost.
    pub of_the_worst_program: f64,
}

/// How long a piece of work takes before any trouble.
struct Calm {
    median: f64,
    slowest_percent: f64,
}

pub(super) fn quantile(sorted: &[f64], share: f64) -> f64 {
    sorted[((sorted.len() - 1) as f64 * share) as usize]
}

pub(super) fn all(schedule: &Schedule, records: &[Record]) -> Vec<(Approach, Score)> {
    let mut times = BTreeMap::<Kind, Vec<f64>>::new();
    for life in records.iter().flat_map(|record| &record.lives) {
        for [due, done] in read_log(&life.log) {
            if due > schedule.start && done < schedule.calm_until {
                times.entry(life.workload.kind).or_default().push(done - due);
            }
        }
    }
    let summary = |(kind, mut times): (Kind, Vec<f64>)| {
        times.sort_by(f64::total_cmp);
        (kind, Calm { median: quantile(&times, 0.5), slowest_percent: quantile(&times, 0.99) })
    };
    let calm = times.into_iter().map(summary).collect();
    records.iter().map(|record| (record.approach, score(schedule, record, &calm))).collect()
}

fn score(schedule: &Schedule, record: &Record, calm: &BTreeMap<Kind, Calm>) -> Score {
    let mut score = Score {
        lost_by_second: vec![0.0; (schedule.end - schedule.start) as usize + 1],
        availability: availability(schedule, &record.lives),
        stay: stay(schedule, &record.lives),
        ..Score::default()
    };
    let mut hold_ups = Vec::new();
    for life in &record.lives {
        let (kind, pool) = (life.workload.kind, life.workload.pool());
        let mut held_up = Vec::new();
        for [due, done] in read_log(&life.log) {
            let Some(episode) = schedule.episode_at(pool, done) else { continue };
            if done > schedule.end {
                break;
            }
            score.times.entry(kind).or_default().push(done - due);
            if done - due > calm[&kind].slowest_percent {
                let lost = done - due - calm[&kind].median;
                score.lost_by_second[(done - schedule.start) as usize] += lost;
                *score.lost_by_episode.entry(episode).or_default() += lost;
                held_up.push(done - lost..done);
            }
        }
        hold_ups.push((life.host, held_up));
        if let Some(evicted) = life.ended.filter(|_| !life.has_finished) {
            let episode = schedule.episode_at(pool, evicted);
            episode
                .into_iter()
                .for_each(|at| *score.evictions_by_episode.entry(at).or_default() += 1);
            let is_bad = |it: &Episode| it.time.contains(&evicted) && hits(it, life.host, record);
            score.needless_evictions += usize::from(!schedule.episodes.iter().any(is_bad));
        }
    }
    score.times.values_mut().for_each(|times| times.sort_by(f64::total_cmp));
    score.harms = harms(schedule, record, &hold_ups);
    score
}

/// Whether the host has a neighbour in this episode.
fn hits(episode: &Episode, host: usize, record: &Record) -> bool {
    let floods_it = |life: &Life| {
        life.workload.kind == Kind::Backup
            && life.host == host
            && life.ready.is_some_and(|ready| ready < episode.time.end)
            && life.ended.is_none_or(|ended| ended > episode.time.start)
    };
    episode.trouble.host() == Some(host)
        || episode.trouble == Trouble::NoisyPod && record.lives.iter().any(floods_it)
}

/// A pod that has finished is not missed while its successor starts.
fn missed_from(life: &Life) -> Option<f64> {
    life.ended.map(|ended| if life.has_finished { ended + START_UP + 1.0 } else { ended })
}

fn is_ready_at(life: &Life, time: f64) -> bool {
    life.ready.is_some_and(|ready| ready <= time) && missed_from(life).is_none_or(|it| it > time)
}

fn availability(schedule: &Schedule, lives: &[Life]) -> Availability {
    let mut availability = Availability::default();
    for workload in &WORKLOADS {
        let own: Vec<_> = lives.iter().filter(|it| it.workload.name == workload.name).collect();
        let changes = own.iter().flat_map(|life| [life.ready, missed_from(life)]).flatten();
        let mut times: Vec<_> =
            changes.filter(|it| (schedule.start..schedule.end).contains(it)).collect();
        times.push(schedule.end);
        times.sort_by(f64::total_cmp);
        for &[from, to] in times.array_windows() {
            let ready = own.iter().filter(|life| is_ready_at(life, from)).count();
            let missing = workload.pods.iter().sum::<usize>().saturating_sub(ready);
            availability.pods_missing += missing as f64 * (to - from);
            if missing > 1 {
                availability.short_of_several += to - from;
            }
            if ready == 0 {
                availability.down += to - from;
            }
        }
    }
    availability
}

fn stay(schedule: &Schedule, lives: &[Life]) -> (usize, f64) {
    let Episode { trouble, time, .. } =
        schedule.episodes.iter().find(|it| it.trouble == Trouble::SteadySteal).unwrap();
    let there = |life: &&Life| Some(life.host) == trouble.host() && is_ready_at(life, time.start);
    let stay = |life: &Life| life.ended.unwrap_or(time.end).min(time.end) - time.start;
    let stays: Vec<_> = lives.iter().filter(there).map(stay).collect();
    (stays.len(), stays.iter().sum::<f64>() / stays.len() as f64)
}

/// `hold_ups` has each pod's, with its host.
fn harms(
    schedule: &Schedule,
    record: &Record,
    hold_ups: &[(usize, Vec<Range<f64>>)],
) -> Vec<HarmFigures> {
    let figures = |incident: &Value| {
        let host = HOSTS.iter().position(|name| incident["node"] == *name).unwrap();
        let began = from_unix(incident["began"].as_f64().unwrap());
        let ended = incident["ended"].as_f64().map_or(schedule.end, from_unix);
        let overlaps = |it: &Episode| it.time.start < ended && it.time.end > began;
        let faults: Vec<_> =
            schedule.episodes.iter().filter(|it| overlaps(it) && hits(it, host, record)).collect();
        let in_a_fault =
            |it: &&Range<f64>| faults.iter().any(|fault| fault.time.contains(&it.start));
        let of_each = hold_ups.iter().filter(|(its_host, _)| *its_host == host);
        let of_each: Vec<Vec<_>> =
            of_each.map(|(_, all)| all.iter().filter(in_a_fault).cloned().collect()).collect();
        HarmFigures {
            node: HOSTS[host].to_owned(),
            cause: text(&incident["cause"]),
            in_the_history: incident["harm"]["lostSeconds"].as_f64().unwrap_or_default(),
            of_any_program: covered(of_each.concat()),
            of_the_worst_program: of_each.into_iter().map(covered).fold(0.0, f64::max),
        }
    };
    record.incidents.iter().map(figures).collect()
}

fn from_unix(seconds: f64) -> f64 {
    now() - UNIX_EPOCH.elapsed().unwrap().as_secs_f64() + seconds
}

/// The time that at least one of them covers.
fn covered(mut spans: Vec<Range<f64>>) -> f64 {
    spans.sort_by(|a, b| a.start.total_cmp(&b.start));
    let (mut total, mut reached) = (0.0, 0.0_f64);
    for span in spans {
        total += (span.end - span.start.max(reached)).max(0.0);
        reached = reached.max(span.end);
    }
    total
}
