//! One history: a time of troubles, a calm in which everything must come to rest, and an ending
//! after which no taint may be left.

mod commands;
mod later_release;
mod receivers;
mod remedies;
mod troubles;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use fastrand::Rng;
use later_release::LaterRelease;
use receivers::Receivers;
use serde_json::json;

use super::{
    Tally,
    agent::{Agent, Machine, Rejects, Release, starved_pods},
    api::Api,
    invariants::{self, Checked, Referee, Rule, Violation, require},
    progress::{Progress, Truth},
    providers::{Provider, Providers},
    replica::Replica,
    rules::{Exclusion, GUARDED_NAMESPACE, Rules},
    workloads::Workloads,
};
use crate::{
    aggregator::tests::agent::{Met, has_work},
    config::{Config, Mode, NodeShare, OrAuto, RateLimits},
    model::{Cause, State, marks::PAUSE_ANNOTATION},
    rebalance::{
        Action, Command,
        view::{MoveMark, Namespace},
    },
    rpc::{v1, wire::Twin},
};

const TROUBLES: u64 = 360;
/// The longest that a trouble lasts beyond that.
const AFTERMATH: u64 = 150;
const STILL_FOR: u64 = 300;
const STILL_WITHIN: u64 = 3600;
/// Long enough to see a first stop end.
const LONGEST_CALM: u64 = 6000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Sabotage {
    Budget,
    CoolDown,
    RateLimit,
    Hold,
    PrivateLedgers,
    NoFreshRead,
    NoMoves,
    PoolModes,
    Exclusions,
    Fences,
    NoRemedies,
    NoSecondAttempt,
}

impl Sabotage {
    fn apply(self, config: &mut Config) {
        match self {
            Self::Budget => config.quarantine.budget = NodeShare::Ratio(0.5),
            Self::CoolDown => config.moves.cool_down = OrAuto::Fixed(Duration::ZERO),
            Self::Hold => config.verdict.hold /= 3,
            Self::RateLimit => config.moves.per_minute = RateLimits::default(),
            Self::NoMoves => config.mode = Mode::Taint,
            Self::PoolModes => *config = config.everywhere_in(Mode::Rebalance),
            Self::Exclusions => config.moves.exclude_namespaces.clear(),
            Self::Fences => config.all_move_settings().for_each(|moves| moves.across_pools = true),
            Self::NoRemedies => config.pools.values_mut().for_each(|pool| pool.remedies = None),
            Self::PrivateLedgers | Self::NoFreshRead | Self::NoSecondAttempt => {}
        }
    }
}

pub(super) struct History {
    rng: Rng,
    /// What the product runs with, as a whole and by pool.
    config: Config,
    pool_configs: BTreeMap<String, Config>,
    providers: Providers,
    /// An operator has lifted the stops, or another Node has come that could be taken for one.
    may_miss_a_successor: bool,
    sabotage: Option<Sabotage>,
    now: u64,
    is_troubled: bool,
    is_traced: bool,
    api: Api,
    api_down_until: u64,
    /// How long the logs of Nodes and pods were at the start.
    genesis: [usize; 2],
    workloads: Workloads,
    machines: BTreeMap<String, Machine>,
    replicas: Vec<Replica>,
    /// Writes that are held up on their way, with when they arrive and which ledger they are for.
    late: Vec<(u64, usize, Command)>,
    later_release: LaterRelease,
    receivers: Receivers,
    /// When each thing that had been put back was last changed all the same.
    tried_again: BTreeMap<String, u64>,
    referee: Referee,
    progress: Progress,
    tally: Tally,
}

impl History {
    pub(super) fn new(seed: u64, sabotage: Option<Sabotage>) -> Self {
        let (mut rng, mut api) = (Rng::with_seed(seed), Api::default());
        let (mut referee, mut providers) = (Referee::default(), Providers::default());
        referee.rules = Rules::draw(&mut rng);
        referee.rules.waits_by_harm = seed % 2 == 1;
        referee.rules.speeds_up = seed % 4 >= 2;
        let mut config = referee.rules.config();
        if let Some(sabotage) = sabotage {
            sabotage.apply(&mut config);
        }
        if referee.rules.exclusion == Some(Exclusion::ByAnnotation) {
            let namespace = Namespace { move_mark: MoveMark::Never, ..Namespace::default() };
            api.catalogue.namespaces = Arc::new([(GUARDED_NAMESPACE.to_owned(), namespace)].into());
        }
        api.wall_clock = 1_000_000;
        // The first lists are news even where they are empty.
        api.catalogue_changes += 1;
        let mut machines = BTreeMap::new();
        let sizes = rng.choice([&[2][..], &[4], &[8], &[1, 3], &[2, 4], &[4, 4], &[8, 2]]).unwrap();
        for (pool, &size) in ["p", "q"].into_iter().zip(sizes) {
            let provider = Provider::draw(&mut rng);
            referee.pool_sizes.insert(pool.to_owned(), size);
            for name in (0..size).map(|at| format!("{pool}{at}")) {
                let template = provider.node(pool, &name, rng.choice(["x", "y"]).unwrap());
                api.create_node(template.clone());
                machines.insert(name, Machine { template, ..Machine::default() });
            }
            providers.by_pool.insert(pool.to_owned(), provider);
        }
        let mut workloads = Workloads::generate(&mut rng, machines.len());
        workloads.start(&mut api, &mut rng);
        if rng.u8(..4) == 0 {
            api.put_ledger(0, r#"{"version":1,"serial":7}"#.to_owned());
        }
        let mut history = Self {
            genesis: [api.node_log.len(), api.pod_log.len()],
            rng,
            pool_configs: config.pools.keys().map(|it| (it.clone(), config.for_pool(it))).collect(),
            config,
            providers,
            may_miss_a_successor: false,
            sabotage,
            now: 0,
            is_troubled: true,
            is_traced: std::env::var_os("TRACE").is_some(),
            api,
            api_down_until: 0,
            workloads,
            machines,
            replicas: Vec::new(),
            late: Vec::new(),
            later_release: LaterRelease::default(),
            receivers: Receivers::new(),
            tried_again: BTreeMap::new(),
            referee,
            progress: Progress::default(),
            tally: Tally::new(),
        };
        history.replicas = (0..2).map(|at| history.new_replica(at, 0)).collect();
        history
    }

    pub(super) fn run(mut self) -> Result<Tally, Violation> {
        let outcome = self.phases();
        let at = |found: Violation| Violation {
            what: format!("{} at {} s", found.what, self.now),
            ..found
        };
        outcome.map_err(at).map(|()| self.tally)
    }

    fn phases(&mut self) -> Checked {
        self.first_troubles();
        let seconds = self.rng.choice([5, 10, 10, 10]).unwrap();
        while self.now < TROUBLES {
            (0..seconds / 5).for_each(|_| self.trouble());
            self.tick(seconds)?;
        }
        self.check_memory()?;

        self.is_troubled = false;
        self.calm_down();
        while !self.is_still() {
            let is_in_time = self.now < TROUBLES + STILL_WITHIN;
            require(Rule::Rest, is_in_time, || "it does not come to rest".into())?;
            self.calm_tick()?;
        }
        while self.now < TROUBLES + LONGEST_CALM && (self.progress.is_awaited() || !self.is_still())
        {
            self.calm_tick()?;
        }
        let leaders = self.replicas.iter().filter(|it| it.holds_the_lease(self.now)).count();
        require(Rule::Isolation, leaders == 1, || format!("{leaders} replicas hold the Lease"))?;
        let Self { api, machines, workloads, referee, providers, .. } = &*self;
        let leader = self.replicas.iter().find(|it| it.holds_the_lease(self.now)).unwrap();
        if self.is_still() {
            let plan = leader.hub.plan().unwrap();
            Truth { api, machines, workloads, referee, providers }
                .check_instructions(&plan, &self.progress)?;
            self.receivers.check_in_step(&self.api)?;
        }
        for name in self.workloads.put_back.clone() {
            let is_a_workload = self.workloads.by_name.contains_key(&name);
            self.count(if is_a_workload { "surge put back" } else { "resize put back" });
        }
        let minutes = self.progress.longest_wait.div_ceil(60);
        self.count(format!("longest wait, in minutes: {minutes:2}"));
        self.end()
    }

    fn is_still(&self) -> bool {
        self.now >= self.referee.last_upheaval.max(TROUBLES) + STILL_FOR
    }

    fn calm_tick(&mut self) -> Checked {
        self.tick(10)?;
        // A replica may have written a lost ledger again, with the later release's operation.
        if self.now == TROUBLES + AFTERMATH {
            self.finish_as_a_later_release();
        }
        // A follower can change nothing any more, and takes half of the time.
        let now = self.now;
        if now > TROUBLES + AFTERMATH && self.replicas.iter().any(|it| it.holds_the_lease(now)) {
            self.replicas.retain(|replica| replica.holds_the_lease(now));
        }
        let Self { api, machines, workloads, referee, providers, progress, .. } = self;
        progress.check(&Truth { api, machines, workloads, referee, providers }, now)
    }

    fn end(&mut self) -> Checked {
        let ending = self.rng.choice(["pause", "dead agents"]).unwrap();
        let pause = json!({ "metadata": { "annotations": { PAUSE_ANNOTATION: "true" } } });
        for (name, machine) in &mut self.machines {
            machine.rejects = Rejects::Nobody;
            if ending == "pause" {
                _ = self.api.patch_node(name, None, &pause);
            } else {
                (machine.agent, machine.down_until) = (None, u64::MAX);
            }
        }
        (0..if ending == "dead agents" { 8 } else { 3 }).try_for_each(|_| self.tick(30))?;
        let is_requested = |node| self.api.catalogue.has_a_replacement_request(node);
        let left = (self.api.all_nodes())
            .find(|it| it.taint.is_some() || it.directive.is_some() || is_requested(it));
        require(Rule::Cleanup, left.is_none(), || format!("after {ending}, {left:?}"))?;
        self.tick(10)?;
        self.receivers.check_in_step(&self.api)
    }

    fn new_replica(&mut self, at: usize, lag: usize) -> Replica {
        let ledger = if self.sabotage == Some(Sabotage::PrivateLedgers) { at } else { 0 };
        Replica::start(&self.config, &mut self.api, self.now, ledger, self.genesis, lag)
    }

    fn count(&mut self, what: impl Into<String>) {
        *self.tally.entry(what.into()).or_default() += 1;
    }

    fn tick(&mut self, seconds: u64) -> Checked {
        self.now += seconds;
        let now = self.now;
        self.api.wall_clock += seconds.cast_signed();
        if self.api_down_until <= now {
            self.workloads.tick(&mut self.api, &mut self.rng);
            self.providers.replace(&mut self.api, &mut self.machines, now);
            if let Some(pool) = self.providers.autoscale(&self.api, &mut self.machines) {
                *self.referee.pool_sizes.entry(pool).or_default() += 1;
                self.may_miss_a_successor = true;
            }
            self.deliver_late_writes()?;
        }
        for name in self.machines.keys().cloned().collect::<Vec<_>>() {
            self.run_machine(&name, seconds)?;
        }
        // A command makes the next round due at once.
        for _ in 0..3 {
            for at in 0..self.replicas.len() {
                self.run_round(at)?;
            }
            if !self.run_commands()? {
                break;
            }
        }
        (0..self.replicas.len()).for_each(|at| self.send_notices(at));
        // An observer changes nothing, so a replica that acts does not wait for it.
        let acts = |it: &&Replica| it.holds_the_lease(now) && !it.only_observes();
        let holders = self.replicas.iter().filter(acts).count();
        require(Rule::Isolation, holders <= 1, || "two replicas hold the Lease".into())
    }

    fn run_machine(&mut self, name: &str, seconds: u64) -> Checked {
        let (now, machine) = (self.now, self.machines.get_mut(name).unwrap());
        let reaches_api = self.api_down_until.max(machine.cut_from_api_until) <= now;
        if reaches_api && machine.absent_until <= now && !self.api.nodes.contains_key(name) {
            self.api.create_node(machine.template.clone());
        }
        if machine.agent.is_none() {
            self.replicas.iter_mut().for_each(|replica| replica.lose_the_stream_of(name));
        }
        if now < machine.down_until || machine.absent_until == u64::MAX {
            return Ok(());
        }
        let config = &self.pool_configs[&name[..1]];
        let has_work = has_work(name, &self.api, &self.workloads);
        let met = (machine.blind_until <= now).then(|| Met {
            losses: machine.losses(name, &self.api, &self.workloads, now),
            has_work,
            is_stolen: machine
                .fault_at(name, &self.api, &self.workloads, now)
                .is_some_and(|it| it.cause == Cause::CpuSteal),
        });
        if let Some(node) = self.api.node(name) {
            let is_harmed = met.as_ref().is_some_and(|it| !it.losses.is_empty());
            // A trouble can keep the news from the agent, and a worse host can take its slot.
            let is_let_go =
                !node.is_quarantined() && (now < TROUBLES + 2 * AFTERMATH || node.is_bad_host());
            machine.was_emptied = if has_work {
                is_harmed && node.is_quarantined()
            } else {
                machine.was_emptied && !is_let_go
            };
        }
        let sees_pods =
            met.is_some() && machine.fault_at(name, &self.api, &self.workloads, now).is_none();
        let agent = machine.agent.get_or_insert_with(|| Agent::start(config, self.rng.u64(..)));
        let node = self.api.nodes.get(name).filter(|_| reaches_api).map(Arc::clone);
        agent.sample(seconds, met, node.as_deref());
        if sees_pods && !agent.is_blind {
            agent.status.report.findings.extend(starved_pods(name, &self.api, &self.workloads));
        }
        let report = &agent.status.report;
        let accuses =
            |open: &crate::model::Episode| report.findings.iter().any(|it| it.cause == open.cause);
        if report.verdict.state == State::Breached && report.verdict.episode.iter().any(accuses) {
            self.referee.last_breached.insert(name.to_owned(), now);
        }

        let mut report = v1::Report::of(report.clone());
        if machine.release == Release::Earlier {
            report.harm = None;
        }
        for (replica, cut_until) in self.replicas.iter_mut().zip(machine.cut_from_replica_until) {
            if cut_until.max(replica.paused_until) <= now {
                replica.hear(now, name, &report);
                if let Some(guidance) = replica.new_guidance_for(name) {
                    agent.judge.set_emptied(guidance.emptied_episode.as_deref());
                }
                troubles::lie(replica, name, machine.lies, &mut self.rng, now)?;
            }
        }
        let Some(node) = node.filter(|_| machine.rejects != Rejects::Everyone) else {
            return Ok(());
        };
        let Some(patch) = agent.patch(&node, config, machine.release) else { return Ok(()) };
        self.api.patch_node(name, Some(node.view.version), &patch);
        self.referee.agent_wrote(&node.view, &self.api.nodes[name].view, agent.is_blind, now)?;
        self.referee.node_written(&self.api, &node, now)
    }

    fn run_round(&mut self, at: usize) -> Checked {
        let (now, replica) = (self.now, &mut self.replicas[at]);
        if now < replica.paused_until {
            return Ok(());
        } else if self.api_down_until.max(replica.cut_from_api_until) <= now {
            replica.watch(&self.api, now);
            replica.contend(&mut self.api, now);
        } else {
            replica.miss_the_api_server();
        }
        let plan = replica.round(now);
        invariants::planned(replica, &plan, now)?;
        if !replica.holds_the_lease(now) {
            return Ok(());
        }
        if self.is_traced {
            println!("{now} s, replica {at}: {}", serde_json::to_string(&*plan).unwrap());
        }
        if self.is_troubled {
            for waits in plan.steps.iter().filter_map(|step| step.waits.as_ref()) {
                self.count(format!("waits {waits}"));
            }
            plan.blockers.iter().for_each(|step| self.count(format!("blocked {}", step.code)));
            plan.wide_events.iter().for_each(|_| self.count("wide event"));
            plan.refused.iter().for_each(|step| self.count(format!("refused {}", step.code)));
            for step in plan.steps.iter().filter(|step| step.action == Action::Quarantine) {
                let mode = self.referee.rules.pools[step.pool.as_ref().unwrap()].mode;
                self.count(format!("breached in mode {mode}"));
            }
        }
        Ok(())
    }

    fn check_memory(&mut self) -> Checked {
        for at in 0..self.replicas.len() {
            let replica = &self.replicas[at];
            let held = format!("{:?}{:?}", replica.hub, replica.executor).len();
            require(Rule::Isolation, held < 200_000, || format!("a replica holds {held} bytes"))?;
            // A consumer that has never read.
            let behind = replica.hub.feed.present(None).position;
            let is_cut_off = replica.hub.feed.change_at(0).is_err();
            require(Rule::Isolation, behind <= 8192 || is_cut_off, || {
                format!("{behind} changes are kept")
            })?;
            if is_cut_off {
                self.count("consumer cut off");
            }
        }
        Ok(())
    }
}
