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

/// Fails on a false finding or a missed episode. Returns the delays of the required ones, sorted.
fn score(folder: &str) -> Vec<f64> {
    let folder = in_repository("tests/fixtures").join(folder);
    let truths: BTreeMap<String, Truth> =
        serde_json::from_str(&fs::read_to_string(folder.join("truth.json")).unwrap()).unwrap();
    let mut delays = Vec::new();
    for (name, Truth { config, episodes }) in truths {
        let mut replay = partywall(&["replay", &name, "--output", "json"]);
        replay.current_dir(&folder).args(config.iter().flat_map(|config| ["--config", config]));
        let samples: Vec<Sample> =
            replay.succeeds().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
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
