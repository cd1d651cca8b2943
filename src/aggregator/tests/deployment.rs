//! A workload's templates, and how the Deployment controller rolls from one to the next.

use crate::rebalance::view::{Deployment, MoveMark};

#[derive(Default)]
pub(super) struct Rollouts {
    pub sets: Vec<ReplicaSet>,
    /// The place of the one with the present template.
    newest: usize,
    generation: i64,
    /// Its `maxUnavailable` is 0, and otherwise 1.
    pub keeps_all_ready: bool,
}

#[derive(Clone, Default)]
pub(super) struct ReplicaSet {
    pub replicas: usize,
    /// Counts the changes that are not partywall's.
    template: usize,
    surge_mark: Option<String>,
}

impl Rollouts {
    pub(super) fn new(replicas: usize, keeps_all_ready: bool) -> Self {
        let sets = vec![ReplicaSet { replicas, ..ReplicaSet::default() }];
        Self { sets, keeps_all_ready, ..Self::default() }
    }

    pub(super) fn scale(&mut self, from: usize, to: usize) {
        for _ in to..from {
            if let Some(set) = self.sets.iter_mut().find(|set| set.replicas > 0) {
                set.replicas -= 1;
            }
        }
        self.sets[self.newest].replicas += to.saturating_sub(from);
        self.generation += 1;
    }

    pub(super) fn change_the_template(&mut self) {
        let ReplicaSet { template, surge_mark, .. } = self.sets[self.newest].clone();
        self.switch_to(template + 1, surge_mark);
    }

    pub(super) fn set_surge_mark(&mut self, mark: Option<String>) {
        self.switch_to(self.sets[self.newest].template, mark);
    }

    /// A set that has that template already is used again.
    fn switch_to(&mut self, template: usize, surge_mark: Option<String>) {
        let known =
            self.sets.iter().position(|it| it.template == template && it.surge_mark == surge_mark);
        self.newest = known.unwrap_or(self.sets.len());
        if known.is_none() {
            self.sets.push(ReplicaSet { replicas: 0, template, surge_mark });
        }
        self.generation += 1;
    }

    pub(super) fn has_the_present_template(&self, set: usize) -> bool {
        self.sets[set].template == self.sets[self.newest].template
    }

    pub(super) fn is_rolling_out(&self) -> bool {
        self.old_sets().next().is_some()
    }

    /// One step, with a surge of one. `ready` has the Ready pods of each set.
    pub(super) fn roll_on(&mut self, replicas: usize, ready: &[usize]) {
        let total: usize = self.sets.iter().map(|set| set.replicas).sum();
        let least_ready = if self.keeps_all_ready { replicas } else { replicas.saturating_sub(1) };
        let unready = |set: usize| self.sets[set].replicas.saturating_sub(ready[set]);
        let unhealthy = self.old_sets().find(|set| unready(*set) > 0);
        let unhealthy = unhealthy.filter(|_| total > least_ready + unready(self.newest));
        let spare = self.old_sets().next().filter(|_| ready.iter().sum::<usize>() > least_ready);
        if total <= replicas && self.sets[self.newest].replicas < replicas {
            self.sets[self.newest].replicas += 1;
        } else if let Some(old) = unhealthy.or(spare) {
            self.sets[old].replicas -= 1;
        }
    }

    pub(super) fn as_deployment(&self, replicas: usize, move_mark: MoveMark) -> Deployment {
        let newest = &self.sets[self.newest];
        Deployment {
            generation: self.generation,
            replicas,
            template: newest.template.to_string(),
            surge_mark: newest.surge_mark.clone(),
            is_rolling_out: self.is_rolling_out(),
            cannot_surge: (!self.keeps_all_ready).then_some("lets its pod go first"),
            move_mark,
        }
    }

    fn old_sets(&self) -> impl Iterator<Item = usize> {
        (0..self.sets.len()).filter(|set| *set != self.newest && self.sets[*set].replicas > 0)
    }
}
