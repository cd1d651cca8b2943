//! The policy that one history draws. The product gets it as a config file, and the referee as it is.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::config::{Config, Mode};

pub(super) const OPERATOR: &str = "Cluster.db.example";
pub(super) const GUARDED_NAMESPACE: &str = "guarded";
/// Waits of a few ticks, and rate limits that a small cluster can reach.
const COOL_DOWN: u64 = 30;
const EVICTIONS_IN_A_POOL: usize = 3;
const EVICTIONS_IN_ALL: usize = 4;

#[derive(Clone, Debug, Default)]
pub(super) struct Rules {
    pub pools: BTreeMap<String, PoolRules>,
    pub exclusion: Option<Exclusion>,
    pub lists_the_operator: bool,
    pub waits_by_harm: bool,
    /// The cool-down and the rate limits are left at `auto`.
    pub speeds_up: bool,
}

/// Of the guarded namespace.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Exclusion {
    ByName,
    ByAnnotation,
}

#[derive(Clone, Copy, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent settings")]
pub(super) struct PoolRules {
    pub mode: Mode,
    pub budget: f64,
    pub hold: u64,
    pub evictions_on_a_node: usize,
    pub is_fenced: bool,
    pub surges: bool,
    pub resizes: bool,
    pub makes_room: bool,
    /// So many nodes an hour.
    pub replaces: Option<usize>,
}

const USUAL: PoolRules = PoolRules {
    mode: Mode::Rebalance,
    budget: 0.25,
    hold: 30,
    evictions_on_a_node: 2,
    is_fenced: false,
    surges: false,
    resizes: false,
    makes_room: false,
    replaces: None,
};

impl Rules {
    /// A third of the histories have only the usual settings.
    pub(super) fn draw(rng: &mut Rng) -> Self {
        let mut rules = Self::default();
        let is_usual = rng.u8(..3) == 0;
        for name in ["p", "q"] {
            let pool = if is_usual { USUAL } else { PoolRules::draw(rng) };
            rules.pools.insert(name.to_owned(), pool);
        }
        if !is_usual {
            let exclusions = [None, Some(Exclusion::ByName), Some(Exclusion::ByAnnotation)];
            (rules.exclusion, rules.lists_the_operator) =
                (rng.choice(exclusions).unwrap(), rng.bool());
        }
        rules
    }

    /// In seconds.
    pub(super) fn cool_down(&self) -> u64 {
        if self.speeds_up { 60 } else { COOL_DOWN }
    }

    /// From a node, from a pool and in all, in a minute. Each says whether a drain that goes well may pass it.
    pub(super) fn rate_limits(&self, pool: &str) -> [(usize, bool); 3] {
        let on_a_node = self.pools[pool].evictions_on_a_node;
        match (self.speeds_up, on_a_node == USUAL.evictions_on_a_node) {
            (true, true) => [(3, true), (10, true), (20, true)],
            (true, false) => [(on_a_node, false), (10, true), (20, true)],
            (false, _) => {
                [(on_a_node, false), (EVICTIONS_IN_A_POOL, false), (EVICTIONS_IN_ALL, false)]
            }
        }
    }

    pub(super) fn config(&self) -> Config {
        let excluded =
            self.exclusion.filter(|it| *it == Exclusion::ByName).map(|_| GUARDED_NAMESPACE);
        let pools: Value = self.pools.iter().map(|(name, pool)| (name, pool.settings())).collect();
        let mut config = json!({
            "mode": "rebalance",
            "deadAgentAfter": "90s",
            "verdict": { "breachAfter": "20s", "hold": format!("{}s", USUAL.hold), "maxHold": "2m" },
            "quarantine": { "budget": USUAL.budget },
            "moves": {
                "after": if self.waits_by_harm { "auto" } else { "60s" }, "coolDown": format!("{COOL_DOWN}s"), "bindTimeout": "30s", "readyTimeout": "60s",
                "perMinute": { "node": USUAL.evictions_on_a_node, "pool": EVICTIONS_IN_A_POOL, "cluster": EVICTIONS_IN_ALL },
                "excludeNamespaces": Vec::from_iter(excluded),
                "controllers": Vec::from_iter(self.lists_the_operator.then_some(OPERATOR)),
            },
            "placeholders": { "timeout": "2m" },
            "pools": pools,
        });
        if self.speeds_up {
            config["moves"]["coolDown"] = json!("auto");
            config["moves"]["perMinute"] = json!({});
        }
        Config::parse(&config.to_string()).unwrap()
    }
}

impl PoolRules {
    fn draw(rng: &mut Rng) -> Self {
        let mut one_in = |cases: u8| rng.u8(..cases) == 0;
        Self {
            mode: match (one_in(7), one_in(7)) {
                (true, _) => Mode::Taint,
                (_, true) => Mode::Observe,
                _ => USUAL.mode,
            },
            budget: if one_in(6) { 0.5 } else { USUAL.budget },
            hold: if one_in(6) { 60 } else { USUAL.hold },
            evictions_on_a_node: if one_in(6) { 1 } else { USUAL.evictions_on_a_node },
            is_fenced: one_in(5),
            surges: !one_in(3),
            resizes: !one_in(3),
            makes_room: one_in(3),
            replaces: (!one_in(3)).then_some(if one_in(2) { 1 } else { 2 }),
        }
    }

    pub(super) fn slots(self, nodes: usize) -> usize {
        ((nodes as f64 * self.budget) as usize).max(1)
    }

    /// What is as usual is left to the top level.
    fn settings(self) -> Value {
        let replacing =
            self.replaces.map(|most| json!({ "after": "2m", "timeout": "3m", "perHour": most }));
        let remedies =
            json!({ "surge": self.surges, "resize": self.resizes, "replaceNode": replacing });
        let mut settings = json!({ "makeRoom": self.makes_room, "remedies": remedies });
        if self.mode != USUAL.mode {
            settings["mode"] = json!(self.mode);
        }
        if self.budget > USUAL.budget {
            settings["quarantine"]["budget"] = json!(self.budget);
        }
        if self.hold != USUAL.hold {
            settings["verdict"]["hold"] = json!(format!("{}s", self.hold));
        }
        if self.evictions_on_a_node != USUAL.evictions_on_a_node {
            settings["moves"]["perMinute"]["node"] = json!(self.evictions_on_a_node);
        }
        if self.is_fenced {
            settings["moves"]["acrossPools"] = json!(false);
        }
        settings
    }
}
