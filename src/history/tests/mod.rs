//! A history, with a cluster that changes only when a test changes it.

mod incidents;
mod storage;

use std::{sync::Arc, time::Duration};

use super::*;
use crate::{
    model::{
        Cause, Code, Episode, Gauge, Harm, Order, OrderKind, Point, Series, State, Unit, Verdict,
        marks::Hardness,
        versioned::{self, FITS_A_CONFIG_MAP},
    },
    rebalance::{
        Action, Outcome, Plan, Step,
        ledger::ActionRecord,
        view::{Node, Owner, Pod, Workload},
    },
};

const DAY: i64 = 86_400;

/// One replica's history of the node `a`, which loses 40% of its CPU time.
struct Rig {
    history: History,
    now: i64,
    node: Option<Node>,
    pods: Vec<Arc<Pod>>,
    plan: Plan,
}

fn node(name: &str) -> Node {
    let verdict = Verdict { state: State::Ok, episode: None };
    Node {
        name: name.into(),
        uid: name.into(),
        pool: "p".into(),
        fresh: true,
        verdict,
        ..<_>::default()
    }
}

fn stolen() -> Node {
    let (id, subject, evidence) = ("e1".into(), "cpu".into(), "Much is stolen. Leave.".into());
    let episode =
        Episode { hold_seconds: 60.0, ..Episode::new(id, Cause::CpuSteal, subject, evidence) };
    Node { verdict: Verdict { state: State::Breached, episode: Some(episode) }, ..node("a") }
}

fn pod(name: &str) -> Arc<Pod> {
    let workload = Workload { owner: format!("Deployment shop/{name}").into(), ..<_>::default() };
    let owner = Owner::Replicated(workload.into());
    Arc::new(Pod { namespace: "shop".into(), name: name.into(), owner, ..<_>::default() })
}

fn step(pod: &str, code: Code) -> Step {
    let [pool, node, pod, to] =
        ["p", "a", &format!("shop/{pod}"), "b"].map(|it| Some(it.to_owned()));
    Step {
        action: Action::Move,
        pool,
        node,
        pod,
        to,
        nodes: None,
        code,
        reason: "Because.".into(),
        waits: None,
        due: None,
    }
}

impl Rig {
    fn new(pods: &[&str]) -> Self {
        let pods = pods.iter().map(|name| pod(name)).collect();
        Self {
            history: <_>::default(),
            now: 100 * DAY,
            node: Some(stolen()),
            pods,
            plan: <_>::default(),
        }
    }

    fn change(&mut self, edit: impl FnOnce(&mut Node)) {
        let node = self.node.as_mut().unwrap();
        edit(node);
        node.version += 1;
        self.round();
    }

    fn round(&mut self) {
        self.now += 10;
        let Self { history, now, node, pods, .. } = self;
        history.end_what_has_gone(*now, |_, _| node.is_some());
        if let Some(node) = node {
            let (cause, subject) = (Cause::CpuSteal, "cpu".into());
            let harm = Harm {
                cause,
                subject,
                over_seconds: 100.0,
                present_seconds: 100.0,
                lost_seconds: Some(40.0),
            };
            let points = vec![Point { t: *now, value: 0.4, baseline: None }];
            let steal = Series {
                signal: Gauge::Steal,
                subject: None,
                unit: Unit::Ratio,
                limit: None,
                points,
            };
            let (plan, recent_signals) =
                (&PlanByNode::of(&self.plan, true), &|| vec![steal.clone()]);
            history.observe(&Observation {
                now: *now,
                node,
                harm: Some(harm),
                pods,
                plan,
                recent_signals,
            });
        }
        history.end_round(*now, |_| Duration::from_secs(20));
    }

    fn watch_for(&mut self, seconds: i64) {
        for step in 0..=seconds / 300 {
            self.history.end_round(self.now + 300 * step, |_| Duration::ZERO);
        }
        self.now += seconds;
    }

    fn report(&mut self, name: &str, steal: f64, times: usize) {
        for _ in 0..times {
            let interval = Interval {
                seconds: 10.0,
                cpus: 4,
                steal_ratio: Some(steal),
                is_harmed: steal > 0.1,
                ..<_>::default()
            };
            self.history.note_interval(self.now, &node(name), &interval);
            self.round();
        }
    }

    fn move_to_b(&mut self, serial: u64) {
        let pod = self.pods.remove(0);
        let step = step(&pod.name, Code::CpuSteal);
        let record = ActionRecord { serial, outcome: Outcome::Replaced, uid: String::new(), step };
        self.history.note_action(self.now, &record, None);
        self.round();
    }

    fn all(&self) -> Excerpt {
        self.history.excerpt(&Query { period: Period::EVER, with_signals: true, ..<_>::default() })
    }

    fn incident(&self) -> Incident {
        let [incident] = &self.all().incidents[..] else { panic!("{:?}", self.all()) };
        incident.clone()
    }

    fn kinds(&self) -> String {
        self.incident().entries.iter().map(|it| it.kind.to_string()).collect::<Vec<_>>().join(" ")
    }

    fn stored(&self) -> Contents {
        Contents::unpack(&self.history.contents().pack().unwrap()).unwrap()
    }

    fn announced(&mut self) -> Vec<String> {
        let mut ids = Vec::new();
        self.history.announce(self.now, |_, entry| ids.push(entry.id.clone()));
        ids
    }
}
