//! How a value of the model goes on the wire, and comes off it. `messages.rs` pairs the fields.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::v1;
use crate::{
    config::Mode,
    history::{Effect, EntryKind},
    model::{
        Cause, Code, DiskRole, Gauge, Health, OrderKind, Platform, Resource, SchedulerStatus,
        Signal, State, Unit, marks::Hardness,
    },
    rebalance::{Action, Outcome},
};

/// `W` is a field on the wire, or a tuple of several.
pub(crate) trait Wire<W>: Sized {
    fn to_wire(self) -> W;

    /// `None` for what a later release sends and this one cannot hold. A list leaves it out.
    fn from_wire(wire: W) -> Option<Self>;
}

/// A message that stands for one type of the model.
pub(crate) trait Twin: Sized {
    type Model: Wire<Self>;

    fn of(model: Self::Model) -> Self {
        model.to_wire()
    }

    fn read(self) -> Option<Self::Model> {
        Wire::from_wire(self)
    }
}

/// Implements `Wire` by two expressions.
macro_rules! wire {
    ($model:ty as $wire:ty: |$from:pat_param| $to_wire:expr, |$to:pat_param| $from_wire:expr) => {
        impl Wire<$wire> for $model {
            fn to_wire(self) -> $wire {
                let $from = self;
                $to_wire
            }

            fn from_wire($to: $wire) -> Option<Self> {
                $from_wire
            }
        }
    };
}

macro_rules! unchanged {
    ($($type:ty),+) => { $(wire!($type as $type: |it| it, |it| Some(it));)+ };
}

/// With what a word that is not known stands for, if anything.
macro_rules! words {
    ($($type:ty $(= $unknown:expr)?),+) => {
        $(wire!($type as String: |it| it.to_string(), |word| word.parse().ok()$(.or(Some($unknown)))?);)+
    };
}

/// For enums whose variants have the same names on both sides.
macro_rules! numbers {
    ($name:ident, or $unknown:expr; $($variant:ident),+) => {
        wire!($name as i32:
            |it| match it { $($name::$variant => v1::$name::$variant.into(),)+ },
            |number| match v1::$name::try_from(number) {
                $(Ok(v1::$name::$variant) => Some($name::$variant),)+
                Ok(v1::$name::Unspecified) | Err(_) => $unknown,
            }
        );
    };
}

/// For fields that have no presence on the wire, and are empty instead.
macro_rules! empty_for_none {
    ($($type:ty as $wire:ty),+) => {
        $(wire!(Option<$type> as $wire:
            |it| it.map(Wire::to_wire).unwrap_or_default(),
            |it| Some(if it == <$wire>::default() { None } else { Wire::from_wire(it) })
        );)+
    };
}

unchanged!(bool, u32, u64, i64, f64, String, BTreeMap<String, u32>);
words!(
    Code,
    DiskRole,
    EntryKind,
    Gauge,
    Hardness,
    OrderKind,
    Resource,
    SchedulerStatus,
    Signal,
    Unit
);
words!(Effect = Effect::Unknown, Mode = Mode::default(), Platform = Platform::default());
numbers!(State, or Some(State::Unknown); Unknown, Ok, Breached, Probation);
numbers!(Health, or Some(Health::Unknown); Unknown, Well, StillBad);
numbers!(Action, or None; Quarantine, Withhold, Repel, Release, Move, Drain, Resize, Replace, Advise);
numbers!(Outcome, or None;
    Done, Evicted, Surged, Resized, Requested, Replaced, Helped, Undone, Superseded, Deferred, Stopped);
empty_for_none!(String as String, Hardness as String, State as i32, Cause as (i32, String));

wire!(Arc<str> as String: |it| it.to_string(), |it| Some(it.into()));
wire!(BTreeSet<String> as Vec<String>: |it| Vec::from_iter(it), |it| Some(it.into_iter().collect()));
wire!(Vec<(u32, f64)> as BTreeMap<u32, f64>: |it| it.into_iter().collect(), |it| Some(Vec::from_iter(it)));

/// One figure that came of a division by zero must not get a whole report refused.
impl Wire<Self> for BTreeMap<String, f64> {
    fn to_wire(mut self) -> Self {
        self.retain(|_, figure| figure.is_finite());
        self
    }

    fn from_wire(figures: Self) -> Option<Self> {
        Some(figures)
    }
}

/// By its number, and by its name, which also holds a cause of a later release.
impl Wire<(i32, String)> for Cause {
    fn to_wire(self) -> (i32, String) {
        let name = self.to_string();
        let value = format!("CAUSE_{}", name.to_uppercase().replace('-', "_"));
        (v1::Cause::from_str_name(&value).unwrap_or_default().into(), name)
    }

    fn from_wire((number, name): (i32, String)) -> Option<Self> {
        if !name.is_empty() {
            return Some(Self::from(&*name));
        }
        let value = v1::Cause::try_from(number).unwrap_or_default().as_str_name();
        Some(Self::from(&*value.strip_prefix("CAUSE_")?.to_lowercase().replace('_', "-")))
    }
}

impl<T: Wire<W>, W> Wire<Option<W>> for Option<T> {
    fn to_wire(self) -> Option<W> {
        self.map(T::to_wire)
    }

    fn from_wire(wire: Option<W>) -> Option<Self> {
        Some(wire.and_then(T::from_wire))
    }
}

impl<T: Wire<W>, W> Wire<Vec<W>> for Vec<T> {
    fn to_wire(self) -> Vec<W> {
        self.into_iter().map(T::to_wire).collect()
    }

    fn from_wire(wire: Vec<W>) -> Option<Self> {
        Some(wire.into_iter().filter_map(T::from_wire).collect())
    }
}
