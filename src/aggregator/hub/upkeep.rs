//! Looks for what is wrong with partywall itself.

use std::collections::BTreeSet;

use super::Hub;
use crate::{model::Code, present::Upkeep, rebalance::Action};

const VERSION: &str = env!("CARGO_PKG_VERSION");

impl Hub {
    pub(crate) fn upkeep(&self) -> Upkeep {
        let (now, policy, freezes) = (self.now(), self.policy(), self.freezes());
        let plan = self.plan().unwrap_or_default();
        let held_up = plan.steps.iter().chain(&plan.refused);
        let held_up =
            held_up.filter(|it| it.action != Action::Advise && *it.obstacle() == Code::Frozen);
        let has_no_end =
            |pool: &&String| freezes.of_pool(pool).is_some_and(|it| it.until.is_none());
        let stuck: BTreeSet<_> =
            held_up.filter_map(|it| it.pool.as_ref()).filter(has_no_end).collect();

        let nodes = &self.cluster.lock().nodes;
        let with_nodes: BTreeSet<_> = nodes.values().map(|state| &*state.node.pool).collect();
        let has_a_shape =
            |pool: &str| policy.of_pool(pool).declared.iter().any(|it| it.shape.is_some());
        let unmatched =
            policy.declared_pools().filter(|it| !with_nodes.contains(it) && !has_a_shape(it));
        let mismatched = nodes.iter().filter(|(_, state)| {
            let host = state.host.as_ref().filter(|_| state.recent(now).is_some());
            host.is_some_and(|host| goes_with(&host.agent_version, VERSION) == Some(false))
        });
        Upkeep {
            version: VERSION.to_owned(),
            leaderless_seconds: self
                .leadership
                .vacant_for(now)
                .map(|it| it.as_secs().cast_signed()),
            mismatched_agents: mismatched.map(|(name, _)| name.clone()).collect(),
            unmatched_pools: unmatched.map(str::to_owned).collect(),
            stuck_pools: stuck.into_iter().cloned().collect(),
        }
    }
}

/// `None` for a version that cannot be read.
fn goes_with(agent: &str, aggregator: &str) -> Option<bool> {
    let release = |version: &str| {
        let mut numbers = version.split('.').map(str::parse::<u32>);
        numbers.next()?.ok().zip(numbers.next()?.ok())
    };
    let ((major, minor), ours) = (release(agent)?, release(aggregator)?);
    Some(major == ours.0 && matches!(ours.1.checked_sub(minor), Some(0 | 1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agent_may_be_one_minor_release_behind_and_never_ahead() {
        let verdicts =
            ["0.3.9", "0.2.0", "0.1.0", "0.4.0", "1.3.0"].map(|it| goes_with(it, "0.3.1").unwrap());
        assert_eq!((verdicts, goes_with("", "0.3.1")), ([true, true, false, false, false], None));
    }
}
