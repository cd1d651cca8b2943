//! This process's copy of the ledger, and the answers that are still to go into it.

use std::{mem, time::Duration};

use crate::{
    model::{Code, Directive, Moment, Refusal, text::duration},
    rebalance::{
        Answer, Command, NodeRef,
        ledger::{ActionRecord, Ledger, Lenient, Stored},
        step::Step,
        view::ClusterView,
    },
};

const RECORDS_KEPT: usize = 64;
const MOST_PENDING: usize = 256;
/// A ledger that stays ahead of the Nodes for this long was restored from another cluster.
const LONGEST_LAG: Duration = Duration::from_mins(10);
/// For watches and controllers to catch up once the API server is back.
const AFTER_AN_OUTAGE: Duration = Duration::from_secs(15);

#[derive(Debug, Default)]
pub(crate) struct LedgerStore {
    state: State,
    /// The last that could be read. If the ledger is deleted, this is written again.
    copy: Ledger,
    /// When the waits in `copy` began to run. `None` until the next round.
    copied_at: Option<Duration>,
    clock: WorkingClock,
    ahead_since: Option<Moment>,
    /// A ledger with fewer records has taken the place of the one that was known.
    has_gone_back: bool,
    failed_save: Option<String>,
    pending: Vec<PendingResult>,
    /// What this round wants to save, with how many of the pending results are in it.
    draft: Option<(Ledger, usize)>,
    news: Vec<News>,
    earlier_records: Option<EarlierRecords>,
}

#[derive(Debug, Default)]
enum State {
    #[default]
    NotAskedYet,
    Missing,
    Readable {
        version: u64,
    },
    Unreadable {
        version: u64,
        error: String,
    },
}

#[derive(Clone, Debug)]
pub(super) enum PendingResult {
    NodePatched {
        uid: String,
        step: Step,
    },
    /// `late_writes` is for how long an earlier attempt could still arrive.
    NodeUnwritable {
        node: NodeRef,
        directive: Option<Directive>,
        reason: String,
        late_writes: Duration,
    },
    NodeWritable {
        name: String,
    },
    Answered {
        operation: u64,
        answer: Answer,
    },
}

#[derive(Debug)]
pub(crate) struct News {
    pub record: ActionRecord,
    /// This process put it in the ledger.
    pub is_own: bool,
}

#[derive(Debug, Default)]
pub(crate) struct EarlierRecords {
    pub records: Vec<ActionRecord>,
    /// None with a higher serial is missing.
    pub complete_after: u64,
}

impl LedgerStore {
    /// Ignored if a later version is known.
    pub(crate) fn handle_ledger(&mut self, stored: Stored) {
        let Stored::Present { version, ledger } = stored else {
            if !self.has_been_asked() {
                self.earlier_records = Some(EarlierRecords::default());
            }
            self.state = State::Missing;
            return;
        };
        if self.version() >= Some(version) {
            return;
        }
        self.has_gone_back |= ledger.as_ref().is_ok_and(|it| it.serial < self.copy.serial);
        match ledger {
            // It was deleted, and made anew by a replica that knew less than this one.
            Ok(ledger) if ledger.is_blank() && ledger.serial < self.copy.serial => {
                self.state = State::Readable { version };
            }
            Ok(ledger) => {
                self.keep(*ledger, version, false);
                self.copied_at = None;
            }
            Err(error) => self.state = State::Unreadable { version, error },
        }
    }

    /// Whether the record of another replica's latest moves may have been lost.
    pub(super) fn take_loss(&mut self) -> bool {
        mem::take(&mut self.has_gone_back) || matches!(self.state, State::Missing)
    }

    pub(super) fn has_been_asked(&self) -> bool {
        !matches!(self.state, State::NotAskedYet)
    }

    /// The ledger as it stands now, and why it may not be acted on.
    pub(super) fn open(&mut self, now: Moment, cluster: &ClusterView) -> (Ledger, Option<Refusal>) {
        self.clock.advance(now, cluster);
        self.draft = None;
        let ledger = self.counted_down();
        // One watch delivers Nodes in order, so the writer had seen some that this view has not.
        let is_ahead = ledger.slots.values().any(|slot| slot.version > cluster.nodes_version);
        self.ahead_since = is_ahead.then(|| self.ahead_since.unwrap_or(now));
        (ledger, self.obstacle(now, cluster))
    }

    fn obstacle(&self, now: Moment, cluster: &ClusterView) -> Option<Refusal> {
        let (code, what) = if let Some(outage) = &cluster.api_outage {
            let what = format!(
                "The aggregator cannot reach the API server ({}), and shows what it last saw.",
                outage.error
            );
            (Code::ApiUnreachable, what)
        } else if let State::Unreadable { error, .. } = &self.state {
            (Code::LedgerUnreadable, format!("The ledger cannot be read: {error}."))
        } else if !self.has_been_asked() {
            (Code::Ledger, "The ledger has not been read yet.".to_owned())
        } else if self.ahead_since.is_some_and(|since| now.since(since) < LONGEST_LAG) {
            let what = format!(
                "The ledger names a version of a Node that this replica has not seen. That is \
                 ignored after {}.",
                duration(LONGEST_LAG)
            );
            (Code::LedgerAhead, what)
        } else {
            return None;
        };
        Some(Refusal::new(code, format!("{what} Nothing is quarantined or moved.")))
    }

    pub(super) fn failed_save(&self) -> Option<Refusal> {
        let error = self.failed_save.as_ref()?;
        let reason =
            format!("The ledger cannot be saved, so nothing is quarantined or moved. {error}");
        Some(Refusal::new(Code::LedgerUnwritable, reason))
    }

    pub(super) fn pending(&self) -> &[PendingResult] {
        &self.pending
    }

    pub(super) fn add_pending(&mut self, result: PendingResult) {
        if self.pending.len() < MOST_PENDING {
            self.pending.push(result);
        }
    }

    /// `ledger` has every pending result. `None` if nothing in it has changed.
    pub(super) fn save(&mut self, mut ledger: Ledger) -> Option<Command> {
        ledger.upgrade();
        if matches!(self.state, State::Readable { .. }) && ledger == self.counted_down() {
            self.pending.clear();
            self.failed_save = None;
            return None;
        }
        // Records that no replica has seen yet are never dropped.
        let surplus = ledger.journal.len().saturating_sub(RECORDS_KEPT);
        ledger.journal.drain(..surplus.min(self.copy.journal.len()));
        let command =
            Command::SaveLedger { text: ledger.text_that_fits(), version: self.version() };
        self.draft = Some((ledger, self.pending.len()));
        Some(command)
    }

    /// To the command of `save`. Returns whether what the ledger reserves may now be done.
    pub(super) fn handle_answer(&mut self, answer: &Answer) -> bool {
        self.failed_save = match answer {
            Answer::Denied(why) => Some(why.reason.clone()),
            Answer::Unknown(error) => Some(format!("The call failed: {error}.")),
            Answer::Done | Answer::Saved(_) | Answer::Outdated => None,
        };
        let (Answer::Saved(version), Some((ledger, results))) = (answer, self.draft.take()) else {
            return false;
        };
        self.pending.drain(..results);
        self.keep(ledger, *version, true);
        self.copied_at = Some(self.clock.reading());
        true
    }

    pub(crate) fn take_news(&mut self) -> Vec<News> {
        mem::take(&mut self.news)
    }

    pub(crate) fn take_earlier_records(&mut self) -> Option<EarlierRecords> {
        self.earlier_records.take()
    }

    /// As last seen.
    pub(super) fn ledger(&self) -> &Ledger {
        &self.copy
    }

    fn keep(&mut self, ledger: Ledger, version: u64, is_own: bool) {
        // The records in the first ledger that is seen are history, not news.
        let records = ledger.journal.iter().filter_map(Lenient::known);
        if self.has_been_asked() {
            let new = records.filter(|record| record.serial > self.copy.serial);
            self.news.extend(new.map(|record| News { record: record.clone(), is_own }));
        } else {
            let records: Vec<_> = records.cloned().collect();
            let oldest = if ledger.journal.len() >= RECORDS_KEPT { records.first() } else { None };
            let complete_after = oldest.map_or(0, |it| it.serial.saturating_sub(1));
            self.earlier_records = Some(EarlierRecords { records, complete_after });
        }
        self.state = State::Readable { version };
        self.copy = ledger;
    }

    fn counted_down(&mut self) -> Ledger {
        let copied_at = *self.copied_at.get_or_insert(self.clock.reading());
        let mut ledger = self.copy.clone();
        ledger.count_down(self.clock.reading().saturating_sub(copied_at));
        ledger
    }

    fn version(&self) -> Option<u64> {
        match self.state {
            State::NotAskedYet | State::Missing => None,
            State::Readable { version } | State::Unreadable { version, .. } => Some(version),
        }
    }
}

/// Stands still while the API server is away, since no pod can be replaced then.
#[derive(Debug, Default)]
struct WorkingClock {
    now: Moment,
    paused: Duration,
    /// The time up to here has been judged.
    paused_until: Moment,
    resumes_at: Moment,
}

impl WorkingClock {
    fn advance(&mut self, now: Moment, cluster: &ClusterView) {
        let mut from = self.paused_until;
        if let Some(outage) = &cluster.api_outage {
            // An outage is noticed some time after it began.
            if from < outage.since && self.resumes_at < outage.since {
                from = outage.since;
            }
            self.resumes_at = now + AFTER_AN_OUTAGE;
        }
        self.paused_until = now.min(self.resumes_at).max(from);
        self.paused += self.paused_until.since(from);
        self.now = now;
    }

    fn reading(&self) -> Duration {
        self.now.since(Moment::START).saturating_sub(self.paused)
    }
}
