//! What a person has told partywall to do, whatever the verdict.

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr};

use super::{
    marks::{PAUSE_ORDER_ANNOTATION, QUARANTINE_ORDER_ANNOTATION},
    text::{age, utc},
    versioned,
};

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Order {
    pub action: OrderKind,
    /// As the API server named them to the command line.
    pub by: Option<String>,
    pub reason: Option<String>,
    /// Both in Unix seconds.
    pub since: Option<i64>,
    pub until: Option<i64>,
    /// These two are for a freeze. An earlier release takes it for a whole one that holds at once.
    pub from: Option<i64>,
    #[serde(rename = "onlyMoves", default, skip_serializing_if = "std::ops::Not::not")]
    pub only_moves: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[derive(Display, EnumString, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum OrderKind {
    /// Of a pool, or of all: nothing new is begun.
    Freeze,
    /// No taint, and no action.
    Pause,
    /// The hard taint.
    Quarantine,
    /// The hard taint, and the pods are moved.
    Drain,
}

/// What an operator's command asks of one node.
#[derive(Clone, Debug)]
pub(crate) enum NodeRequest {
    Order(Order),
    Resume,
    Release,
    Retry,
    Rebaseline,
}

impl NodeRequest {
    /// The orders that it takes off the node.
    pub(crate) fn ends(&self) -> &'static [OrderKind] {
        match self {
            Self::Order(order) if order.action.closes_the_node() => &[OrderKind::Pause],
            Self::Resume => &[OrderKind::Pause],
            Self::Release => &[OrderKind::Pause, OrderKind::Quarantine],
            Self::Order(_) | Self::Retry | Self::Rebaseline => &[],
        }
    }
}

impl OrderKind {
    /// A freeze is on no Node.
    pub(crate) fn annotation(self) -> Option<&'static str> {
        match self {
            Self::Freeze => None,
            Self::Pause => Some(PAUSE_ORDER_ANNOTATION),
            Self::Quarantine | Self::Drain => Some(QUARANTINE_ORDER_ANNOTATION),
        }
    }

    pub(crate) fn closes_the_node(self) -> bool {
        matches!(self, Self::Quarantine | Self::Drain)
    }

    fn in_words(self) -> &'static str {
        match self {
            Self::Freeze => "Frozen",
            Self::Pause => "Paused",
            Self::Quarantine => "Quarantined",
            Self::Drain => "Drain ordered",
        }
    }
}

impl Order {
    const VERSION: u32 = 1;
    /// In characters, of a reason and of a name.
    pub(crate) const LONGEST_TEXT: usize = 200;

    /// With no author and no end.
    pub(crate) fn bare(action: OrderKind) -> Self {
        Self {
            action,
            by: None,
            reason: None,
            since: None,
            until: None,
            from: None,
            only_moves: false,
        }
    }

    /// `place` is the mildest kind that is stored where `text` was found. One that is damaged, or of a
    /// later release, is taken for that.
    pub(crate) fn parse(text: &str, place: OrderKind) -> Self {
        let belongs_there = |order: &Self| order.action.annotation() == place.annotation();
        let Some(order) = versioned::parse(text, Self::VERSION).filter(belongs_there) else {
            return Self::bare(place);
        };
        let cut = |text: String| text.chars().take(Self::LONGEST_TEXT).collect();
        Self { by: order.by.map(cut), reason: order.reason.map(cut), ..order }
    }

    pub(crate) fn text(&self) -> String {
        versioned::to_json(self, Self::VERSION)
    }

    pub(crate) fn is_over(&self, unix_seconds: i64) -> bool {
        self.until.is_some_and(|until| until <= unix_seconds)
    }

    pub(crate) fn has_begun(&self, unix_seconds: i64) -> bool {
        self.from.is_none_or(|from| from <= unix_seconds)
    }

    pub(crate) fn with_time_left(&self, unix_seconds: i64) -> String {
        match (self.from.filter(|from| *from > unix_seconds), self.until) {
            (Some(from), _) => format!("{self} It begins in {}.", age(from - unix_seconds)),
            (None, Some(until)) => format!("{self} It ends in {}.", age(until - unix_seconds)),
            (None, None) => self.to_string(),
        }
    }
}

/// Such as `Frozen by ada until 2026-03-01 14:00:00 UTC: release day.`
impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = if self.only_moves { "Moves frozen" } else { self.action.in_words() };
        write!(f, "{what} by {}", self.by.as_deref().unwrap_or("hand"))?;
        if let Some(from) = self.from {
            write!(f, " from {}", utc(from))?;
        }
        match self.until {
            Some(until) => write!(f, " until {}", utc(until))?,
            None => write!(f, " with no end")?,
        }
        match &self.reason {
            Some(reason) => write!(f, ": {}.", reason.trim_end_matches('.')),
            None => write!(f, "."),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_is_read_and_written() {
        let stored =
            r#"{"version":1,"action":"drain","by":"ada","reason":"rack","since":0,"until":3600}"#;
        let order = Order::parse(stored, OrderKind::Quarantine);
        assert_eq!(order.to_string(), "Drain ordered by ada until 1970-01-01 01:00:00 UTC: rack.");
        assert_eq!(order.text(), stored);
        assert_eq!([3599, 3600].map(|now| order.is_over(now)), [false, true]);
    }

    #[test]
    fn what_is_not_understood_holds_for_ever_and_moves_no_pod() {
        for stored in
            ["true", r#"{"version":2,"action":"drain"}"#, r#"{"version":1,"action":"pause"}"#]
        {
            let order = Order::parse(stored, OrderKind::Quarantine);
            assert_eq!(order, Order::bare(OrderKind::Quarantine));
        }
    }
}
