//! What `config check` says of a config: each pool's policy in full, and what cannot be meant.

use std::{collections::BTreeMap, fmt::Display, time::Duration};

use super::{
    Config, EVERY_POOL, Mode, OrAuto, Policy, remedies::ReplaceNodeSettings, values::NodeShare,
};
use crate::model::{name, text::duration};

impl Config {
    /// The named ones, and then `*` for all others.
    pub(crate) fn pool_names(&self) -> impl Iterator<Item = &str> {
        self.pools.keys().map(String::as_str).chain([EVERY_POOL])
    }

    /// It would run, but not as it reads.
    pub(crate) fn contradictions(&self) -> Vec<String> {
        let mut capped = Policy::resolve(self).capped_rules();
        // That is nobody's default, but the way to stop all pools at once.
        if self.mode == Mode::Observe {
            capped.retain(|key| key.rsplit('.').next() != Some("mode"));
        }
        let in_words = |key| {
            format!(
                "{key} has no effect, since the top level allows less: raise that, or remove this key"
            )
        };
        let mut all: Vec<_> = capped.iter().map(in_words).collect();
        for pool in self.pool_names() {
            if let (Err(why), true) = (name::of_pool(pool), pool != EVERY_POOL) {
                all.push(format!(
                    "pools.{pool} can match no node, since {why}. The only pattern is \"*\""
                ));
            }
            let verdict = self.for_pool(pool).verdict;
            let is_its_own = pool == EVERY_POOL || verdict != self.for_pool(EVERY_POOL).verdict;
            if verdict.hold > verdict.max_hold && is_its_own {
                let [hold, most] = [verdict.hold, verdict.max_hold].map(duration);
                all.push(format!(
                    "verdict.hold ({hold}) is above verdict.maxHold ({most}) in pool {pool}"
                ));
            }
        }
        all
    }

    /// Each key of a policy, with the value that it has on the nodes of that pool.
    pub(crate) fn policy_in_words(&self, pool: &str) -> BTreeMap<&'static str, String> {
        let Self { mode, cpu, disks, verdict, quarantine, moves, remedies, .. } =
            self.for_pool(pool);
        let budget = match quarantine.budget {
            NodeShare::Nodes(nodes) => nodes.to_string(),
            NodeShare::Ratio(ratio) => share(ratio),
        };
        let overrides = disks.overrides.iter().map(|it| format!("{}={}", it.device, it.role));
        let replacing = |ReplaceNodeSettings { after, timeout, per_hour }| {
            format!(
                "{{after: {}, timeout: {}, perHour: {per_hour}}}",
                duration(after),
                duration(timeout)
            )
        };
        let (wait, limit) =
            (|it| or_auto::<Duration>(it, duration), |it| or_auto(it, |it: usize| it.to_string()));
        BTreeMap::from([
            ("mode", mode.to_string()),
            ("cpu.stealThreshold", share(cpu.steal_threshold)),
            ("cpu.probe", cpu.probe.to_string()),
            ("cpu.markSlowHosts", cpu.mark_slow_hosts.to_string()),
            ("disks.slowFactor", disks.slow_factor.to_string()),
            ("disks.overrides", list(overrides)),
            ("disks.mounts", list(disks.mounts.iter().map(|it| it.0.display()))),
            ("disks.nvmeLogs", disks.nvme_logs.to_string()),
            ("verdict.breachAfter", duration(verdict.breach_after)),
            ("verdict.hold", duration(verdict.hold)),
            ("verdict.maxHold", duration(verdict.max_hold)),
            ("quarantine.budget", budget),
            ("moves.after", wait(moves.after)),
            ("moves.coolDown", wait(moves.cool_down)),
            ("moves.bindTimeout", duration(moves.bind_timeout)),
            ("moves.readyTimeout", duration(moves.ready_timeout)),
            ("moves.perMinute.node", limit(moves.per_minute.node)),
            ("moves.perMinute.pool", limit(moves.per_minute.pool)),
            ("moves.perMinute.cluster", limit(moves.per_minute.cluster)),
            ("moves.deleteEmptyDirData", moves.delete_empty_dir_data.to_string()),
            ("moves.excludeNamespaces", list(moves.exclude_namespaces.iter().map(|it| &it.0))),
            ("moves.acrossPools", moves.across_pools.to_string()),
            ("moves.controllers", list(moves.controllers.iter().map(|it| &it.0))),
            ("remedies.surge", remedies.surge.to_string()),
            ("remedies.resize", remedies.resize.to_string()),
            ("remedies.replaceNode", remedies.replace_node.map_or("false".to_owned(), replacing)),
        ])
    }
}

fn share(ratio: f64) -> String {
    format!("{}%", (ratio * 1e6).round() / 1e4)
}

fn or_auto<T>(value: OrAuto<T>, show: impl Fn(T) -> String) -> String {
    match value {
        OrAuto::Auto => "auto".to_owned(),
        OrAuto::Fixed(value) => show(value),
    }
}

fn list(items: impl Iterator<Item = impl Display>) -> String {
    format!("[{}]", items.map(|it| it.to_string()).collect::<Vec<_>>().join(", "))
}
