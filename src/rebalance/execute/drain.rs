//! Empties a cordoned pool, through the same gate. Its ledger is in memory: the cordons and the
//! pods that are left say how far a migration has come.

use std::{mem, time::Duration};

use super::{Answer, Deed, Eviction, Ledger, follow::Follower, gate::Gate, holdings};
use crate::{
    config::{Config, MoveSettings, RateLimits},
    model::Moment,
    rebalance::{ClusterView, Plan, Step, plan::drain},
};

/// Someone is watching, and a replacement must still be Ready before the next pod goes.
const COOL_DOWN: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(crate) struct Drain {
    config: Config,
    waves: Vec<Vec<String>>,
    /// The last wave that has begun.
    wave: usize,
    ledger: Ledger,
    last_round: Moment,
}

impl Drain {
    pub(crate) fn new(config: &Config, waves: Vec<Vec<String>>, per_minute: usize) -> Self {
        let per_minute = RateLimits { node: per_minute, pool: per_minute, cluster: per_minute };
        let moves = MoveSettings { cool_down: COOL_DOWN, per_minute, ..config.moves };
        let config = Config { moves, ..config.clone() };
        Self { config, waves, wave: 0, ledger: Ledger::default(), last_round: Moment::START }
    }

    /// The plan has every pod that is left, as a move or a refusal.
    pub(crate) fn round(
        &mut self,
        now: Moment,
        mut cluster: ClusterView,
    ) -> (Plan, Option<Eviction>) {
        self.ledger =
            mem::take(&mut self.ledger).aged(now.since(mem::replace(&mut self.last_round, now)));
        self.follower().advance(&cluster);
        holdings::review(&mut self.ledger, &cluster);
        cluster.past = holdings::past(&self.ledger, &cluster);
        drain::trust_the_marks(&mut cluster);
        let mut plan = drain::plan(&cluster, &self.waves);
        let wave_of = |node: Option<&str>| {
            self.waves.iter().position(|wave| wave.iter().any(|it| Some(it.as_str()) == node))
        };
        let has_begun = |node: Option<&str>| wave_of(node) <= Some(self.wave);
        let mut gate = Gate::new(&mut self.ledger, &cluster, &self.config);
        let eviction = gate.admit_a_move(&mut plan, |wanted| has_begun(wanted.pod.node.as_deref()));
        let mut open = plan.steps.iter().filter(|step| !Self::is_stuck(step));
        if !open.any(|step| has_begun(step.node.as_deref())) && self.wave + 1 < self.waves.len() {
            self.wave += 1;
        }
        (plan, eviction)
    }

    /// A fleet's last Ready server waits for something that a drain cannot bring about.
    pub(crate) fn is_stuck(step: &Step) -> bool {
        step.waits.as_deref() == Some("ready-buffer")
    }

    /// For a node that has joined the pool since.
    pub(crate) fn include(&mut self, node: &String) {
        if !self.waves.iter().flatten().any(|known| known == node) {
            self.waves.push(vec![node.clone()]);
        }
    }

    pub(crate) fn answer(&mut self, eviction: &Eviction, answer: &Answer) {
        self.follower().hear(eviction.serial, answer);
    }

    pub(crate) fn take_deeds(&mut self) -> Vec<Deed> {
        mem::take(&mut self.ledger.journal)
    }

    pub(crate) fn moves_in_flight(&self) -> usize {
        self.ledger.moves.len()
    }

    fn follower(&mut self) -> Follower<'_> {
        Follower { ledger: &mut self.ledger, settings: self.config.moves }
    }
}
