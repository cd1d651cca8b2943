//! The settings that decisions read, resolved for each pool.

use std::{collections::BTreeMap, time::Duration};

use super::{Config, Mode, MoveSettings, PlaceholderSettings, PoolSettings, QuarantineSettings};

#[derive(Clone, Debug)]
pub(crate) struct Policy {
    /// No pool does more than this.
    pub mode: Mode,
    pub dead_agent_after: Duration,
    /// For every pool that is not declared.
    default: PoolPolicy,
    declared: BTreeMap<String, PoolPolicy>,
}

#[derive(Clone, Debug)]
pub(crate) struct PoolPolicy {
    pub mode: Mode,
    pub quarantine: QuarantineSettings,
    pub moves: MoveSettings,
    pub max_skew: usize,
    pub placeholders: PlaceholderSettings,
    /// What the operator says of its nodes.
    pub declared: Option<PoolSettings>,
}

impl Policy {
    pub(crate) fn resolve(config: &Config) -> Self {
        let default = PoolPolicy {
            mode: config.mode,
            quarantine: config.quarantine,
            moves: config.moves,
            max_skew: config.spread.max_skew,
            placeholders: config.placeholders.clone(),
            declared: None,
        };
        let declared = config.pools.iter().map(|(name, settings)| {
            (name.clone(), PoolPolicy { declared: Some(settings.clone()), ..default.clone() })
        });
        Self {
            mode: config.mode,
            dead_agent_after: config.dead_agent_after,
            declared: declared.collect(),
            default,
        }
    }

    pub(crate) fn of_pool(&self, name: &str) -> &PoolPolicy {
        self.declared.get(name).unwrap_or(&self.default)
    }

    pub(crate) fn declared_pools(&self) -> impl Iterator<Item = &str> {
        self.declared.keys().map(String::as_str)
    }

    pub(crate) fn marks_nodes(&self) -> bool {
        self.mode != Mode::Observe
    }
}

impl PoolPolicy {
    pub(crate) fn moves_pods(&self) -> bool {
        self.mode == Mode::Rebalance
    }

    pub(crate) fn makes_room(&self) -> bool {
        self.declared.as_ref().is_some_and(|pool| pool.make_room)
    }

    pub(crate) fn max_nodes(&self) -> Option<usize> {
        self.declared.as_ref()?.max_nodes.map(usize::from)
    }
}
