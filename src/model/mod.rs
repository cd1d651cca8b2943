//! The words that every other module shares.

mod advice;
mod cause;
mod code;
mod directive;
mod finding;
mod harm;
pub(crate) mod marks;
mod occupant;
mod order;
mod platform;
mod report;
mod series;
mod signals;
pub(crate) mod text;
mod time;
mod verdict;
pub(crate) mod versioned;

pub(crate) use advice::Advice;
pub(crate) use cause::Cause;
pub(crate) use code::{Code, Refusal};
pub(crate) use directive::Directive;
pub(crate) use finding::{Finding, ResourceUser};
pub(crate) use harm::Harm;
pub(crate) use marks::{Hardness, Isolation, Marks};
pub(crate) use occupant::Occupant;
pub(crate) use order::{NodeRequest, Order, OrderKind};
pub(crate) use platform::{InNomad, Platform};
pub(crate) use report::{HostFacts, Report};
pub(crate) use series::{Point, Series, Unit};
pub(crate) use signals::{
    CpuSignals, DiskRole, DiskSignals, LEAST_RISE_SECONDS, Resource, Signal, Signals, Space, Stall,
    UsualWork, Victim, mean_await,
};
pub(crate) use time::Moment;
pub(crate) use verdict::{Episode, State, Verdict};

/// For the loops of a plan and a replay, where the standard hash is too slow.
pub(crate) type FastMap<K, V> = std::collections::HashMap<K, V, foldhash::fast::RandomState>;
