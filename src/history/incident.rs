//! One incident, as it is stored and as `history --output json` prints it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use crate::{
    model::{Cause, Code, Harm, Series, Word},
    rebalance::view::Node,
};

/// More than a node has pods.
const MOST_MOVES: usize = 250;
/// Of any other kind, so that a node which flaps cannot fill the history.
const MOST_OF_A_KIND: usize = 20;

/// An episode, a quarantine by hand, or a resize.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Incident {
    /// That of its episode, if it has one.
    pub id: String,
    pub node: String,
    pub node_uid: String,
    pub pool: String,
    pub zone: Option<String>,
    pub machine_type: Option<String>,
    pub provider_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpus: Option<u32>,
    #[serde(rename = "cause")]
    pub kind: IncidentKind,
    pub evidence: Option<String>,
    /// Of its fault, which took until `began` to be confirmed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_sign: Option<i64>,
    pub began: i64,
    pub ended: Option<i64>,
    /// Of the breach and its relapses together.
    pub harm: Option<Harm>,
    /// The same, one by one. Only an excerpt has them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spells: Vec<Spell>,
    pub hurt: AffectedWorkloads,
    /// Oldest first.
    pub entries: Vec<Entry>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub signals: Vec<Series>,
    #[serde(default, skip_serializing_if = "Bookkeeping::is_blank")]
    pub bookkeeping: Bookkeeping,
}

/// It is stored and shown as a cause, or none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Option<Cause>", into = "Option<Cause>")]
pub(crate) enum IncidentKind {
    Episode(Cause),
    /// Of a healthy node.
    #[default]
    ManualQuarantine,
    Resize,
}

impl From<Option<Cause>> for IncidentKind {
    fn from(cause: Option<Cause>) -> Self {
        match cause {
            None => Self::ManualQuarantine,
            Some(Cause::StarvedPod) => Self::Resize,
            Some(cause) => Self::Episode(cause),
        }
    }
}

impl From<IncidentKind> for Option<Cause> {
    fn from(kind: IncidentKind) -> Self {
        match kind {
            IncidentKind::Episode(cause) => Some(cause),
            IncidentKind::ManualQuarantine => None,
            IncidentKind::Resize => Some(Cause::StarvedPod),
        }
    }
}

/// The breach, or one relapse.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Spell {
    pub first_sign: Option<i64>,
    pub harm: Harm,
}

/// What a replica needs to go on where another left off. It is stored, and not shown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Bookkeeping {
    /// When it was last seen to go on, and on which version of the Node.
    pub last_seen: i64,
    pub node_version: u64,
    /// By the number of relapses before it.
    pub harms: BTreeMap<u32, Harm>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub first_signs: BTreeMap<u32, i64>,
    /// The ids of the entries that have been handed to `notify`.
    pub announced: BTreeSet<String>,
    /// Since when silent agents have held its work up.
    #[serde(skip)]
    pub doubted_since: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct AffectedWorkloads {
    /// Such as `Deployment shop/web`.
    pub workloads: BTreeSet<String>,
    pub namespaces: BTreeSet<String>,
    pub moved: u32,
    /// These three are pods that were still there when the harm was last seen.
    pub to_move: u32,
    pub blocked: u32,
    pub staying: u32,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Entry {
    /// Unique in its incident.
    pub id: String,
    pub t: i64,
    pub kind: EntryKind,
    /// A sentence for people.
    pub text: String,
    pub code: Option<Code>,
    /// These three are of the action that it tells of.
    pub serial: Option<u64>,
    pub uid: Option<String>,
    pub pod: Option<String>,
    pub follow_up: Option<FollowUp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[derive(Display, EnumString)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum EntryKind {
    Breached,
    Recovering,
    Relapsed,
    /// It stands empty to be replaced.
    Emptied,
    /// The node got the hard taint, and lost it.
    Quarantined,
    Released,
    Ordered,
    OrderEnded,
    Blocked,
    Moved,
    /// By Nomad, as a whole.
    Drained,
    Resized,
    Requested,
    Replaced,
    Superseded,
    Undone,
    Stopped,
    /// These three end the incident.
    Recovered,
    Deleted,
    Ended,
    #[serde(untagged)]
    #[strum(default, transparent)]
    Later(Word),
}

/// Harm is the share of its time that work lost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct FollowUp {
    pub before: Option<f64>,
    pub after: Option<f64>,
    /// The node on which `after` is measured.
    pub node: String,
    pub effect: Effect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Effect {
    Pending,
    Helped,
    NoHelp,
    /// A quarantine kept new pods off, and ended with some of the old ones still there.
    PodsStayed,
    /// There was none to end.
    NoHarm,
    /// The node to measure on did not report.
    Unknown,
}

impl Bookkeeping {
    fn is_blank(&self) -> bool {
        *self == Self::default()
    }
}

impl Entry {
    pub(super) fn new(id: String, t: i64, kind: EntryKind, text: impl Into<String>) -> Self {
        let text = text.into();
        Self { id, t, kind, text, code: None, serial: None, uid: None, pod: None, follow_up: None }
    }
}

impl Incident {
    pub(super) fn on(node: &Node, id: String, began: i64) -> Self {
        Self {
            id,
            node: node.name.clone(),
            node_uid: node.uid.clone(),
            pool: node.pool.clone(),
            zone: node.zone.clone(),
            machine_type: node.instance_type.clone(),
            provider_id: node.provider_id.clone(),
            cpus: Some((node.capacity.get("cpu") / 1000) as u32).filter(|cpus| *cpus > 0),
            began,
            ..Self::default()
        }
    }

    pub(crate) fn is_open(&self) -> bool {
        self.ended.is_none()
    }

    /// When its cause had gone for good.
    pub(crate) fn stopped(&self) -> Option<i64> {
        let is_a_turn = |it: &&Entry| {
            matches!(it.kind, EntryKind::Recovering | EntryKind::Relapsed | EntryKind::Emptied)
        };
        self.entries
            .iter()
            .rfind(is_a_turn)
            .filter(|it| it.kind == EntryKind::Recovering)
            .map(|it| it.t)
    }

    pub(crate) fn cause(&self) -> Option<Cause> {
        self.kind.into()
    }

    /// It follows its node, which has only one such at a time.
    pub(super) fn is_open_on_its_node(&self) -> bool {
        self.is_open() && self.kind != IncidentKind::Resize
    }

    /// As `history` shows it.
    pub(super) fn shown(&self, with_signals: bool) -> Self {
        let Bookkeeping { harms, first_signs, .. } = &self.bookkeeping;
        let spell = |(relapses, harm): (&u32, &Harm)| Spell {
            first_sign: first_signs.get(relapses).copied(),
            harm: harm.clone(),
        };
        Self {
            spells: harms.iter().map(spell).collect(),
            signals: if with_signals { self.signals.clone() } else { Vec::new() },
            bookkeeping: Bookkeeping::default(),
            ..self.clone()
        }
    }

    /// In words for the owner of that pod.
    pub(super) fn done_for(&self, pod: &str) -> Vec<String> {
        let in_words = |entry: &Entry| {
            let is_its_own = entry.pod.as_deref() == Some(pod);
            let is_of_an_offender = entry.code == Some(Code::NoisyPod);
            Some(match (entry.kind, &entry.follow_up) {
                (EntryKind::Quarantined, _) => "node quarantined".to_owned(),
                (EntryKind::Moved, Some(it)) if is_its_own && it.node != self.node => {
                    format!("moved to {}", it.node)
                }
                (EntryKind::Moved, _) if is_its_own => "moved".to_owned(),
                (EntryKind::Moved, _) if is_of_an_offender => "noisy pod moved".to_owned(),
                (EntryKind::Resized, _) if is_its_own => "resized".to_owned(),
                (EntryKind::Undone, _) if is_its_own => "undone".to_owned(),
                (EntryKind::Stopped, _) if is_its_own => "move failed".to_owned(),
                _ => return None,
            })
        };
        let mut done: Vec<_> = self.entries.iter().filter_map(in_words).collect();
        done.dedup();
        done
    }

    pub(crate) fn entries_of(&self, kind: EntryKind) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.kind == kind)
    }

    pub(super) fn last_of(&self, kinds: &[EntryKind]) -> Option<EntryKind> {
        self.entries.iter().map(|entry| entry.kind).rfind(|kind| kinds.contains(kind))
    }

    /// Numbered within its kind, as every replica would number it.
    pub(super) fn next_entry(&self, now: i64, kind: EntryKind, text: impl Into<String>) -> Entry {
        Entry::new(format!("{kind}-{}", self.entries_of(kind).count() + 1), now, kind, text)
    }

    /// Unless it is there already.
    pub(super) fn add(&mut self, entry: Entry) {
        let most = if entry.kind == EntryKind::Moved { MOST_MOVES } else { MOST_OF_A_KIND };
        let is_new = self.entries.iter().all(|other| other.id != entry.id);
        if is_new && self.entries_of(entry.kind).count() < most {
            self.entries.push(entry);
            self.hurt.moved = self.entries_of(EntryKind::Moved).count() as u32;
        }
    }

    pub(super) fn note(&mut self, now: i64, kind: EntryKind, text: impl Into<String>) {
        self.add(self.next_entry(now, kind, text));
    }

    pub(super) fn end(&mut self, now: i64, kind: EntryKind, text: &str) {
        self.note(now, kind, text);
        self.ended = Some(now);
    }

    /// Its order and its quarantine, where the node still has them.
    pub(super) fn standing_marks(&self) -> Vec<Entry> {
        let pairs = [
            [EntryKind::Ordered, EntryKind::OrderEnded],
            [EntryKind::Quarantined, EntryKind::Released],
        ];
        let standing = pairs.into_iter().filter(|pair| self.last_of(pair) == Some(pair[0]));
        standing.filter_map(|[kind, _]| self.entries_of(kind).last().cloned()).collect()
    }

    /// Marks that it took over from an earlier incident are no news.
    pub(super) fn inherit(&mut self, marks: &[Entry]) {
        let is_inherited =
            |it: &&Entry| marks.iter().any(|mark| (mark.kind, &mark.text) == (it.kind, &it.text));
        self.bookkeeping
            .announced
            .extend(self.entries.iter().filter(is_inherited).map(|it| it.id.clone()));
    }

    /// With its harm at this moment as the harm before.
    pub(super) fn follow_up_on(&self, node: &str) -> FollowUp {
        let latest = self.bookkeeping.harms.values().next_back();
        FollowUp {
            before: latest.and_then(Harm::lost_ratio),
            after: None,
            node: node.to_owned(),
            effect: if self.cause().is_some() { Effect::Pending } else { Effect::NoHarm },
        }
    }

    /// Keeps the longer account of that stretch.
    pub(super) fn count_harm(&mut self, relapses: u32, harm: Harm, first_sign: Option<i64>) {
        let harms = &mut self.bookkeeping.harms;
        let is_known =
            |known: &Harm| known.cause == harm.cause && known.over_seconds >= harm.over_seconds;
        let stretch = relapses.min(MOST_OF_A_KIND as u32);
        if !harms.get(&stretch).is_some_and(is_known) {
            harms.insert(stretch, harm);
        }
        if let Some(first_sign) = first_sign {
            self.bookkeeping.first_signs.entry(stretch).or_insert(first_sign);
        }
        let of_its_cause =
            harms.values().filter(|harm| self.kind == IncidentKind::Episode(harm.cause));
        self.harm = of_its_cause.cloned().reduce(|sum, next| Harm {
            over_seconds: sum.over_seconds + next.over_seconds,
            present_seconds: sum.present_seconds + next.present_seconds,
            lost_seconds: sum.lost_seconds.zip(next.lost_seconds).map(|(a, b)| a + b),
            ..next
        });
    }
}
