mod game_servers;
mod ledger;
mod moves;
mod orders;
mod pace;
mod replace_node;
mod resize;
mod room;
mod slots;
mod stops;
mod surge;
mod waits;

use std::time::Duration;

use super::*;
use crate::{
    model::{Freezes, Moment, Refusal, marks::Hardness},
    rebalance::{
        Answer, Command, Outcome,
        executor::Executor,
        ledger::{Ledger, Stored, parse},
        view::{ApiOutage, Catalogue, Controller},
    },
};

/// An executor, with a cluster that changes only when a test changes it.
struct Rig {
    policy: Policy,
    executor: Executor,
    now: Moment,
    nodes: Vec<Node>,
    pods: Vec<Pod>,
    catalogue: Catalogue,
    freezes: Freezes,
    api_outage: Option<ApiOutage>,
    /// With its version.
    ledger: Option<(u64, String)>,
    /// To an eviction, and to each call of the other remedies.
    eviction_answer: Answer,
    unwritable_node: Option<&'static str>,
    plan: Plan,
    /// Each command of the last round, but for the ledger's.
    commands: Vec<Command>,
}

impl Rig {
    /// Ten nodes, of which the first is quarantined.
    fn new(pods: Vec<Pod>) -> Self {
        let mut nodes = stolen(pool("a", 10), 1);
        quarantined(&mut nodes[0]);
        let policy = policy("mode: rebalance");
        let mut rig = Self {
            executor: Executor::new(policy.clone()),
            policy,
            now: Moment::START,
            nodes,
            pods,
            catalogue: Catalogue::default(),
            freezes: Freezes::default(),
            api_outage: None,
            ledger: None,
            eviction_answer: Answer::Done,
            unwritable_node: None,
            plan: Plan::default(),
            commands: Vec::new(),
        };
        for kind in
            [ControllerKind::ReplicaSet, ControllerKind::StatefulSet, ControllerKind::GameServerSet]
        {
            rig.catalogue.controllers.insert(kind, Arc::default());
        }
        for Workload { uid, .. } in rig.pods.clone().iter().filter_map(Pod::workload) {
            let of_it = |pod: &&Pod| pod.workload().is_some_and(|it| it.uid == *uid);
            rig.scale(uid, rig.pods.iter().filter(of_it).count());
        }
        rig.restart();
        rig
    }

    fn configured(mut self, yaml: &str) -> Self {
        self.policy = policy(&format!("mode: rebalance\n{yaml}"));
        self.restart();
        self
    }

    fn restart(&mut self) {
        self.executor = Executor::new(self.policy.clone());
        self.executor.store.handle_ledger(match &self.ledger {
            Some((version, text)) => Stored::Present { version: *version, ledger: parse(text) },
            None => Stored::Missing,
        });
    }

    fn ledger(&self) -> Box<Ledger> {
        parse(&self.ledger.as_ref().unwrap().1).unwrap()
    }

    /// Runs a round, and returns what it did to the cluster.
    fn after(&mut self, seconds: u64) -> Vec<String> {
        self.now = self.now + Duration::from_secs(seconds);
        let view = ClusterView {
            nodes: self.nodes.clone(),
            nodes_version: self.nodes.iter().map(|node| node.version).max().unwrap(),
            pods: self.pods.iter().cloned().map(Arc::new).collect(),
            catalogue: self.catalogue.clone(),
            freezes: self.freezes.at(self.now.unix_seconds()),
            api_outage: self.api_outage.clone(),
            ..ClusterView::default()
        };
        self.plan = self.executor.round(self.now, view);
        self.commands.clear();
        while let Some(command) = self.executor.next_command() {
            let answer = self.answer(&command);
            self.executor.handle_answer(command, &answer);
        }
        self.commands.iter().map(describe).collect()
    }

    fn answer(&mut self, command: &Command) -> Answer {
        if let Command::SaveLedger { text, version } = command {
            assert_eq!(*version, self.ledger.as_ref().map(|(version, _)| *version));
            let version = self.ledger.as_ref().map_or(1, |(version, _)| version + 1);
            self.ledger = Some((version, text.clone()));
            return Answer::Saved(version);
        }
        self.commands.push(command.clone());
        match command {
            Command::Evict(_) | Command::Surge(..) | Command::UndoSurge(_) | Command::Resize(_) => {
                self.eviction_answer.clone()
            }
            Command::SetDirective { node, .. } | Command::TryDirective { node, .. }
                if self.unwritable_node == Some(&node.name) =>
            {
                Answer::Denied(Refusal::new(Code::Forbidden, "A policy forbids it."))
            }
            _ => Answer::Done,
        }
    }

    /// Runs a round that must do nothing, and returns what its first step waits for.
    fn waits_after(&mut self, seconds: u64) -> Code {
        assert_eq!(self.after(seconds), [""; 0]);
        self.plan.steps.iter().find_map(|step| step.waits.clone()).expect("a step that waits")
    }

    fn after_settling(&mut self) -> Vec<String> {
        self.after(0);
        assert_eq!(self.after(299), [""; 0]);
        self.after(1)
    }

    /// The directives of the last round reach their Nodes, and the agents follow them.
    fn apply_directives(&mut self) {
        for command in &self.commands {
            let Command::SetDirective { node, directive, .. } = command else { continue };
            if self.unwritable_node == Some(&node.name) {
                continue;
            }
            let node = self.nodes.iter_mut().find(|it| it.name == node.name).unwrap();
            node.taint = match directive {
                Some(Directive::Quarantine { .. }) => Some(Hardness::Hard),
                Some(_) => Some(Hardness::Soft),
                None => node.cause().map(|_| Hardness::Soft),
            };
            node.directive.clone_from(directive);
            node.version += 1;
        }
    }

    /// The first pod goes, and its replacement is on `node`.
    fn replace(&mut self, node: &str, ready: bool) {
        let old = self.pods.remove(0);
        let (uid, name) = (format!("{}-new", old.uid), format!("{}-new", old.name));
        let (node, created) = (Some(node.into()), self.now.unix_seconds());
        self.pods.push(Pod { uid, name, node, ready, terminating: false, created, ..old });
    }

    fn scale(&mut self, name: &str, replicas: usize) {
        let controllers = self.catalogue.controllers.entry(ControllerKind::ReplicaSet).or_default();
        let (uid, owner) = (name.into(), workload(name).owner);
        let controller = Controller { uid, owner, replicas, ..Controller::default() };
        Arc::make_mut(controllers).insert(format!("shop/{name}"), controller);
    }

    /// What has been recorded since this was last called.
    fn news(&mut self) -> Vec<(Outcome, Code)> {
        let records = self.executor.store.take_news().into_iter().map(|news| news.record);
        records.map(|record| (record.outcome, record.step.code)).collect()
    }
}

fn describe(command: &Command) -> String {
    match command {
        Command::SetDirective { node, directive, .. } => {
            format!("{} {}", directive.as_ref().map_or("release", Into::into), node.name)
        }
        Command::TryDirective { node, .. } => format!("try {}", node.name),
        Command::RemoveMarks { node, .. } => format!("unmark {}", node.name),
        Command::EndOrder { node, kind, .. } => format!("end {kind} {}", node.name),
        Command::LabelGameServer { pod, cause } => {
            format!("label {} {}", pod.name, cause.as_deref().unwrap_or("-"))
        }
        Command::Evict(eviction) => match eviction.placeholders_in_the_way.first() {
            Some(placeholder) => {
                format!("delete {}, evict {}", placeholder.name, eviction.pod.name)
            }
            None => format!("evict {}", eviction.pod.name),
        },
        Command::Surge(eviction, _) => format!("surge {}", eviction.pod.name),
        Command::UndoSurge(edit) => format!("undo {}", edit.deployment),
        Command::Resize(edit) => format!("resize {} to {}m", edit.uid, edit.to),
        Command::RequestReplacement(request) => format!("request {}", request.node.name),
        Command::WithdrawReplacement { node, .. } => format!("withdraw {}", node.name),
        Command::CreatePlaceholder(placeholder) => format!("create for {}", placeholder.pod.name),
        Command::DeletePlaceholder { name, .. } => format!("delete {name}"),
        Command::SaveLedger { .. } => "save".to_owned(),
    }
}

fn replicas(count: usize) -> Vec<Pod> {
    let replica =
        |at| Pod { name: format!("web-{at}"), uid: format!("web-{at}"), ..pod("web", "a00", 100) };
    (0..count).map(replica).collect()
}

fn singletons(count: usize) -> Vec<Pod> {
    (0..count).map(|at| pod(&format!("app-{at}"), "a00", 100)).collect()
}

fn refused_by_a_budget() -> Answer {
    Answer::Denied(Refusal::new(Code::DisruptionBudget, "A budget refuses it."))
}
