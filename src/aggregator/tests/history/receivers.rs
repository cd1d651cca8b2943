//! Schedulers that follow the notices, and what `notice_keeper.rs` and `notify` wire together.

use std::{collections::BTreeSet, time::Duration};

use super::{History, Sabotage};
use crate::{
    aggregator::tests::{
        api::Api,
        invariants::{Checked, Rule, require},
    },
    config::Config,
    model::Freezes,
    notify::{Attempt, Due, Outbox, Situation, Subscription},
};

pub(super) struct Receivers {
    all: [Receiver; 2],
    /// With its version.
    stored: Option<(u64, String)>,
}

struct Receiver {
    wishes: Subscription,
    /// The only one that it asks for.
    pool: Option<&'static str>,
    closed: BTreeSet<String>,
    /// Those that had gone when a lost record was written anew, so that nothing can be said of them.
    forgotten: BTreeSet<String>,
    trouble: BackendError,
    troubled_until: u64,
}

#[derive(Clone, Copy)]
enum BackendError {
    Down,
    AsksForAPause,
    Refuses,
    LosesItsAnswers,
}

fn subscription(url: &str, pool: Option<&str>) -> Subscription {
    let pools = pool.map(|pool| format!("pools: [{pool}]")).unwrap_or_default();
    let config = Config::parse(&format!("notify: [{{url: '{url}', {pools}}}]")).unwrap();
    Subscription::new(url, &config.notify[0])
}

impl Receivers {
    pub(super) fn new() -> Self {
        let receiver = |(url, pool)| Receiver {
            wishes: subscription(url, pool),
            pool,
            closed: BTreeSet::new(),
            forgotten: BTreeSet::new(),
            trouble: BackendError::Down,
            troubled_until: 0,
        };
        let all = [("http://all/", None), ("http://one/", Some("p"))].map(receiver);
        Self { all, stored: None }
    }

    pub(super) fn check_in_step(&self, api: &Api) -> Checked {
        for Receiver { pool, closed, forgotten, .. } in &self.all {
            let wanted = api.all_nodes().filter(|node| pool.is_none_or(|it| it == node.pool));
            let truth: Vec<_> =
                wanted.filter(|it| it.has_hard_taint()).map(|it| &it.name).collect();
            let belief: Vec<_> = closed.difference(forgotten).collect();
            require(Rule::Notices, belief == truth, || {
                format!("a receiver takes {belief:?} for closed, and {truth:?} are")
            })?;
        }
        Ok(())
    }
}

impl Receiver {
    /// Also returns what to count it as.
    fn take(&mut self, due: &Due, now: u64) -> (Attempt, &'static str) {
        let failed = |seconds| Attempt::Failed(String::new(), Duration::from_secs(seconds));
        let trouble = (now < self.troubled_until).then_some(self.trouble);
        if let (Due::Node(name, word), None | Some(BackendError::LosesItsAnswers)) = (due, trouble)
        {
            self.forgotten.remove(name);
            if word.is_closed {
                self.closed.insert(name.clone());
            } else {
                self.closed.remove(name);
            }
        }
        match trouble {
            None => (Attempt::Delivered, "notice delivered"),
            Some(BackendError::Down) => (failed(0), "notice failed"),
            Some(BackendError::AsksForAPause) => (failed(90), "notice failed"),
            Some(BackendError::Refuses) => (Attempt::Refused(String::new()), "notice refused"),
            Some(BackendError::LosesItsAnswers) => (failed(0), "answer to a notice lost"),
        }
    }
}

impl History {
    pub(super) fn trouble_a_receiver(&mut self, at: usize, until: u64) {
        use BackendError::*;
        let receiver = &mut self.receivers.all[at];
        match self.rng.u8(..12) {
            0 => {
                receiver.wishes = subscription(&format!("http://r{at}-{until}/"), receiver.pool);
                self.count("receiver moved");
            }
            1 if self.receivers.stored.is_some() => {
                self.receivers.stored = None;
                self.count("record of notices lost");
            }
            _ => {
                let troubles = [Down, AsksForAPause, Refuses, LosesItsAnswers];
                receiver.trouble = self.rng.choice(troubles).unwrap();
                receiver.troubled_until = until + 60;
            }
        }
    }

    pub(super) fn send_notices(&mut self, at: usize) {
        let (now, replica) = (self.now, &mut self.replicas[at]);
        if now < replica.paused_until {
            return;
        }
        let reaches_api = self.api_down_until.max(replica.cut_from_api_until) <= now;
        let stored = &mut self.receivers.stored;
        if reaches_api && replica.outbox_version != stored.as_ref().map(|it| it.0) {
            replica.outbox_version = stored.as_ref().map(|it| it.0);
            match stored {
                Some((_, text)) => replica.outbox.adopt(Outbox::parse(text).unwrap()),
                None => replica.outbox.handle_loss(),
            }
        }
        if !replica.holds_the_lease(now) {
            return;
        }
        let (clock, nodes, plan) = (replica.clock(now), replica.nodes(now), replica.hub.plan());
        let situation = Situation {
            nodes: nodes.iter().map(|node| (&*node.name, node)).collect(),
            wide_events: &plan.unwrap_or_default().wide_events,
            freezes: &Freezes::default(),
            has_just_started: false,
        };
        let wishes = self.receivers.all.each_ref().map(|it| it.wishes.clone());
        replica.outbox.reconcile(clock, &wishes, &situation);
        if let Some(revision) = replica.outbox.unstored_revision()
            && reaches_api
        {
            if stored.is_none() {
                for Receiver { closed, forgotten, .. } in &mut self.receivers.all {
                    let gone = closed.iter().filter(|name| !situation.nodes.contains_key(&***name));
                    forgotten.extend(gone.cloned());
                }
            }
            let version = self.api.next_revision();
            *stored = Some((version, replica.outbox.text()));
            replica.outbox_version = Some(version);
            replica.outbox.handle_stored(revision);
        }
        for receiver in &mut self.receivers.all {
            while let Some(due) = replica.outbox.next(&receiver.wishes.key, clock) {
                let (mut attempt, what) = receiver.take(&due, now);
                if self.sabotage == Some(Sabotage::NoSecondAttempt) {
                    attempt = Attempt::Delivered;
                }
                replica.outbox.handle_attempt(&receiver.wishes.key, &due, &attempt, clock);
                *self.tally.entry(what.to_owned()).or_default() += 1;
            }
        }
    }
}
