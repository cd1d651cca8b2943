//! The top level of the config file.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Result, ensure};
use serde::Deserialize;
use smart_default::SmartDefault;

use super::{
    CpuSettings, DiskSettings, Mode, MoveSettings, NomadSettings, PlaceholderSettings,
    PoolSettings, QuarantineSettings, ReceiverSettings, RemedySettings, SpreadSettings,
    TenantSettings, VerdictSettings, receivers, tenants, values,
};
use crate::model::Cause;

#[derive(Clone, Debug, PartialEq, Deserialize, SmartDefault)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Config {
    pub mode: Mode,
    #[serde(with = "values::SampleInterval")]
    #[default(Duration::from_secs(1))]
    pub sample_interval: Duration,
    #[serde(deserialize_with = "values::section")]
    pub cpu: CpuSettings,
    #[serde(deserialize_with = "values::section")]
    pub disks: DiskSettings,
    #[serde(deserialize_with = "values::section")]
    pub verdict: VerdictSettings,
    #[serde(deserialize_with = "values::section")]
    pub quarantine: QuarantineSettings,
    #[serde(deserialize_with = "values::section")]
    pub moves: MoveSettings,
    #[serde(deserialize_with = "values::section")]
    pub remedies: RemedySettings,
    #[serde(deserialize_with = "values::section")]
    pub spread: SpreadSettings,
    #[serde(deserialize_with = "values::section")]
    pub placeholders: PlaceholderSettings,
    /// Give each hurt pod a condition and an annotation. It takes a right on the status of pods.
    pub pod_marks: bool,
    /// By name. A pool need not be declared.
    #[serde(deserialize_with = "values::sections")]
    pub pools: BTreeMap<String, PoolSettings>,
    /// `pools."*"`.
    #[serde(skip)]
    pub every_pool: PoolSettings,
    /// Names this cluster in each notice.
    pub cluster_name: Option<String>,
    /// Receivers of notices.
    #[serde(deserialize_with = "receivers::list")]
    pub notify: Vec<ReceiverSettings>,
    /// How long a node must be without an agent before the aggregator removes its marks.
    #[serde(with = "values::Wait")]
    #[default(Duration::from_mins(10))]
    pub dead_agent_after: Duration,
    /// The Node label that names its pool. It is tried before the providers' labels.
    pub pool_label: Option<String>,
    /// Without Kubernetes: the cgroups that stand where pods do.
    #[serde(deserialize_with = "tenants::entries")]
    pub tenants: Vec<TenantSettings>,
    #[serde(deserialize_with = "values::section")]
    pub nomad: NomadSettings,
}

impl Config {
    /// As it holds on the nodes of one pool.
    pub(crate) fn for_pool(&self, name: &str) -> Self {
        // Whichever of the two has a section has it whole.
        let pools = || self.pools.get(name).into_iter().chain([&self.every_pool]);
        let mut moves = pools().find_map(|it| it.moves.as_ref()).unwrap_or(&self.moves).clone();
        if moves.per_minute.exceeds_in_the_cluster(self.moves.per_minute) {
            moves.per_minute.cluster = self.moves.per_minute.cluster;
        }
        Self {
            mode: pools().find_map(|it| it.mode).map_or(self.mode, |mode| mode.min(self.mode)),
            cpu: pools().find_map(|it| it.cpu.as_ref()).unwrap_or(&self.cpu).clone(),
            disks: pools().find_map(|it| it.disks.as_ref()).unwrap_or(&self.disks).clone(),
            verdict: pools().find_map(|it| it.verdict).unwrap_or(self.verdict),
            quarantine: pools().find_map(|it| it.quarantine).unwrap_or(self.quarantine),
            moves,
            remedies: pools().find_map(|it| it.remedies).unwrap_or(self.remedies),
            pools: BTreeMap::new(),
            every_pool: PoolSettings::default(),
            placeholders: self.placeholders.clone(),
            cluster_name: self.cluster_name.clone(),
            notify: self.notify.clone(),
            pool_label: self.pool_label.clone(),
            tenants: self.tenants.clone(),
            nomad: self.nomad.clone(),
            ..*self
        }
    }

    fn all_pools_mut(&mut self) -> impl Iterator<Item = &mut PoolSettings> {
        self.pools.values_mut().chain([&mut self.every_pool])
    }

    /// The share of its time from which work counts as harmed, for the causes that have a setting.
    pub(crate) fn harm_thresholds(&self) -> BTreeMap<Cause, f64> {
        [Cause::CpuSteal, Cause::CpuCredits].map(|it| (it, self.cpu.steal_threshold)).into()
    }

    /// Whether an agent would measure and judge in the same way under `other`.
    pub(crate) fn measures_like(&self, other: &Self) -> bool {
        self.cpu == other.cpu
            && self.disks == other.disks
            && self.verdict == other.verdict
            && self.tenants == other.tenants
            && self.sample_interval == other.sample_interval
    }

    /// With no pool that does less.
    #[must_use]
    pub(crate) fn everywhere_in(&self, mode: Mode) -> Self {
        let mut config = Self { mode, ..self.clone() };
        config.all_pools_mut().for_each(|pool| pool.mode = None);
        config
    }

    /// Those of the top level, and of each pool that has its own.
    pub(crate) fn all_move_settings(&mut self) -> impl Iterator<Item = &mut MoveSettings> {
        let pools = self.pools.values_mut().chain([&mut self.every_pool]);
        pools.filter_map(|pool| pool.moves.as_mut()).chain([&mut self.moves])
    }

    /// Each that is on in some pool. The rights and the watches follow from this.
    pub(crate) fn remedies_anywhere(&self) -> RemedySettings {
        let of_pools =
            self.pools.values().chain([&self.every_pool]).filter_map(|pool| pool.remedies);
        of_pools.fold(self.remedies, RemedySettings::or)
    }

    /// Some keys have no meaning on Kubernetes.
    pub(crate) fn check_platform(&self, is_standalone: bool) -> Result<()> {
        for (key, is_set) in
            [("tenants", !self.tenants.is_empty()), ("nomad", self.nomad.address.is_some())]
        {
            ensure!(is_standalone || !is_set, "the config's key {key} is only for --standalone");
        }
        Ok(())
    }

    pub(crate) fn marks_pods(&self) -> bool {
        self.pod_marks && self.mode != Mode::Observe
    }

    pub(crate) fn makes_room(&self) -> bool {
        self.mode == Mode::Rebalance && self.pools.values().any(|pool| pool.make_room)
    }
}
