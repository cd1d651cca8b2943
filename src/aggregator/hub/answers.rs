//! What consumers and the status page are told, from what the hub knows.

use std::sync::Arc;

use crate::{
    aggregator::{
        Hub,
        state::{NodeState, count_cpu_models, summarise_pools},
    },
    history::{Excerpt, Exposure, Query, WorkloadHistory, WorkloadQuery},
    model::{Code, Platform, State},
    present::{ConfigRollout, Explanation, Overview},
    rebalance::{Action, Plan, Step},
    web::Shown,
};

impl Hub {
    /// An overview with no nodes.
    pub(crate) fn pools(&self) -> Overview {
        let nodes = self.each_node(NodeState::joined);
        let cluster = self.cluster.lock();
        let mut pools = summarise_pools(&nodes, &self.policy(), &cluster.usage);
        count_cpu_models(&mut pools, cluster.nodes.values().map(AsRef::as_ref));
        let now = self.now();
        let agents =
            cluster.nodes.iter().filter_map(|(name, it)| Some((&**name, &it.recent(now)?.config)));
        let config =
            ConfigRollout::of(self.config.state(), self.config.keys_awaiting_a_restart(), agents);
        let later_freezes = cluster.freezes.after(now.unix_seconds());
        drop(cluster);
        Overview {
            later_freezes,
            upkeep: self.upkeep(),
            config,
            mode: self.policy().mode,
            pools,
            nodes: Vec::new(),
            blockers: self.plan().unwrap_or_default().blockers.clone(),
            freezes: self.freezes(),
            standalone: self.platform != Platform::Kubernetes,
            demo: self.is_a_demo,
        }
    }
}

impl Shown for Hub {
    fn overview(&self) -> Option<(Overview, Arc<Plan>)> {
        let plan = self.plan()?;
        Some((
            Overview { nodes: self.each_node(NodeState::summary), ..self.pools() }.sorted(),
            plan,
        ))
    }

    fn history(&self, query: &Query) -> Excerpt {
        let mut excerpt = self.history.lock().excerpt(query);
        excerpt.not_stored = self.history.why_not_stored();
        let state_of = |state: &NodeState, _: &_| state.joined(&self.policy(), self.now()).state();
        excerpt.reach.node_state =
            query.node.as_ref().and_then(|name| self.with_node(name, state_of));
        excerpt
    }

    fn workload_history(&self, query: &WorkloadQuery) -> WorkloadHistory {
        let mut answer = self.exposures.lock().answer(query);
        answer.not_stored = self.exposures.why_not_stored();
        let history = self.history.lock();
        answer.exposures.iter_mut().for_each(|exposure| history.explain(exposure));
        drop(history);
        let (now, cluster) = (self.now(), self.cluster.lock());
        for (name, state) in &cluster.nodes {
            let pods =
                cluster.pods.all_on(name).iter().filter(|pod| query.workload.has(pod)).count()
                    as u32;
            answer.running_pods += pods;
            if pods > 0
                && (state.recent(now).is_none()
                    || state.joined(&self.policy(), now).state() == State::Unknown)
            {
                answer.unwatched_pods += pods;
            }
        }
        answer
    }

    fn exposures(&self, is_wanted: &dyn Fn(&Exposure) -> bool) -> Vec<Exposure> {
        self.exposures.lock().all().filter(|it| is_wanted(it)).cloned().collect()
    }

    fn explain(&self, name: &str) -> Option<Explanation> {
        let (now, plan) = (self.now(), self.plan().unwrap_or_default());
        let explanation = self.with_node(name, |state, pods| {
            let policy = self.policy();
            let policy = policy.of_pool(&state.node.pool);
            let (mut node, mut offender) = (state.summary(&self.policy(), now), None);
            if let Some(episode) = &mut node.episode
                && let Some(pod) = pods.on_node(name, &episode.subject)
            {
                episode.evidence = episode.evidence.replacen(&episode.subject, &pod.full_name(), 1);
                offender = Some(pod.full_name());
            }
            Explanation {
                plan: part_of(&plan, name, &node.pool),
                node,
                report: state.latest.as_ref().map(|latest| latest.report.clone()),
                report_age_seconds: state.latest.as_ref().map(|it| now.since(it.at).as_secs_f64()),
                host: state.host.clone(),
                history: state.ring.series(),
                done: state.done.iter().cloned().collect(),
                mode: policy.mode,
                mode_rule: policy.mode_rule(&state.node.pool),
                pool_rules: policy.own_rules(),
                wide_event: plan.wide_event_around(&state.node).map(ToString::to_string),
                offender,
                demo: self.is_a_demo,
                ..Explanation::default()
            }
        });
        let all = self.cluster.lock().pods_on_the_move.clone();
        let moving = all.into_iter().filter(|(node, _)| node == name).map(|(_, pod)| pod).collect();
        explanation.map(|it| Explanation { moving, ..it }.concluded())
    }
}

pub(super) fn part_of(plan: &Plan, node: &str, pool: &str) -> Plan {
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
