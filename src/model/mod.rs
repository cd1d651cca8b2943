//! The words that every other module shares.

mod advice;
mod cause;
mod code;
mod config_state;
mod cpu_weight;
mod directive;
mod finding;
mod freezes;
mod gauge;
mod harm;
mod instruction;
pub(crate) mod marks;
pub(crate) mod name;
mod order;
mod platform;
mod pod_mark;
mod recent_loss;
mod report;
mod series;
mod signal;
mod signals;
pub(crate) mod text;
mod time;
mod verdict;
pub(crate) mod versioned;
mod word;

pub(crate) use advice::{Advice, Direction};
pub(crate) use cause::Cause;
pub(crate) use code::{Code, Refusal};
pub(crate) use config_state::ConfigState;
pub(crate) use cpu_weight::CpuWeight;
pub(crate) use directive::Directive;
pub(crate) use finding::{Finding, ResourceUser};
pub(crate) use freezes::{Freezes, Thaw};
pub(crate) use gauge::{Gauge, PeerMedian, Peers, Reading, Unit};
pub(crate) use harm::Harm;
pub(crate) use marks::{Isolation, Marks};
pub(crate) use order::{NodeRequest, Order, OrderKind};
pub(crate) use platform::{Occupant, Platform, SchedulerStatus};
pub(crate) use pod_mark::PodMark;
pub(crate) use recent_loss::RecentLoss;
pub(crate) use report::{Guidance, HostFacts, Report};
pub(crate) use series::{Point, Series};
pub(crate) use signal::Signal;
pub(crate) use signals::{
    DiskRole, DiskSignals, LEAST_RISE_SECONDS, Resource, Signals, Space, Stall, UsualWork, Victim,
};
pub(crate) use time::{DAY, Moment};
pub(crate) use verdict::{Episode, Health, State, Verdict};
pub(crate) use word::Word;

/// For the loops of a plan and a replay, where the standard hash is too slow.
pub(crate) type FastMap<K, V> = std::collections::HashMap<K, V, foldhash::fast::RandomState>;
