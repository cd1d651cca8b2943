//! The state of the hosts, and the files that keep it.

use std::{convert::Infallible, mem, path::Path, time::Duration};

use anyhow::{Result, bail};
use futures::{Stream, StreamExt, stream};
use parking_lot::{Mutex, MutexGuard};
use tokio::time::sleep;
use tonic::Status;

use super::{
    files::{Earlier, Files, VERSION},
    host::Host,
    hosts::Hosts,
    order_clock::StoredFreezes,
};
use crate::{
    aggregator::Hub,
    cluster::{StoredBlob, Update},
    config::Config,
    model::{Code, Directive, Moment, Platform, Refusal, Verdict, text::utc},
    nomad::Nomad,
    notify::Outbox,
    rebalance::{Answer, Command, NodeRef, ledger::Stored, view::BackendError},
    rpc::{
        peer::{Group, Peer},
        v1,
    },
};

const SAVE_EVERY: Duration = Duration::from_secs(1);
/// Twice the largest Kubernetes cluster.
const MOST_HOSTS: usize = 10_000;

#[derive(Debug)]
pub(crate) struct Standalone {
    pub(super) files: Files,
    pub(super) nomad: Option<Nomad>,
    state: Mutex<State>,
    /// The count of changes in the stored hosts. It is locked from the copy of the hosts to the end
    /// of its write.
    saved_changes: tokio::sync::Mutex<Option<u64>>,
}

#[derive(Debug, Default)]
pub(super) struct State {
    pub hosts: Hosts,
    pub freezes: StoredFreezes,
    /// Mode observe has no use for it, but the mode can change.
    unused_ledger: Option<Stored>,
    /// Each part until it is taken.
    pub earlier: Earlier,
    ledger_version: u64,
    failed_save: Option<String>,
    pub in_nomad: Vec<BackendError>,
}

impl State {
    fn hand_over_the_ledger(&mut self, hub: &Hub) {
        if let Some(ledger) = self.unused_ledger.take_if(|_| hub.policy().marks_nodes()) {
            hub.update_ledger(ledger);
        }
    }
}

impl Standalone {
    /// A file that cannot be read is left as it is, and nothing starts.
    pub(crate) fn open(directory: &Path, config: &Config) -> Result<Self> {
        let (nomad, files) = (Nomad::new(&config.nomad)?, Files::open(directory)?);
        let state = State {
            freezes: files.freezes.read_json(VERSION)?,
            earlier: files.read()?,
            ..State::default()
        };
        if nomad.is_none() && !state.earlier.holds.is_empty() {
            tracing::warn!("without nomad.address, the nodes in nomad.json are not given back");
        }
        Ok(Self { files, nomad, state: Mutex::new(state), saved_changes: <_>::default() })
    }

    pub(crate) fn platform(&self) -> Platform {
        if self.nomad.is_some() { Platform::Nomad } else { Platform::Standalone }
    }

    pub(crate) fn restore(&self, hub: &Hub) {
        let state = &mut *self.state();
        let (hosts, ledger) = (mem::take(&mut state.earlier.hosts), state.earlier.ledger.take());
        // The ledger and the history name versions of earlier runs, and the clock may have been set back.
        let reserved = ledger.iter().flat_map(|ledger| ledger.slots.values().map(|it| it.version));
        let last_version =
            reserved.fold(hub.now().since(Moment::START).as_micros() as u64, u64::max);
        state.hosts = Hosts::restore(hub, hosts, last_version);
        let step = state.freezes.written_at.step_until(hub.now().unix_seconds());
        state.freezes.move_the_ends(step);
        hub.update_freezes(state.freezes.orders.clone());
        hub.update_pods(Update::All(Vec::new()));
        let present = |ledger| Stored::Present { version: 0, ledger: Ok(ledger) };
        state.unused_ledger = Some(ledger.map_or(Stored::Missing, present));
        state.hand_over_the_ledger(hub);
        hub.leadership.hold_for_ever();
    }

    pub(super) async fn keep_saving(&self, hub: &Hub) -> Infallible {
        let mut configs = hub.config.changes();
        loop {
            if configs.borrow_and_update().has_changed() {
                let state = &mut *self.state();
                state.hosts.handle_a_new_config(hub);
                state.hand_over_the_ledger(hub);
            }
            self.keep_time(hub);
            self.save(hub).await;
            sleep(SAVE_EVERY).await;
        }
    }

    /// The ends of orders move with the clock, before any round can see it moved.
    fn keep_time(&self, hub: &Hub) {
        let State { hosts, freezes, .. } = &mut *self.state();
        if let Some(step) = hub.clock.follow(jiff::Timestamp::now().as_second()) {
            hosts.move_the_ends(hub, step);
            freezes.move_the_ends(step);
            hub.update_freezes(freezes.orders.clone());
        }
        hosts.keep_time(hub);
        freezes.keep_time(hub.now().unix_seconds());
    }

    /// Writes what has changed. Returns why it could not.
    pub(crate) async fn save(&self, hub: &Hub) -> Option<String> {
        let hosts = self.save_hosts().await;
        let freezes = self.files.freezes.replace_json(&self.state().freezes, VERSION);
        let freezes = freezes.await;
        let failure = hosts.and(freezes).err().map(|error| format!("{error:#}"));
        let earlier = mem::replace(&mut self.state().failed_save, failure.clone());
        if let Some(error) = failure.as_ref()
            && earlier.is_none()
        {
            tracing::error!(error, "cannot store the state; will retry");
        }
        self.publish_troubles(hub);
        failure
    }

    async fn save_hosts(&self) -> Result<()> {
        let mut saved = self.saved_changes.lock().await;
        let changes = Some(self.state().hosts.changes());
        if *saved != changes {
            let stored = self.state().hosts.stored();
            self.files.hosts.replace_json(&stored, VERSION).await?;
            *saved = changes;
        }
        Ok(())
    }

    pub(super) fn publish_troubles(&self, hub: &Hub) {
        let state = self.state();
        let of_the_disk = state.failed_save.as_ref().map(|error| {
            let reason =
                format!("The state cannot be stored ({error}), so no node is newly closed.");
            BackendError { node: None, why: Refusal::new(Code::StateUnwritable, reason) }
        });
        let of_hosts = state.hosts.troubles(hub).into_iter().chain(state.in_nomad.clone());
        hub.update_troubles(of_the_disk.into_iter().chain(of_hosts).collect());
    }

    pub(crate) fn take_history(&self) -> Option<StoredBlob> {
        self.state().earlier.history.take().map(|bytes| StoredBlob { version: 0, bytes })
    }

    pub(crate) async fn write_history(&self, bytes: Vec<u8>) -> Result<()> {
        self.files.history.replace(bytes).await
    }

    pub(crate) fn take_outbox(&self) -> Option<Outbox> {
        self.state().earlier.outbox.take()
    }

    /// A full disk must strand no quarantine, so releases go out all the same. The next start is
    /// warned, and tells every node again.
    pub(crate) async fn write_outbox(&self, outbox: &Outbox, hub: &Hub) -> Result<()> {
        let written = self.files.outbox.replace(outbox.text().into()).await;
        if written.is_err() {
            self.files.outbox.mark_as_stale().await;
            hub.notifier.change(Outbox::handle_stale_store);
        }
        written
    }

    /// Of a host that opens a stream.
    pub(crate) fn note_certificate(&self, hub: &Hub, Peer { name, groups, validity }: &Peer) {
        let (now, end) = (jiff::Timestamp::now().as_second(), utc(validity.until));
        if !groups.contains(&Group::Hosts) {
            return;
        }
        if validity.has_expired(now) {
            if self.state().hosts.note_expired_certificate(hub, name) {
                tracing::error!(node = name, end, "its certificate has expired, so it is refused");
            }
        } else if validity.ends_soon(now) {
            tracing::warn!(node = name, end, "its certificate ends soon");
        }
    }

    /// Returns whether it was the stream that counts.
    pub(crate) fn handle_end_of_stream(&self, name: &str, reporter: &str) -> bool {
        self.state().hosts.note_end_of_stream(name, reporter)
    }

    /// A host joins with its first report. Returns whether the report counts.
    pub(crate) fn handle_report(
        &self,
        hub: &Hub,
        name: &str,
        place: v1::Place,
        reporter: &v1::Reporter,
        verdict: &Verdict,
    ) -> Result<bool, Status> {
        let hosts = &mut self.state().hosts;
        if !hosts.contains(name) {
            if hosts.names().len() >= MOST_HOSTS {
                return Err(Status::resource_exhausted(format!("there are {MOST_HOSTS} hosts")));
            }
            tracing::info!(node = name, pool = place.pool, "a host has joined");
            hosts.add(hub, name, Host::new(format!("{:016x}", fastrand::u64(..))));
            if reporter.has_reported_before && hub.notifier.has_receivers() {
                hub.notifier.outbox().note_rejoined(name);
            }
        }
        if !hosts.note_report(hub, name, reporter, verdict.state == crate::model::State::Breached) {
            return Ok(false);
        }
        let verdict = hub.policy().of_pool(&place.pool).marks_nodes().then(|| verdict.clone());
        hosts.change(hub, name, |it| it.handle_report(hub.now().unix_seconds(), place, verdict));
        Ok(true)
    }

    /// The present steering, and then each change.
    pub(crate) fn steering_of(
        &self,
        name: &str,
    ) -> impl Stream<Item = Result<v1::Steering, Status>> + use<> {
        let mut changes = self.state().hosts.steering_of(name);
        changes.iter_mut().for_each(tokio::sync::watch::Receiver::mark_changed);
        let answers = stream::unfold(changes, async |mut changes| {
            changes.as_mut()?.changed().await.ok()?;
            let steering = changes.as_mut()?.borrow_and_update().clone();
            Some((Ok(steering), changes))
        });
        answers.chain(stream::iter([Err(Status::not_found("this host was taken to have left"))]))
    }

    pub(crate) async fn execute(&self, command: &Command, hub: &Hub) -> Result<Answer> {
        match command {
            Command::SaveLedger { text, .. } => {
                self.files.ledger.replace(text.clone().into()).await?;
                let mut state = self.state();
                state.ledger_version += 1;
                Ok(Answer::Saved(state.ledger_version))
            }
            Command::SetDirective {
                node,
                directive: Some(grant @ Directive::Quarantine { .. }),
                ..
            } => self.grant(hub, node, grant).await,
            Command::SetDirective { node, directive, .. } => {
                Ok(self.change(hub, node, |host| host.directive.clone_from(directive)))
            }
            Command::TryDirective { .. } => self.save_hosts().await.map(|()| Answer::Done),
            Command::RemoveMarks { node, .. } => {
                Ok(self.change(hub, node, |host| host.marks = None))
            }
            Command::EndOrder { node, kind, .. } => {
                Ok(self.change(hub, node, |host| host.end_order(*kind)))
            }
            Command::LabelGameServer { .. }
            | Command::Evict(_)
            | Command::Surge(..)
            | Command::UndoSurge(_)
            | Command::Resize(_)
            | Command::RequestReplacement(_)
            | Command::WithdrawReplacement { .. }
            | Command::CreatePlaceholder(_)
            | Command::DeletePlaceholder { .. } => bail!("that takes Kubernetes"),
        }
    }

    async fn grant(&self, hub: &Hub, node: &NodeRef, grant: &Directive) -> Result<Answer> {
        let mut saved = self.saved_changes.lock().await;
        if !self.state().hosts.is_as_seen(node) {
            return Ok(Answer::Outdated);
        }
        let mut stored = self.state().hosts.stored();
        stored.hosts.entry(node.name.clone()).and_modify(|it| it.directive = Some(grant.clone()));
        // Whatever comes of it, the file may now differ from what is in force.
        *saved = None;
        self.files.hosts.replace_json(&stored, VERSION).await?;
        Ok(self.change(hub, node, |host| host.directive = Some(grant.clone())))
    }

    fn change(&self, hub: &Hub, node: &NodeRef, change: impl FnOnce(&mut Host)) -> Answer {
        let hosts = &mut self.state().hosts;
        if !hosts.is_as_seen(node) {
            return Answer::Outdated;
        }
        hosts.change(hub, &node.name, change);
        Answer::Done
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }
}
