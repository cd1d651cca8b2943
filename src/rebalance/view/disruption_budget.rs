use super::Selector;

/// A `PodDisruptionBudget`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct DisruptionBudget {
    pub pods: Selector,
    pub rule: BudgetRule,
    /// Its `unhealthyPodEvictionPolicy` is `AlwaysAllow`.
    pub always_allows_unready: bool,
    /// `None` until its controller has looked at it, and in a manifest.
    pub status: Option<BudgetStatus>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BudgetRule {
    MinAvailable(Amount),
    MaxUnavailable(Amount),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Amount {
    Pods(usize),
    Percent(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BudgetStatus {
    pub expected_pods: usize,
    pub allows_a_disruption: bool,
    /// It has at least as many Ready pods as it asks for.
    pub is_met: bool,
}

impl DisruptionBudget {
    /// Not even with every pod Ready. It may select more than the workload that has `replicas`.
    pub(crate) fn never_allows_an_eviction(&self, replicas: usize) -> bool {
        let pods = self.status.map_or(0, |status| status.expected_pods).max(replicas);
        match self.rule {
            BudgetRule::MinAvailable(least) => least.of(pods) >= pods,
            BudgetRule::MaxUnavailable(most) => most.of(pods) == 0,
        }
    }

    /// With no status, the Eviction API is left to say.
    pub(crate) fn allows_now(&self, is_ready: bool) -> bool {
        let Some(status) = self.status else { return true };
        if is_ready {
            status.allows_a_disruption
        } else {
            status.is_met || self.always_allows_unready
        }
    }
}

impl Amount {
    /// Kubernetes rounds a share up.
    pub(crate) fn of(self, pods: usize) -> usize {
        match self {
            Self::Pods(amount) => amount,
            Self::Percent(percent) => (pods * percent).div_ceil(100),
        }
    }
}
