//! Version 2. A later release may add fields, operations and records without a new version.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::entries::{
    ActionRecord, Backoff, Lenient, Operation, OperationEntry, RecentEviction, Relocation,
    Replacements, Slot, Stop, Streak, UnwritableNode,
};
use crate::{
    model::versioned::FITS_A_CONFIG_MAP,
    rebalance::{Outcome, operation::Remaining, step::Step, view::Scope},
};

pub(crate) const VERSION: u32 = 2;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Ledger {
    /// The one that it was read in, or 0 for a new ledger.
    pub version: u32,
    /// The last number that an operation or a record was given.
    pub serial: u64,
    #[serde(default)]
    pub wide_events: BTreeSet<Scope>,
    /// By node.
    #[serde(default)]
    pub slots: BTreeMap<String, Slot>,
    /// By node.
    #[serde(default)]
    pub unwritable: BTreeMap<String, UnwritableNode>,
    #[serde(default)]
    pub operations: Vec<OperationEntry>,
    #[serde(default)]
    pub evictions: Vec<RecentEviction>,
    /// By the node that is being drained.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub streaks: BTreeMap<String, Streak>,
    /// The nodes on which a move has just gone wrong, and for how long that rules a streak out.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub slowed: BTreeMap<String, Remaining>,
    /// By `Claim::backoff_key`.
    #[serde(default)]
    pub backoffs: BTreeMap<String, Backoff>,
    /// By the UID of a workload's controller.
    #[serde(default)]
    pub stops: BTreeMap<String, Stop>,
    /// By the replacement's UID.
    #[serde(default)]
    pub relocations: BTreeMap<String, Lenient<Relocation>>,
    /// By pool.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub replacements: BTreeMap<String, Replacements>,
    /// By name, the hosts that pods had to leave, with how much longer no move is aimed at them.
    #[serde(default, rename = "evacuatedMs", skip_serializing_if = "BTreeMap::is_empty")]
    pub evacuated: BTreeMap<String, Remaining>,
    /// By node, the last request to retry that was carried out.
    #[serde(default)]
    pub retries: BTreeMap<String, String>,
    /// The latest records, so that every replica can tell its consumers.
    #[serde(default)]
    pub journal: Vec<Lenient<ActionRecord>>,
    #[serde(flatten)]
    pub later_fields: Map<String, Value>,
}

impl Ledger {
    pub(crate) fn keep_the_newest_relocations(&mut self, most: usize) {
        let surplus = self.relocations.len().saturating_sub(most);
        let age = |(uid, it): (&String, &Lenient<Relocation>)| {
            (it.known().map(|it| it.remaining), uid.clone())
        };
        let mut oldest_first: Vec<_> =
            self.relocations.iter().filter(|_| surplus > 0).map(age).collect();
        oldest_first.sort();
        oldest_first[..surplus].iter().for_each(|(_, uid)| _ = self.relocations.remove(uid));
    }

    /// One that cannot be saved would stop every quarantine. So what is only remembered makes way, and
    /// never a slot, an operation or a stop.
    pub(crate) fn text_that_fits(&mut self) -> String {
        loop {
            let text = self.text();
            if text.len() <= FITS_A_CONFIG_MAP {
                return text;
            }
            let before = self.relocations.len() + self.backoffs.len();
            self.backoffs.retain(|_, backoff| backoff.holds());
            self.keep_the_newest_relocations(self.relocations.len() / 2);
            if self.relocations.len() + self.backoffs.len() == before {
                return text;
            }
        }
    }

    pub(crate) fn text(&self) -> String {
        serde_json::to_string(self).expect("a ledger has no map with other than string keys")
    }

    pub(crate) fn is_current(&self) -> bool {
        self.version == VERSION
    }

    /// Nothing would be lost by writing over it.
    pub(crate) fn is_blank(&self) -> bool {
        self.serial == 0
            && self.slots.values().all(|slot| slot.directive.is_none())
            && self.operations.is_empty()
            && self.later_fields.is_empty()
    }

    pub(crate) fn upgrade(&mut self) {
        self.version = VERSION;
    }

    pub(crate) fn known_operations(&self) -> impl Iterator<Item = &Operation> {
        self.operations.iter().filter_map(OperationEntry::known)
    }

    pub(crate) fn count_down(&mut self, elapsed: Duration) {
        for entry in &mut self.operations {
            if let OperationEntry::Known(operation) = entry {
                operation.state.remaining.count_down(elapsed);
                operation.state.age_ms =
                    operation.state.age_ms.saturating_add(elapsed.as_millis() as u64);
            }
        }
        for relocation in self.relocations.values_mut() {
            if let Lenient::Known(relocation) = relocation {
                relocation.remaining.count_down(elapsed);
            }
        }
        self.evictions.iter_mut().for_each(|eviction| eviction.remaining.count_down(elapsed));
        self.streaks.values_mut().for_each(|streak| streak.remaining.count_down(elapsed));
        for nodes in [&mut self.evacuated, &mut self.slowed] {
            nodes.values_mut().for_each(|remaining| remaining.count_down(elapsed));
            nodes.retain(|_, remaining| !remaining.is_over());
        }
        self.backoffs.values_mut().for_each(|backoff| backoff.count_down(elapsed));
        self.stops.values_mut().for_each(|stop| stop.backoff.count_down(elapsed));
        self.replacements.values_mut().for_each(|pool| pool.count_down(elapsed));
        self.unwritable.values_mut().for_each(|node| node.late_writes.count_down(elapsed));
    }

    pub(crate) fn next_serial(&mut self) -> u64 {
        self.serial = self.serial.saturating_add(1);
        self.serial
    }

    pub(crate) fn record(&mut self, outcome: Outcome, uid: &str, step: Step) {
        let (serial, step) = (self.next_serial(), Step { waits: None, ..step });
        self.journal.push(Lenient::Known(ActionRecord {
            serial,
            outcome,
            uid: uid.to_owned(),
            step,
        }));
    }
}
