//! What consumers and the status page are told, from what the hub knows.

use std::sync::Arc;

use crate::{
    aggregator::{
        Hub,
        state::{NodeState, usage},
    },
    history::{Excerpt, Query, Reach},
    model::{Cause, Code, Platform},
    rebalance::{
        Action, Plan, Step,
        overview::{Explanation, NodeSummary, Overview},
    },
    rpc::v1,
    web::Shown,
};

impl Hub {
    pub(crate) fn pools(&self) -> v1::ListPoolsResponse {
        let freeze = |(pool, order): (Option<&str>, _)| v1::Freeze {
            pool: pool.map(str::to_owned),
            order: Some(v1::Order::of(order)),
        };
        v1::ListPoolsResponse {
            pools: usage::pools(&self.each_node(NodeState::joined), &self.policy, &self.usage()),
            mode: self.policy.mode.to_string(),
            blockers: self.plan().unwrap_or_default().blockers.iter().map(v1::Step::of).collect(),
            demo: self.is_a_demo,
            freezes: self.freezes().iter().map(freeze).collect(),
            standalone: self.platform != Platform::Kubernetes,
        }
    }

    pub(crate) fn excerpt(&self, query: &Query) -> Excerpt {
        let state_of = |record: &NodeState, _: &_| {
            record.joined(self.policy_of(record).mode, self.now()).state()
        };
        let node_state = query.node.as_ref().and_then(|name| self.with_node(name, state_of));
        let excerpt = self.history.excerpt(query);
        Excerpt { reach: excerpt.reach.map(|reach| Reach { node_state, ..reach }), ..excerpt }
    }

    pub(crate) fn node(&self, name: &str) -> Option<v1::GetNodeResponse> {
        let (now, plan) = (self.now(), self.plan().unwrap_or_default());
        self.with_node(name, |record, pods| {
            let policy = self.policy_of(record);
            let (mut node, mut offender) = (record.summary(policy.mode, now), None);
            if let Some(episode) = &mut node.episode
                && episode.cause().known() == Some(Cause::NoisyPod)
                && let Some(pod) = pods.on_node(name, &episode.subject)
            {
                episode.evidence = episode.evidence.replacen(&episode.subject, &pod.full_name(), 1);
                offender = Some(pod.full_name());
            }
            let latest = record.latest.as_ref();
            v1::GetNodeResponse {
                plan: Some(v1::Plan::of(&part_of(&plan, name, &node.pool))),
                node: Some(node),
                report: latest.map(|latest| latest.report.clone()),
                report_age_seconds: latest.map(|latest| now.since(latest.at).as_secs_f64()),
                host: record.host.clone(),
                history: record.ring.series(policy).into_iter().map(v1::Series::of).collect(),
                deeds: record.deeds.iter().cloned().collect(),
                mode: policy.mode.to_string(),
                mode_rule: policy.rule("mode"),
                pool_rules: policy.own_rules(),
                wide_event: plan.wide_event_around(&record.node).map(ToString::to_string),
                offender,
                demo: self.is_a_demo,
            }
        })
    }
}

fn part_of(plan: &Plan, node: &str, pool: &str) -> Plan {
    let is_its_own = |step: &&Step| step.node.as_deref() == Some(node);
    // Another zone's wide event has no pool either.
    let is_in_a_wide_event =
        plan.refused.iter().filter(is_its_own).any(|it| it.code == Code::WideEvent);
    let is_advice_around = |step: &Step| {
        let is_near = step.pool.as_ref().map_or(is_in_a_wide_event, |its| its == pool);
        let is_near = is_near || step.code == Code::Frozen && step.pool.is_none();
        step.action == Action::Advise && step.node.is_none() && is_near
    };
    let part = |steps: &[Step]| {
        steps.iter().filter(|it| is_its_own(it) || is_advice_around(it)).cloned().collect()
    };
    let is_of_its_pool = |step: &Step| step.pool.as_ref().is_none_or(|its| its == pool);
    let blockers =
        plan.blockers.iter().filter(|it| it.node.is_none() && is_of_its_pool(it) || is_its_own(it));
    Plan {
        steps: part(&plan.steps),
        refused: [part(&plan.refused), part(&plan.would_stay)].concat(),
        blockers: blockers.cloned().collect(),
        ..Plan::default()
    }
}

impl Shown for Hub {
    fn overview(&self) -> Option<(Overview, Arc<Plan>)> {
        let plan = self.plan()?;
        let nodes = self.each_node(|record, mode, now| NodeSummary {
            heat: record.ring.heat(self.policy_of(record)),
            ..record.summary(mode, now).read()
        });
        Some((Overview { nodes, ..self.pools().read() }.sorted(), plan))
    }

    fn history(&self, query: &Query) -> Excerpt {
        self.excerpt(query)
    }

    fn explain(&self, node: &str) -> Option<Explanation> {
        self.node(node).map(v1::GetNodeResponse::read)
    }
}
