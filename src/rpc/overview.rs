//! Answers come off the wire. What a newer aggregator sends and we do not know is left out.

use super::v1;
use crate::{
    model::{
        Finding, Harm, Order, Point, ResourceUser, Series, Victim,
        text::{bytes, count},
    },
    rebalance::{
        Plan, Step,
        overview::{Explanation, Freeze, NodeSummary, Overview, PastAction, PoolSummary},
    },
};

fn unless_empty(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}

impl v1::Node {
    pub(crate) fn read(self) -> NodeSummary {
        let episode = self.episode.as_ref();
        NodeSummary {
            state: self.state().known().unwrap_or_default(),
            episode: episode.map(|episode| episode.id.clone()),
            cause: episode.and_then(|episode| episode.cause().known()),
            subject: episode.map(|episode| episode.subject.clone()),
            evidence: episode.map(|episode| episode.evidence.clone()),
            relapses: episode.map_or(0, |episode| episode.relapses),
            hold_seconds: episode.map(|episode| episode.hold_seconds),
            hold_left_seconds: self.hold_left_seconds,
            name: self.name,
            uid: self.uid,
            pool: self.pool,
            zone: unless_empty(self.zone),
            since: self.since_unix_seconds,
            fresh: self.fresh,
            ready: self.ready,
            paused: self.paused,
            cordoned: self.cordoned,
            order: self.order.and_then(v1::Order::read),
            unmeasured: self.unmeasured,
            platform: self.platform.parse().unwrap_or_default(),
            in_nomad: self.in_nomad.and_then(|word| word.parse().ok()),
            taint: unless_empty(self.taint),
            directive: unless_empty(self.directive),
            findings: self.findings.into_iter().filter_map(finding).collect(),
            harm: self.harm.and_then(v1::Harm::read),
            blind_spots: self.blind_spots,
            heat: 0.0,
        }
    }
}

fn finding(finding: v1::Finding) -> Option<Finding> {
    let cause = finding.cause().known()?;
    let v1::Finding { subject, pod, severity, message, evidence, victims, users, .. } = finding;
    let victims = victims.into_iter().filter_map(v1::Victim::read).collect();
    let user =
        |v1::ResourceUser { uid, pod, used, request }| ResourceUser { uid, pod, used, request };
    let users = users.into_iter().map(user).collect();
    Some(Finding { cause, subject, pod, severity, message, evidence, victims, users })
}

impl v1::Victim {
    pub(super) fn read(self) -> Option<Victim> {
        let Self { uid, pod, resource, stall_ratio } = self;
        Some(Victim { uid, pod, resource: resource.parse().ok()?, stall_ratio })
    }
}

impl v1::Harm {
    pub(crate) fn read(self) -> Option<Harm> {
        let cause = self.cause().known()?;
        let Self { subject, over_seconds, present_seconds, lost_seconds, .. } = self;
        Some(Harm { cause, subject, over_seconds, present_seconds, lost_seconds })
    }
}

impl v1::Order {
    pub(crate) fn read(self) -> Option<Order> {
        let Self { action, by, reason, since_unix_seconds: since, until_unix_seconds: until } =
            self;
        Some(Order { action: action.parse().ok()?, by, reason, since, until })
    }
}

impl v1::ListPoolsResponse {
    /// It has no nodes.
    pub(crate) fn read(self) -> Overview {
        let freeze = |it: v1::Freeze| Some(Freeze { pool: it.pool, order: it.order?.read()? });
        Overview {
            mode: self.mode.parse().unwrap_or_default(),
            pools: self.pools.into_iter().map(v1::Pool::read).collect(),
            nodes: Vec::new(),
            blockers: self.blockers.into_iter().filter_map(v1::Step::read).collect(),
            freezes: self.freezes.into_iter().filter_map(freeze).collect(),
            standalone: self.standalone,
            demo: self.demo,
        }
    }
}

impl v1::Pool {
    pub(crate) fn read(self) -> PoolSummary {
        PoolSummary {
            name: self.name,
            kind: self.kind,
            mode: self.mode.parse().unwrap_or_default(),
            nodes: self.nodes,
            max_nodes: self.max_nodes,
            breached_nodes: self.breached_nodes,
            quarantined_nodes: self.quarantined_nodes,
            unknown_nodes: self.unknown_nodes,
            budget: self.budget,
            budget_used: self.budget_used,
            observed_seconds: self.observed_seconds,
            breached_seconds: self.breached_seconds,
            stolen_seconds: self.stolen_seconds,
            steal_observed_seconds: self.steal_observed_seconds,
        }
    }
}

impl v1::Step {
    pub(super) fn read(self) -> Option<Step> {
        let action = self.action().known()?;
        let Self { pool, node, pod, to, nodes, code, reason, waits, .. } = self;
        let (code, waits) = (code.into(), waits.map(Into::into));
        Some(Step { action, pool, node, pod, to, nodes, code, reason, waits })
    }
}

impl v1::Plan {
    pub(crate) fn read(self) -> Plan {
        Plan {
            steps: self.steps.into_iter().filter_map(v1::Step::read).collect(),
            refused: self.refused.into_iter().filter_map(v1::Step::read).collect(),
            blockers: self.blockers.into_iter().filter_map(v1::Step::read).collect(),
            ..Plan::default()
        }
    }
}

impl v1::Deed {
    pub(crate) fn read(self) -> Option<PastAction> {
        let outcome = self.outcome().known()?.into();
        let Self { unix_seconds: t, serial, uid, step, .. } = self;
        Some(PastAction { t, serial, uid, outcome, step: step?.read()? })
    }
}

pub(super) fn series(
    v1::Series { signal, subject, unit, limit, points }: v1::Series,
) -> Option<Series> {
    let point =
        |v1::Point { unix_seconds, value, baseline }| Point { t: unix_seconds, value, baseline };
    let points = points.into_iter().map(point).collect();
    Some(Series { signal, subject: unless_empty(subject), unit: unit.parse().ok()?, limit, points })
}

impl v1::GetNodeResponse {
    pub(crate) fn read(self) -> Explanation {
        let node = self.node.unwrap_or_default().read();
        let Plan { steps, refused, blockers, .. } = self.plan.unwrap_or_default().read();
        let signals = self.report.filter(|_| node.fresh).and_then(|report| report.signals);
        let host = |host: v1::Host| {
            let (cpus, memory) =
                (count(host.cpus as usize, "CPU"), bytes(host.memory_bytes as f64));
            format!("Linux {}, {cpus}, {memory}, agent {}", host.kernel, host.agent_version)
        };
        let explanation = Explanation {
            node,
            offender: self.offender,
            demo: self.demo,
            mode: self.mode.parse().unwrap_or_default(),
            mode_rule: self.mode_rule,
            pool_rules: self.pool_rules,
            wide_event: self.wide_event,
            host: self.host.map(host),
            report_age_seconds: self.report_age_seconds,
            history: self.history.into_iter().filter_map(series).collect(),
            stalled_pods: signals
                .into_iter()
                .flat_map(|it| it.stalled_pods)
                .filter_map(v1::Victim::read)
                .collect(),
            done: self.deeds.into_iter().filter_map(v1::Deed::read).collect(),
            steps,
            refused,
            blockers,
            ..Explanation::default()
        };
        explanation.concluded()
    }
}
