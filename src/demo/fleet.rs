//! Stands in for the API server, the agents' writes, the controllers and the kubelets.

use std::{cell::RefCell, collections::BTreeMap, time::Duration};

use anyhow::{Result, anyhow};
use tokio::time::sleep;

use super::{machine::Machine, manifests};
use crate::{
    aggregator::{CommandRunner, Hub, take_request},
    cluster::{Update, WriteError, snapshot},
    config::{Config, Mode},
    detect::{NodeOverrides, wanted_marks},
    rebalance::{
        Answer, Command, Eviction,
        ledger::{self, Stored},
        view::{Node, Pod},
    },
    rpc::{v1, wire::Twin},
};

const SECONDS_TO_BE_READY: i64 = 2;

pub(crate) struct Fleet(RefCell<Objects>);

struct Objects {
    mode: Mode,
    /// The last `resourceVersion`.
    version: u64,
    nodes: BTreeMap<String, (Node, Machine)>,
    /// By `namespace/name`.
    pods: BTreeMap<String, Pod>,
    pods_made: usize,
}

impl Fleet {
    /// It tells `hub` of all its objects.
    pub(crate) fn start(config: &Config, hub: &Hub) -> Result<Self> {
        let view = snapshot::read(manifests::list().to_string().as_bytes(), None)?;
        let mut objects = Objects {
            mode: config.mode,
            version: 0,
            nodes: BTreeMap::new(),
            pods: view.pods.iter().map(|pod| (pod.full_name(), Pod::clone(pod))).collect(),
            pods_made: 0,
        };
        for (seed, node) in (1..).zip(view.nodes) {
            let node = Node { fresh: false, ..node };
            objects.nodes.insert(node.name.clone(), (node, Machine::boot(config, seed)));
        }
        let nodes = objects.nodes.iter().map(|(name, (node, _))| (name.clone(), node.clone()));
        hub.update_nodes(hub.now(), Update::All(nodes.collect()));
        hub.update_pods(Update::All(objects.pods.clone().into_iter().collect()));
        hub.update_catalogue(|catalogue| *catalogue = view.catalogue);
        hub.update_ledger(Stored::Missing);
        objects.run_agents(hub)?;
        Ok(Self(RefCell::new(objects)))
    }

    pub(crate) async fn pass(&self, hub: &Hub, seconds: u32) -> Result<()> {
        for _ in 0..seconds {
            sleep(Duration::from_secs(1)).await;
            let mut objects = self.0.borrow_mut();
            objects.run_agents(hub)?;
            objects.run_kubelets(hub);
        }
        Ok(())
    }

    pub(super) fn set_steal(&self, node: &str, share: f64) {
        if let Some((_, machine)) = self.0.borrow_mut().nodes.get_mut(node) {
            machine.steal = share;
        }
    }

    pub(super) fn is_drained(&self, node: &str) -> bool {
        self.0.borrow().pods.values().all(|pod| pod.ready && !pod.is_on(node))
    }

    pub(super) fn is_open(&self, node: &str) -> bool {
        let (node, _) = &self.0.borrow().nodes[node];
        node.taint.is_none() && node.directive.is_none()
    }
}

impl Objects {
    fn run_agents(&mut self, hub: &Hub) -> Result<()> {
        for (name, (node, machine)) in &mut self.nodes {
            let status = machine.run_for_a_second();
            let steering =
                NodeOverrides { directive: node.directive.clone(), ..NodeOverrides::default() };
            let marked = Node {
                has_marks: true,
                verdict: status.report.verdict.clone(),
                taint: wanted_marks(status, &steering, self.mode).taint.map(|it| it.hardness),
                ..node.clone()
            };
            if marked != *node {
                self.version += 1;
                *node = Node { version: self.version, ..marked };
                hub.update_nodes(hub.now(), Update::Set(name.clone(), node.clone()));
            }
            let report = Some(v1::Report::of(status.report.clone()));
            let request = v1::StreamReportsRequest { node: name.clone(), report, ..<_>::default() };
            take_request(hub, name, request)?;
        }
        Ok(())
    }

    fn run_kubelets(&mut self, hub: &Hub) {
        for (name, pod) in &mut self.pods {
            if !pod.ready && hub.now().unix_seconds() >= pod.created + SECONDS_TO_BE_READY {
                pod.ready = true;
                hub.update_pods(Update::Set(name.clone(), pod.clone()));
            }
        }
    }

    /// The replacement lands where the planner expects it.
    fn evict(&mut self, Eviction { pod, to, .. }: &Eviction, hub: &Hub) {
        self.pods.remove(&pod.full_name());
        hub.update_pods(Update::Remove(pod.full_name()));
        self.pods_made += 1;
        let name = format!("{}-new-{}", pod.labels.get("app").unwrap_or_default(), self.pods_made);
        let replacement = Pod {
            uid: name.clone(),
            name,
            node: Some(to.name.as_str().into()),
            ready: false,
            created: hub.now().unix_seconds(),
            scheduled: hub.now().unix_seconds(),
            ..Pod::clone(pod)
        };
        hub.update_pods(Update::Set(replacement.full_name(), replacement.clone()));
        self.pods.insert(replacement.full_name(), replacement);
    }
}

impl CommandRunner for Fleet {
    async fn execute(&self, command: &Command, hub: &Hub) -> Result<Answer, WriteError> {
        let objects = &mut *self.0.borrow_mut();
        objects.version += 1;
        let version = objects.version;
        match command {
            Command::SaveLedger { text, .. } => {
                hub.update_ledger(Stored::Present { version, ledger: ledger::parse(text) });
                return Ok(Answer::Saved(version));
            }
            Command::SetDirective { node: seen, directive, .. } => {
                let found = objects.nodes.get_mut(&seen.name);
                let Some((node, _)) = found.filter(|(node, _)| node.version == seen.version) else {
                    return Ok(Answer::Outdated);
                };
                (node.version, node.directive) = (version, directive.clone());
                hub.update_nodes(hub.now(), Update::Set(seen.name.clone(), node.clone()));
            }
            Command::Evict(eviction) => objects.evict(eviction, hub),
            Command::TryDirective { .. }
            | Command::RemoveMarks { .. }
            | Command::EndOrder { .. }
            | Command::LabelGameServer { .. }
            | Command::Surge(..)
            | Command::UndoSurge(_)
            | Command::Resize(_)
            | Command::RequestReplacement(_)
            | Command::WithdrawReplacement { .. }
            | Command::CreatePlaceholder(_)
            | Command::DeletePlaceholder { .. } => {
                return Err(WriteError::Failed(anyhow!("the demo has no stand-in for that")));
            }
        }
        Ok(Answer::Done)
    }
}
