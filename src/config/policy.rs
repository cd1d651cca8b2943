//! The settings that decisions read, resolved for each pool.

use std::{collections::BTreeMap, time::Duration};

use super::{
    Config, CpuSettings, Mode, MoveSettings, PlaceholderSettings, PoolSettings, QuarantineSettings,
    RemedySettings, VerdictSettings,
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
}

impl Policy {
    pub(crate) fn resolve(config: &Config) -> Self {
        let declared = config.pools.iter().map(|(name, settings)| {
            let policy = PoolPolicy::of(config.for_pool(name));
            let declared = Some(settings.clone());
            (name.clone(), PoolPolicy { name: name.clone(), declared, ..policy })
        });
        Self {
            mode: config.mode,
            dead_agent_after: config.dead_agent_after,
            declared: declared.collect(),
            default: PoolPolicy::of(config.clone()),
        }
    }

    pub(crate) fn of_pool(&self, name: &str) -> &PoolPolicy {
        self.declared.get(name).unwrap_or(&self.default)
    }

    pub(crate) fn declared_pools(&self) -> impl Iterator<Item = &str> {
        self.declared.keys().map(String::as_str)
    }

    /// The keys of pools that ask for more than the top level allows.
    pub(crate) fn capped_rules(&self) -> impl Iterator<Item = String> {
        self.declared.values().flat_map(|pool| {
            let capped = pool.own_keys().filter(|(key, _)| pool.is_capped(key));
            capped.map(|(key, _)| format!("pools.{}.{key}", pool.name))
        })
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
    fn of(config: Config) -> Self {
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
        if self.own_keys().any(|(own, _)| is_within(own) && !self.is_capped(own)) {
            return format!("pools.{}.{key}", self.name);
        }
        key.to_owned()
    }

    /// What the pool says for itself, a line for each key.
    pub(crate) fn own_rules(&self) -> Vec<String> {
        let line = |(key, value): (&str, &str)| {
            let cap = if self.is_capped(key) { ", but the top level allows less" } else { "" };
            format!("pools.{}.{key}: {value}{cap}", self.name)
        };
        self.own_keys().map(line).collect()
    }

    fn own_keys(&self) -> impl Iterator<Item = (&str, &str)> {
        let keys = self.declared.iter().flat_map(|pool| &pool.own_keys);
        keys.map(|(key, value)| (key.as_str(), value.as_str()))
    }

    fn is_capped(&self, key: &str) -> bool {
        let Some(own) = &self.declared else { return false };
        let exceeds =
            |own: &MoveSettings| own.per_minute.exceeds_in_the_cluster(self.moves.per_minute);
        key == "mode" && own.mode > Some(self.mode)
            || key == "moves.perMinute.cluster" && own.moves.as_ref().is_some_and(exceeds)
    }
}
