//! The settings that decisions read, resolved for each pool.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use super::{
    Config, CpuSettings, EVERY_POOL, Mode, MoveSettings, PlaceholderSettings, PoolSettings,
    QuarantineSettings, RemedySettings, VerdictSettings,
};

use crate::model::{Cause, Harm};

#[derive(Clone, Debug, Default)]
pub(crate) struct Policy {
    /// No pool does more than this.
    pub mode: Mode,
    pub dead_agent_after: Duration,
    /// For every pool that is not declared.
    default: PoolPolicy,
    declared: BTreeMap<String, PoolPolicy>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct PoolPolicy {
    /// Empty unless it is declared.
    name: String,
    pub mode: Mode,
    pub cpu: CpuSettings,
    pub verdict: VerdictSettings,
    pub quarantine: QuarantineSettings,
    pub moves: MoveSettings,
    pub remedies: RemedySettings,
    harm_thresholds: BTreeMap<Cause, f64>,
    pub max_skew: usize,
    pub placeholders: PlaceholderSettings,
    /// What the operator says of its nodes.
    pub declared: Option<PoolSettings>,
    every_pool: Arc<PoolSettings>,
}

impl Policy {
    pub(crate) fn resolve(config: &Config) -> Self {
        let every_pool = Arc::new(config.every_pool.clone());
        let of_pool = |name: &str| PoolPolicy::of(config.for_pool(name), Arc::clone(&every_pool));
        let declared = config.pools.iter().map(|(name, settings)| {
            let policy = of_pool(name);
            let declared = Some(settings.clone());
            (name.clone(), PoolPolicy { name: name.clone(), declared, ..policy })
        });
        Self {
            mode: config.mode,
            dead_agent_after: config.dead_agent_after,
            declared: declared.collect(),
            default: of_pool(EVERY_POOL),
        }
    }

    pub(crate) fn of_pool(&self, name: &str) -> &PoolPolicy {
        self.declared.get(name).unwrap_or(&self.default)
    }

    pub(crate) fn declared_pools(&self) -> impl Iterator<Item = &str> {
        self.declared.keys().map(String::as_str)
    }

    /// The keys of pools that ask for more than the top level allows.
    pub(crate) fn capped_rules(&self) -> BTreeSet<String> {
        let rules = self.declared.values().chain([&self.default]).flat_map(PoolPolicy::rules);
        rules
            .filter(|rule| rule.is_capped)
            .map(|rule| format!("{}.{}", rule.scope, rule.key))
            .collect()
    }

    pub(crate) fn marks_nodes(&self) -> bool {
        self.mode != Mode::Observe
    }

    /// Other pools get taints, and this one never will. Where none does, a plan shows what would be.
    pub(crate) fn leaves_unmarked(&self, pool: &str) -> bool {
        self.marks_nodes() && !self.of_pool(pool).marks_nodes()
    }
}

impl PoolPolicy {
    fn of(config: Config, every_pool: Arc<PoolSettings>) -> Self {
        Self {
            name: String::new(),
            harm_thresholds: config.harm_thresholds(),
            mode: config.mode,
            cpu: config.cpu,
            verdict: config.verdict,
            quarantine: config.quarantine,
            moves: config.moves,
            remedies: config.remedies,
            max_skew: config.spread.max_skew,
            placeholders: config.placeholders,
            declared: None,
            every_pool,
        }
    }

    pub(crate) fn marks_nodes(&self) -> bool {
        self.mode != Mode::Observe
    }

    pub(crate) fn moves_pods(&self) -> bool {
        self.mode == Mode::Rebalance
    }

    /// The share of its time from which work counts as harmed.
    pub(crate) fn harm_threshold(&self, cause: Cause) -> f64 {
        self.harm_thresholds.get(&cause).copied().unwrap_or(Harm::LEAST_LOSS)
    }

    pub(crate) fn makes_room(&self) -> bool {
        self.declared.as_ref().is_some_and(|pool| pool.make_room)
    }

    pub(crate) fn max_nodes(&self) -> Option<usize> {
        self.declared.as_ref()?.max_nodes.map(usize::from)
    }

    /// The key that decides here, such as `pools.games.moves.after` for `moves.after`.
    pub(crate) fn rule(&self, key: &str) -> String {
        let is_within = |own: &str| own == key || own.starts_with(&format!("{key}."));
        let rule = self.rules().into_iter().find(|rule| is_within(rule.key) && !rule.is_capped);
        rule.map_or(key.to_owned(), |rule| format!("{}.{key}", rule.scope))
    }

    /// As `rule`, but never a key of `*`: to raise that would let every other pool evict too.
    pub(crate) fn mode_rule(&self, pool: &str) -> String {
        match self.rule("mode") {
            top_level if top_level == "mode" => top_level,
            _ => format!("pools.{pool}.mode"),
        }
    }

    /// What is said for this pool below the top level, a line for each key.
    pub(crate) fn own_rules(&self) -> Vec<String> {
        let line = |Rule { scope, key, value, is_capped }| {
            let cap = if is_capped { ", but the top level allows less" } else { "" };
            format!("{scope}.{key}: {value}{cap}")
        };
        self.rules().into_iter().map(line).collect()
    }

    /// Its own first, and then those of `*` that it does not override.
    fn rules(&self) -> Vec<Rule<'_>> {
        let own = self.declared.iter().map(|pool| (format!("pools.{}", self.name), pool));
        let mut rules = Vec::<Rule>::new();
        for (scope, pool) in own.chain([(format!("pools.\"{EVERY_POOL}\""), &*self.every_pool)]) {
            for (key, value) in &pool.own_keys {
                if rules.iter().all(|rule| rule.key != key) {
                    let is_capped = self.is_capped(pool, key);
                    rules.push(Rule { scope: scope.clone(), key, value, is_capped });
                }
            }
        }
        rules
    }

    fn is_capped(&self, own: &PoolSettings, key: &str) -> bool {
        let exceeds =
            |own: &MoveSettings| own.per_minute.exceeds_in_the_cluster(self.moves.per_minute);
        key == "mode" && own.mode > Some(self.mode)
            || key == "moves.perMinute.cluster" && own.moves.as_ref().is_some_and(exceeds)
    }
}

/// One key below the top level.
struct Rule<'a> {
    /// Such as `pools.games`.
    scope: String,
    key: &'a str,
    value: &'a str,
    /// The top level allows less, and decides.
    is_capped: bool,
}
