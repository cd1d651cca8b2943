//! The aggregator's metrics. No series names a node that needs no attention, or a workload that was not hurt.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use strum::{EnumMessage, VariantArray};

use super::{
    Hub,
    state::{NodeState, summarise_pools},
};
use crate::{
    aggregator::hub::CommandCount,
    cluster::WriteCounts,
    config::Policy,
    model::{Freezes, Order, State, marks::Hardness},
    present::{PoolSummary, Upkeep},
    rebalance::{
        Action, Plan, Step,
        view::{Node, by_pool},
    },
    web::{Exposed, Scrape},
};

impl Exposed for Hub {
    fn describe(&self, scrape: &mut Scrape) {
        if let Some(plan) = self.plan() {
            let nodes = self.each_node(NodeState::joined);
            states(scrape, &nodes);
            troubles(scrape, &nodes, &plan);
            pools(scrape, &summarise_pools(&nodes, &self.policy(), &self.cluster.lock().usage));
            orders(scrape, &nodes, &self.freezes());
            upkeep(scrape, &self.upkeep());
            steps(scrape, &plan);
            blockers(scrape, &plan, &self.policy());
        }
        scrape.counters(
            "workload_lost_seconds_total",
            "Time that the pods of a workload have lost. Beyond 2,000 series, it is by namespace alone.",
            ["namespace", "kind", "workload", "cause"],
            self.exposures.lock().lost_seconds(),
        );
        scrape.config(&self.config.state());
        let activity = &self.activity;
        let read = |count: &AtomicU64| count.load(Relaxed) as f64;
        scrape.gauge("watchers", "Open Watch calls.", self.feed.watchers() as f64);
        scrape.counter("reports_total", "Reports taken from agents.", read(&activity.reports));
        scrape.counter("plans_total", "Plans made.", read(&activity.plans));
        let seconds = read(&activity.planning_nanos) / 1e9;
        scrape.counter("planning_seconds_total", "Time spent making plans.", seconds);
        let leads = self.leadership.has_a_lease.load(Relaxed).then(|| f64::from(self.leads()));
        scrape.gauge("leader", "1 on the replica that holds the Lease.", leads);
        let help = "Moves whose replacement is not Ready yet.";
        scrape.gauge("moves_in_flight", help, read(&activity.moves_in_flight));
        scrape.counters(
            "actions_total",
            "What this replica has done, and what came of it.",
            ["pool", "action", "outcome", "code"],
            activity.actions.lock().clone(),
        );
        let refusals = activity.refusals.lock().clone();
        scrape.counters(
            "failed_calls_total",
            "gRPC calls that were refused or broke off.",
            ["code"],
            refusals,
        );
        let help = "Notices by the receiver's place in the config. An error is one attempt.";
        scrape.counters("notices_total", help, ["receiver", "result"], self.notifier.counts());
        let mut by_result = |name: &str, help: &str, counts: &WriteCounts| {
            scrape.counters(name, help, ["result"], counts.by_result());
        };
        by_result("history_writes_total", "Attempts to store the history.", &self.history.writes);
        by_result(
            "exposure_writes_total",
            "Attempts to store what pods lost.",
            &self.exposures.writes,
        );
        by_result("pod_mark_writes_total", "Attempts to mark a pod.", &activity.pod_marks);
        by_result("token_reviews_total", "Tokens put to the API server.", &activity.token_reviews);
        for (write, counts) in CommandCount::VARIANTS.iter().zip(&activity.writes) {
            by_result(&write.to_string(), write.get_documentation().unwrap_or_default(), counts);
        }
    }

    fn awaited(&self) -> Option<&'static str> {
        self.plan().is_none().then_some("the first list of Nodes and Pods")
    }
}

fn states(scrape: &mut Scrape, nodes: &[Node]) {
    let pools = by_pool(nodes);
    let count = |nodes: &[&Node], counts: &dyn Fn(&Node) -> bool| {
        nodes.iter().filter(|node| counts(node)).count() as f64
    };
    let by_state = pools.iter().flat_map(|(&pool, nodes)| {
        let of =
            move |&state: &State| ([pool, state.into()], count(nodes, &|n| n.state() == state));
        State::VARIANTS.iter().map(of)
    });
    scrape.gauges(
        "nodes",
        "Nodes by state. A silent node is never ok.",
        ["pool", "state"],
        by_state,
    );
    let mut by_pool = |name, help, counts: &dyn Fn(&Node) -> bool| {
        let series = pools.iter().map(|(&pool, nodes)| ([pool], count(nodes, counts)));
        scrape.gauges(name, help, ["pool"], series);
    };
    by_pool("silent_nodes", "Nodes whose marks no recent report confirms.", &|node| {
        !node.fresh && node.can_run_an_agent()
    });
    by_pool("quarantined_nodes", "Nodes with the hard taint.", &|node| {
        node.taint == Some(Hardness::Hard)
    });
}

fn troubles(scrape: &mut Scrape, nodes: &[Node], plan: &Plan) {
    let series = nodes.iter().flat_map(|node| {
        let troubles = [
            ("quarantined", node.taint == Some(Hardness::Hard)),
            ("silent", !node.fresh && node.should_report()),
            ("wide-event", plan.wide_event_of(node).is_some()),
        ];
        troubles
            .into_iter()
            .filter(|(_, is)| *is)
            .map(|(it, _)| ([&*node.name, &node.pool, it], 1.0))
    });
    let help = "1 for a node that is quarantined, silent though Ready, or part of a wide event.";
    scrape.gauges("node_trouble", help, ["node", "pool", "trouble"], series);
}

fn upkeep(scrape: &mut Scrape, upkeep: &Upkeep) {
    let mut by_pool = |name, help, pools: &[String]| {
        scrape.gauges(name, help, ["pool"], pools.iter().map(|pool| ([pool], 1.0)));
    };
    by_pool(
        "pool_unmatched",
        "1 for a pool of the config with no node and no shape.",
        &upkeep.unmatched_pools,
    );
    by_pool(
        "pool_stuck_in_freeze",
        "1 where a freeze with no end holds work up.",
        &upkeep.stuck_pools,
    );
    let help = "Agents of a release that does not go with this one.";
    scrape.gauge("mismatched_agents", help, upkeep.mismatched_agents.len() as f64);
}

fn orders(scrape: &mut Scrape, nodes: &[Node], freezes: &Freezes) {
    // A pool can have two freezes at once, and has one series.
    let by_pool: BTreeMap<_, _> = freezes.iter().collect();
    let of_pools = by_pool.into_iter().map(|(pool, order)| (order, pool.unwrap_or_default(), ""));
    let of_nodes = nodes.iter().filter_map(|node| Some((node.order()?, &*node.pool, &*node.name)));
    let orders: Vec<(&Order, [&str; 3])> = (of_pools.chain(of_nodes))
        .map(|(order, pool, node)| (order, [order.action.into(), pool, node]))
        .collect();
    let cordons =
        nodes.iter().filter(|node| node.cordoned).map(|it| ["cordon", &it.pool, &it.name]);
    let all = orders.iter().map(|(_, labels)| *labels).chain(cordons);
    let (labels, help) =
        (["action", "pool", "node"], "1 for each thing that a person has ordered.");
    scrape.gauges("order", help, labels, all.map(|labels| (labels, 1.0)));
    let ends = orders.iter().filter_map(|(order, labels)| Some((*labels, order.until? as f64)));
    scrape.gauges("order_end_timestamp_seconds", "When it ends by itself.", labels, ends);
}

fn pools(scrape: &mut Scrape, pools: &[PoolSummary]) {
    let each =
        |of: fn(&PoolSummary) -> u32| pools.iter().map(move |it| ([&it.name], of(it).into()));
    let help = "How many of a pool's nodes may be quarantined or unready.";
    scrape.gauges("pool_budget_nodes", help, ["pool"], each(|it| it.budget));
    scrape.gauges("pool_budget_used_nodes", "How many are.", ["pool"], each(|it| it.budget_used));
    let kinds = pools.iter().map(|pool| ([&pool.name, &pool.kind], 1.0));
    scrape.gauges("pool_info", "1 for each pool, declared or found.", ["pool", "kind"], kinds);
    let mut by_pool = |name, help, seconds: fn(&PoolSummary) -> f64| {
        scrape.counters(
            name,
            help,
            ["pool"],
            pools.iter().map(|pool| ([&pool.name], seconds(pool))),
        );
    };
    by_pool("pool_observed_seconds_total", "Node time with a known verdict.", |it| {
        it.observed_seconds
    });
    by_pool("pool_steal_observed_seconds_total", "Node time with a figure for steal.", |it| {
        it.steal_observed_seconds
    });
    by_pool("pool_stolen_seconds_total", "Node time that the hypervisor withheld.", |it| {
        it.stolen_seconds
    });
    let breached = pools.iter().flat_map(|pool| {
        pool.breached_seconds.iter().map(|(cause, seconds)| ([&pool.name, cause], *seconds))
    });
    scrape.counters(
        "pool_breached_seconds_total",
        "Node time in breach.",
        ["pool", "cause"],
        breached,
    );
}

/// What blocks only something that this mode would not do is no cause for an alert.
fn blockers(scrape: &mut Scrape, plan: &Plan, policy: &Policy) {
    let counts = |step: &&Step| {
        let policy = policy.of_pool(step.pool.as_deref().unwrap_or_default());
        match step.action {
            Action::Move | Action::Drain | Action::Resize | Action::Replace => policy.moves_pods(),
            Action::Quarantine
            | Action::Withhold
            | Action::Repel
            | Action::Release
            | Action::Advise => policy.marks_nodes() || step.code.matters_in_every_mode(),
        }
    };
    let series = plan.blockers.iter().filter(counts).map(|Step { pool, node, code, .. }| {
        let [pool, node] = [pool, node].map(|name| name.clone().unwrap_or_default());
        ([pool, node, code.to_string()], 1.0)
    });
    let help = "1 for each thing that holds the work up until a person acts.";
    scrape.gauges("blocked", help, ["pool", "node", "code"], series);
}

fn steps(scrape: &mut Scrape, plan: &Plan) {
    fn tally(steps: &[Step]) -> BTreeMap<[String; 3], f64> {
        let mut counts = BTreeMap::new();
        for step in steps {
            let pool = step.pool.as_deref().unwrap_or_default();
            *counts
                .entry([pool.to_owned(), step.action.to_string(), step.code.to_string()])
                .or_default() += 1.0;
        }
        counts
    }
    let labels = ["pool", "action", "code"];
    scrape.gauges("plan_steps", "Steps in the current plan.", labels, tally(&plan.steps));
    scrape.gauges("plan_refusals", "Refusals in the current plan.", labels, tally(&plan.refused));
    scrape.gauges(
        "wide_event",
        "1 for each pool, zone or cluster with a wide event.",
        ["scope", "name"],
        plan.wide_events.iter().map(|scope| (<[&str; 2]>::from(scope.kind_and_name()), 1.0)),
    );
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    #[test]
    fn the_reference_has_each_metric() {
        let hub = Hub::new(&Config::default());
        hub.feed.publish_plan(&<_>::default());
        Scrape::assert_documented(&hub, "The aggregator");
    }
}
