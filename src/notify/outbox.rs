//! All that receivers are still to be told. It has no I/O and no clock.
//!
//! Which nodes are closed is state, and is sent until it has arrived. It is stored first: otherwise
//! the next leader could not know what a receiver believes. Every other notice is best effort.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    mem,
    sync::Arc,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::{
    backoff::Backoff,
    notice::Notice,
    subscription::Subscription,
    told::{NodeNotice, NodesByName, Stamp, ToldNodes},
};
use crate::{
    model::{Freezes, Moment, Order},
    rebalance::view::Scope,
};

pub(super) const MOST_QUEUED: usize = 2000;
/// About ten minutes of them.
const MOST_ATTEMPTS: u32 = 15;
/// Between two attempts at one notice, and between two at a receiver that is down.
const LONGEST_FOR_A_NOTICE: Duration = Duration::from_mins(1);
const LONGEST_FOR_A_RECEIVER: Duration = Duration::from_secs(8);
/// With nothing left to send, there is no telling whether a receiver has been mended.
const FAILURE_SHOWN_FOR: Duration = Duration::from_hours(1);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Outbox {
    /// By the key of its subscription.
    pub(super) receivers: BTreeMap<String, Record>,
    pub(super) queue: VecDeque<Queued>,
    /// These two as they were last announced. The empty name stands for all pools.
    wide_events: BTreeSet<Scope>,
    freezes: BTreeMap<String, Order>,
    #[serde(skip)]
    local: Local,
}

/// What only this process knows.
#[derive(Clone, Debug, Default)]
struct Local {
    /// Sets its ids apart from those of any other.
    run: u64,
    revision: u64,
    stored_revision: u64,
    /// The store is marked as out of date, so a release need not wait for it.
    store_is_stale: bool,
    /// Hosts that an earlier aggregator knew, of which no record is left.
    rejoined: BTreeSet<String>,
    /// By receiver.
    dropped: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Record {
    pub nodes: ToldNodes,
    /// It is stored, so that every replica shows it.
    failure: Option<String>,
    /// Of the receiver as a whole, and of the first notice in the queue for it.
    #[serde(skip)]
    backoff: Backoff,
    #[serde(skip)]
    queue_backoff: Backoff,
    #[serde(skip)]
    failed_at: Option<Moment>,
    /// The last attempt was at a node, and failed. Nodes that it never takes must not starve the queue.
    #[serde(skip)]
    is_the_queues_turn: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Queued {
    pub notice: Arc<Notice>,
    /// The keys of those that have not had it.
    pub receivers: BTreeSet<String>,
    #[serde(skip)]
    pub revision: u64,
}

/// What stands now.
pub(crate) struct Situation<'a> {
    pub nodes: NodesByName<'a>,
    pub wide_events: &'a BTreeSet<Scope>,
    pub freezes: &'a Freezes,
    /// Agents are still reconnecting, so what is missing has not ended.
    pub has_just_started: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Due {
    Node(String, NodeNotice),
    Queued(Arc<Notice>),
}

/// Each failure has a clause for people, such as "answers 503".
#[derive(Clone, Debug)]
pub(crate) enum Attempt {
    Delivered,
    /// It is there, and will never take this notice.
    Refused(String),
    /// With how long it asks to be left alone.
    Failed(String, Duration),
}

impl Outbox {
    /// `run` is random.
    pub(crate) fn new(run: u64) -> Self {
        Self { local: Local { run, ..Local::default() }, ..Self::default() }
    }

    /// Takes over what another process has stored.
    pub(crate) fn adopt(&mut self, stored: Self) {
        let Self { queue, local, .. } = mem::replace(self, stored);
        let is_only_here = |own: &Queued| {
            own.revision > local.stored_revision
                && self.queue.iter().all(|other| other.notice.id != own.notice.id)
        };
        let only_here: Vec<_> = queue.into_iter().filter(is_only_here).collect();
        self.local = local;
        if only_here.is_empty() {
            self.local.stored_revision = self.local.revision;
        }
        self.queue.extend(only_here);
    }

    /// Returns how many queued notices were dropped, since their receiver is no longer listed.
    pub(crate) fn reconcile(
        &mut self,
        now: Moment,
        subscriptions: &[Subscription],
        situation: &Situation,
    ) -> usize {
        let dropped = self.follow_the_receivers(now, subscriptions, &situation.nodes);
        let (stamp, rejoined) = (self.next_stamp(now), mem::take(&mut self.local.rejoined));
        let mut has_changed = !rejoined.is_empty();
        for wishes in subscriptions {
            let is_queued_for = self.first_queued_for(&wishes.key).is_some();
            let record = self.receivers.entry(wishes.key.clone()).or_default();
            let Situation { nodes, has_just_started, .. } = situation;
            has_changed |= record.nodes.follow(nodes, *has_just_started, wishes, &stamp);
            for node in rejoined.iter().filter_map(|name| nodes.get(&**name)) {
                record.nodes.repeat(node, wishes, &stamp);
            }
            let is_idle = !is_queued_for && record.nodes.undelivered().next().is_none();
            if is_idle && record.failed_at.is_none_or(|at| now.since(at) > FAILURE_SHOWN_FOR) {
                has_changed |= record.failure.take().is_some();
            }
        }
        self.local.revision += u64::from(has_changed);
        self.follow_wide_events(now, subscriptions, situation);
        self.follow_freezes(now, subscriptions, situation.freezes);
        dropped
    }

    /// A receiver with no record is told how every node stands.
    fn follow_the_receivers(
        &mut self,
        now: Moment,
        subscriptions: &[Subscription],
        nodes: &NodesByName,
    ) -> usize {
        let is_listed = |key: &String| subscriptions.iter().any(|it| it.key == *key);
        let unlisted: Vec<_> = self.receivers.extract_if(.., |key, _| !is_listed(key)).collect();
        let is_new = |it: &&Subscription| !self.receivers.contains_key(&it.key);
        let newcomers: Vec<_> = subscriptions.iter().filter(is_new).collect();
        if unlisted.is_empty() && newcomers.is_empty() {
            return 0;
        }
        let stamp = self.next_stamp(now);
        self.local.revision += 1;
        for wishes in &newcomers {
            let told = &mut self.receivers.entry(wishes.key.clone()).or_default().nodes;
            nodes.values().for_each(|node| told.repeat(node, wishes, &stamp));
            for (key, earlier) in &unlisted {
                told.inherit((key, &earlier.nodes), wishes, &stamp);
            }
        }
        let mut dropped = 0;
        for queued in &mut self.queue {
            let orphans: Vec<_> = queued.receivers.extract_if(.., |key| !is_listed(key)).collect();
            for key in orphans {
                match newcomers.iter().find(|it| it.has_the_url_of(&key)) {
                    Some(heir) if queued.notice.is_for(heir) => {
                        queued.receivers.insert(heir.key.clone());
                    }
                    Some(_) => {}
                    None => dropped += 1,
                }
            }
        }
        self.queue.retain(|queued| !queued.receivers.is_empty());
        dropped
    }

    fn follow_wide_events(&mut self, now: Moment, receivers: &[Subscription], seen: &Situation) {
        for scope in
            self.wide_events.symmetric_difference(seen.wide_events).cloned().collect::<Vec<_>>()
        {
            let has_begun = seen.wide_events.contains(&scope);
            if !has_begun && seen.has_just_started {
                continue;
            }
            let notice = Notice::of_wide_event(&scope, has_begun, &self.next_stamp(now));
            self.enqueue(notice, receivers);
            if has_begun {
                self.wide_events.insert(scope);
            } else {
                self.wide_events.remove(&scope);
            }
        }
    }

    fn follow_freezes(&mut self, now: Moment, receivers: &[Subscription], freezes: &Freezes) {
        if freezes.is_unread {
            return;
        }
        let by_name = freezes.iter().map(|(pool, it)| (pool.unwrap_or("").to_owned(), it.clone()));
        let in_force: BTreeMap<_, _> = by_name.collect();
        let earlier = mem::replace(&mut self.freezes, in_force.clone());
        for pool in earlier.keys().filter(|pool| !in_force.contains_key(*pool)) {
            self.enqueue(Notice::of_freeze(pool, None, &self.next_stamp(now)), receivers);
        }
        for (pool, freeze) in &in_force {
            // Its end is moved when the clock is.
            let is_told =
                |told: &Order| (told.since, &told.reason) == (freeze.since, &freeze.reason);
            if !earlier.get(pool).is_some_and(is_told) {
                let notice = Notice::of_freeze(pool, Some(freeze), &self.next_stamp(now));
                self.enqueue(notice, receivers);
            }
        }
    }

    /// The oldest makes way. Returns how many did.
    pub(crate) fn enqueue(&mut self, notice: Notice, subscriptions: &[Subscription]) -> usize {
        self.local.revision += 1;
        let wanting = subscriptions.iter().filter(|it| notice.is_for(it));
        let receivers: BTreeSet<_> = wanting.map(|it| it.key.clone()).collect();
        if receivers.is_empty() || self.queue.iter().any(|it| it.notice.id == notice.id) {
            return 0;
        }
        let revision = self.local.revision;
        self.queue.push_back(Queued { notice: Arc::new(notice), receivers, revision });
        let overflow = self.queue.len().saturating_sub(MOST_QUEUED);
        for key in self.queue.drain(..overflow).flat_map(|oldest| oldest.receivers) {
            *self.local.dropped.entry(key).or_default() += 1;
        }
        overflow
    }

    pub(crate) fn note_rejoined(&mut self, node: &str) {
        self.local.rejoined.insert(node.to_owned());
    }

    pub(crate) fn next(&self, key: &str, now: Moment) -> Option<Due> {
        let record = self.receivers.get(key).filter(|it| it.backoff.is_over(now))?;
        let Local { stored_revision, store_is_stale, .. } = self.local;
        let may_be_sent = |told: &NodeNotice| {
            told.stamp.revision <= stored_revision || store_is_stale && !told.is_closed
        };
        let node = record.nodes.next(now, may_be_sent);
        let node = node.map(|(name, told)| Due::Node(name.clone(), told.clone()));
        let first =
            if record.queue_backoff.is_over(now) { self.first_queued_for(key) } else { None };
        let queued = first.map(|first| Due::Queued(Arc::clone(&first.notice)));
        if record.is_the_queues_turn { queued.or(node) } else { node.or(queued) }
    }

    pub(crate) fn handle_attempt(&mut self, key: &str, due: &Due, attempt: &Attempt, now: Moment) {
        let Some(record) = self.receivers.get_mut(key) else { return };
        let is_delivered = matches!(attempt, Attempt::Delivered);
        let mut is_finished = is_delivered;
        record.is_the_queues_turn = matches!(due, Due::Node(..)) && !is_delivered;
        match due {
            Due::Node(name, sent) => {
                let told = record.nodes.0.get_mut(name);
                if let Some(told) = told.filter(|told| told.stamp.id == sent.stamp.id) {
                    told.is_delivered = is_delivered;
                    told.backoff.fail(now, LONGEST_FOR_A_NOTICE);
                }
            }
            Due::Queued(notice) => {
                record.queue_backoff.fail(now, LONGEST_FOR_A_NOTICE);
                is_finished |= matches!(attempt, Attempt::Refused(_))
                    || record.queue_backoff.failures >= MOST_ATTEMPTS;
                if is_finished {
                    record.queue_backoff = Backoff::default();
                    *self.local.dropped.entry(key.to_owned()).or_default() +=
                        u64::from(!is_delivered);
                    self.queue.retain_mut(|queued| {
                        if queued.notice.id == notice.id {
                            queued.receivers.remove(key);
                        }
                        !queued.receivers.is_empty()
                    });
                }
            }
        }
        let failure = record.failure.clone();
        record.note(attempt, now);
        self.local.revision += u64::from(is_finished || record.failure != failure);
    }

    pub(crate) fn failure_of(&self, key: &str) -> Option<&str> {
        self.receivers.get(key)?.failure.as_deref()
    }

    pub(super) fn dropped_for(&self, key: &str) -> u64 {
        self.local.dropped.get(key).copied().unwrap_or(0)
    }

    /// `None` if the store has all.
    pub(crate) fn unstored_revision(&self) -> Option<u64> {
        Some(self.local.revision).filter(|revision| *revision > self.local.stored_revision)
    }

    /// A node's notice waits for the store.
    pub(crate) fn awaits_the_store(&self) -> bool {
        let mut undelivered = self.receivers.values().flat_map(|it| it.nodes.undelivered());
        undelivered.any(|(_, told)| told.stamp.revision > self.local.stored_revision)
    }

    pub(crate) fn handle_stored(&mut self, revision: u64) {
        (self.local.stored_revision, self.local.store_is_stale) = (revision, false);
    }

    /// What is stored has been deleted. Another leader may have added to it since it was read.
    pub(crate) fn handle_loss(&mut self) {
        self.doubt();
        self.local.revision += 1;
    }

    pub(crate) fn handle_stale_store(&mut self) {
        self.local.store_is_stale = true;
    }

    /// For one that was read from a stale store. Each receiver is then taken for a new one.
    pub(crate) fn doubt(&mut self) {
        let doubted = |key: &String| format!("{key}-stale");
        let receivers = mem::take(&mut self.receivers).into_iter();
        self.receivers = receivers.map(|(key, record)| (doubted(&key), record)).collect();
    }

    fn first_queued_for(&self, key: &str) -> Option<&Queued> {
        self.queue.iter().find(|queued| queued.receivers.contains(key))
    }

    fn next_stamp(&self, now: Moment) -> Stamp {
        let revision = self.local.revision + 1;
        let id = format!("{:x}-{revision}", self.local.run);
        Stamp { id, unix_seconds: now.unix_seconds(), revision }
    }
}

impl Record {
    fn note(&mut self, attempt: &Attempt, now: Moment) {
        match attempt {
            Attempt::Delivered => {
                self.backoff = Backoff::default();
                if self.nodes.undelivered().all(|(_, told)| told.backoff.failures == 0) {
                    self.failure = None;
                }
            }
            Attempt::Refused(why) => {
                self.backoff = Backoff::default();
                (self.failure, self.failed_at) = (Some(why.clone()), Some(now));
            }
            Attempt::Failed(why, asked) => {
                self.backoff.fail(now, LONGEST_FOR_A_RECEIVER);
                // One failure may be a connection that was closed.
                if self.backoff.failures > 1 || *asked > LONGEST_FOR_A_NOTICE {
                    (self.failure, self.failed_at) = (Some(why.clone()), Some(now));
                }
                self.backoff.until = self.backoff.until.max(now + *asked);
            }
        }
    }
}
