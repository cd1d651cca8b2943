//! The detector against recordings with known truth. Run with `--nocapture` to see the table.

use std::{collections::BTreeMap, fs};

use serde::Deserialize;

use crate::support::{
    in_repository,
    process::{Finish, partywall},
};

const BREACHING: [&str; 4] = ["cpu-steal", "slow-disk", "failing-ssd", "noisy-pod"];
/// Seconds from an episode's start to its first finding.
const DEADLINE: f64 = 25.0;
/// Seconds that a finding may outlast its episode.
const LINGER: f64 = 30.0;

#[derive(Deserialize)]
struct Truth {
    config: Option<String>,
    episodes: Vec<Episode>,
}

#[derive(Deserialize)]
struct Episode {
    from: f64,
    to: f64,
    cause: String,
    subject: Option<String>,
    required: bool,
}

#[derive(Deserialize)]
struct Sample {
    t: f64,
    state: String,
    findings: Vec<Finding>,
}

#[derive(Debug, Deserialize)]
struct Finding {
    cause: String,
    subject: String,
}

impl Episode {
    fn explains(&self, t: f64, finding: &Finding, linger: f64) -> bool {
        self.from < t
            && t <= self.to + linger
            && self.cause == finding.cause
            && self.subject.as_ref().is_none_or(|subject| *subject == finding.subject)
    }
}

/// Each recording's name, episodes and samples.
fn replays(folder: &str) -> impl Iterator<Item = (String, Vec<Episode>, Vec<Sample>)> {
    let folder = in_repository("tests/fixtures").join(folder);
    let truths: BTreeMap<String, Truth> =
        serde_json::from_str(&fs::read_to_string(folder.join("truth.json")).unwrap()).unwrap();
    truths.into_iter().map(move |(name, Truth { config, episodes })| {
        let mut replay = partywall(&["replay", &name, "--output", "json"]);
        replay.current_dir(&folder).args(config.iter().flat_map(|config| ["--config", config]));
        let samples = replay.succeeds();
        (name, episodes, samples.lines().map(|line| serde_json::from_str(line).unwrap()).collect())
    })
}

/// Fails on a false finding or a missed episode. Returns the delays of the required ones, sorted.
fn score(folder: &str) -> Vec<f64> {
    let mut delays = Vec::new();
    for (name, episodes, samples) in replays(folder) {
        let seen = || {
            samples.iter().flat_map(|sample| sample.findings.iter().map(|found| (sample.t, found)))
        };
        for (t, finding) in seen().filter(|(_, finding)| BREACHING.contains(&&*finding.cause)) {
            let is_true = episodes.iter().any(|episode| episode.explains(t, finding, LINGER));
            assert!(is_true, "{name}: false {finding:?} at {t} s");
        }
        assert!(samples.iter().any(|sample| sample.state == "ok"), "{name} was never judged");
        for episode in &episodes {
            let first = seen().find(|(t, finding)| episode.explains(*t, finding, 0.0));
            let delay = first.map(|(t, _)| t - episode.from);
            let outcome = delay.map_or("not found".to_owned(), |delay| format!("{delay:.0} s"));
            println!(
                "{name:44} {:12} {:8} {outcome}",
                episode.cause,
                if episode.required { "" } else { "optional" }
            );
            if episode.required {
                assert!(delay.is_some_and(|delay| delay <= DEADLINE), "{name}: {outcome}");
                delays.extend(delay);
            }
        }
    }
    delays.sort_by(f64::total_cmp);
    delays
}

#[test]
fn injected_contention_is_found_in_a_median_of_ten_seconds_with_no_false_finding() {
    let delays = score("recordings");
    assert_eq!(delays.len(), 13);
    assert!(delays[6] <= 10.0, "{delays:?}");
}

#[test]
fn what_the_binary_recorded_in_a_guest_is_found_too() {
    assert_eq!(score("guest").len(), 5);
}

#[test]
fn real_work_with_no_neighbour_gives_no_breaching_finding() {
    assert!(score("own-work").is_empty());
}

/// Only a breach marks a node, so this counts breaches and not findings.
#[test]
fn a_slow_disk_under_real_programs_is_breached_while_it_does_harm_and_only_then() {
    const LINGER: f64 = 60.0;
    let is_breached = |sample: &Sample| sample.state == "breached";
    let (mut harmful, mut held, mut healthy, mut delays) = (0, 0, 0, Vec::new());
    for (name, episodes, samples) in replays("workloads") {
        for [before, sample] in samples.array_windows() {
            if episodes.iter().all(|it| sample.t <= it.from || sample.t > it.to + LINGER) {
                let found = sample.findings.iter().any(|it| BREACHING.contains(&&*it.cause));
                let begins = is_breached(sample) && !is_breached(before);
                assert!(!found && !begins, "{name}: false at {} s", sample.t);
                healthy += 1;
            }
        }
        for episode in episodes.iter().filter(|episode| episode.required) {
            let within = samples.iter().filter(|it| episode.from < it.t && it.t <= episode.to);
            let mut from_breach = within.skip_while(|it| !is_breached(it)).peekable();
            harmful += 1;
            if let Some(first) = from_breach.peek() {
                delays.push(first.t - episode.from);
                held += usize::from(from_breach.all(is_breached));
            }
        }
    }
    delays.sort_by(f64::total_cmp);
    let (breached, median) = (delays.len(), delays[delays.len() / 2]);
    println!(
        "{breached} of {harmful} breached, in a median of {median:.0} s, and {held} held to their \
         end; nothing false in {healthy} healthy samples"
    );
    assert!(harmful >= 15 && 10 * breached >= 9 * harmful && 10 * held >= 9 * breached);
    assert!(median <= 90.0);
}
