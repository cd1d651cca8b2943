//! What an agent has concluded of its node, and what it saves for the next.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::saved_verdict::SavedVerdict;
use crate::model::{Cause, Report, versioned};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Status {
    pub report: Report,
    pub saved: SavedVerdict,
    pub baselines: Arc<SavedBaselines>,
    /// The verdict is unknown only because measuring has just begun.
    pub warming_up: bool,
    /// To each cause, since the start.
    pub lost_seconds: BTreeMap<Cause, f64>,
    pub pauses: Pauses,
}

/// The times that the whole machine stood still, since the start.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Pauses {
    pub count: u64,
    pub latest_seconds: f64,
}

impl Pauses {
    pub(super) fn add(&mut self, seconds: f64) {
        *self = Self { count: self.count + 1, latest_seconds: seconds };
    }
}

const BASELINES_VERSION: u32 = 1;

/// The baselines annotation: what each detector has learned, under a key of its own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SavedBaselines(BTreeMap<String, Value>);

impl SavedBaselines {
    /// `None` for a damaged annotation, or one in a version that this release cannot read.
    pub(crate) fn parse(annotation: &str) -> Option<Self> {
        versioned::parse(annotation, BASELINES_VERSION)
    }

    /// `None` while nothing has been learned.
    pub(crate) fn annotation(&self) -> Option<String> {
        (!self.0.is_empty()).then(|| versioned::to_json(self, BASELINES_VERSION))
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        T::deserialize(self.0.get(key)?).ok()
    }

    pub(crate) fn set(&mut self, key: &str, learned: &impl Serialize) {
        self.0.insert(key.to_owned(), json!(learned));
    }
}
