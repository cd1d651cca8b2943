//! The kinds of value, with their ranges. They are checked inside deserialisation, so that an error
//! knows its key and its line. `schema.rs` gives the chart the same ranges.

use std::{
    collections::BTreeMap,
    fmt,
    ops::RangeInclusive,
    path::{Component, Path, PathBuf},
    time::Duration,
};

use jiff::{Span, SpanRelativeTo};
use serde::{Deserialize, Deserializer, de};

/// Reads `250ms`, `60s`, `5m`, `1h30m` or `2d`.
pub(crate) fn parse_duration(text: &str) -> Result<Duration, String> {
    let days = SpanRelativeTo::days_are_24_hours();
    (text.parse::<Span>().and_then(|span| span.to_duration(days)).ok())
        .and_then(|signed| Duration::try_from(signed).ok())
        .ok_or_else(|| format!("{text:?} is not a duration; write it like 90s, 5m or 1h30m"))
}

/// Hands a scalar's text to a parser while the deserialiser still stands on its line.
pub(super) struct Scalar<F>(pub F);

impl<T, F: FnOnce(&str) -> Result<T, String>> de::Visitor<'_> for Scalar<F> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a single value")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        self.0(text).map_err(E::custom)
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }
}

pub(super) struct Between<const LEAST_MS: u64, const MOST_MS: u64>;
pub(super) type Wait = Between<1000, { 24 * 3_600_000 }>;
pub(super) type SampleInterval = Between<10, 5000>;

impl<const LEAST_MS: u64, const MOST_MS: u64> Between<LEAST_MS, MOST_MS> {
    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
        from.deserialize_any(Scalar(Self::parse))
    }

    pub(super) fn parse(text: &str) -> Result<Duration, String> {
        let span = parse_duration(text)?;
        let [least, most] = [LEAST_MS, MOST_MS].map(Duration::from_millis);
        if span < least || span > most {
            return Err(format!("{text} is not between {least:?} and {most:?}"));
        }
        Ok(span)
    }
}

/// `10%` or `0.1`.
pub(super) struct Share;

impl Share {
    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
        from.deserialize_any(Scalar(|text: &str| {
            Self::parse(text).ok_or_else(|| {
                format!("{text:?} is not a share above 0 and up to 100%; write it like 10% or 0.1")
            })
        }))
    }

    fn parse(text: &str) -> Option<f64> {
        let share = match text.strip_suffix('%') {
            Some(percent) => percent.trim().parse::<f64>().ok()? / 100.0,
            // A bare 1 may have been meant as one percent.
            None => text.parse().ok().filter(|share| *share < 1.0)?,
        };
        (share > 0.0 && share <= 1.0).then_some(share)
    }
}

/// A part of a pool.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum NodeShare {
    Ratio(f64),
    Nodes(usize),
}

impl<'de> Deserialize<'de> for NodeShare {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Scalar(|text: &str| {
            let read =
                Count::parse(text).ok().map(Self::Nodes).or(Share::parse(text).map(Self::Ratio));
            read.ok_or_else(|| {
                format!("{text:?} is neither a share such as 10% nor a number of nodes such as 2")
            })
        }))
    }
}

pub(super) struct Factor;

impl Factor {
    pub(super) const RANGE: RangeInclusive<f64> = 1.5..=1000.0;

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
        from.deserialize_any(Scalar(|text: &str| {
            let factor = text.parse().ok().filter(|factor| Self::RANGE.contains(factor));
            let (least, most) = Self::RANGE.into_inner();
            factor.ok_or_else(|| format!("{text:?} is not a number between {least} and {most}"))
        }))
    }
}

pub(super) struct Count;

impl Count {
    pub(super) const RANGE: RangeInclusive<usize> = 1..=1000;

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<usize, D::Error> {
        from.deserialize_any(Scalar(Self::parse))
    }

    fn parse(text: &str) -> Result<usize, String> {
        let (least, most) = Self::RANGE.into_inner();
        let count = text.parse().ok().filter(|count| Self::RANGE.contains(count));
        count.ok_or_else(|| format!("{text:?} is not a whole number between {least} and {most}"))
    }
}

/// A value that partywall adapts, unless the user gives one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum OrAuto<T> {
    #[default]
    Auto,
    Fixed(T),
}

impl<T> OrAuto<T> {
    pub(super) fn or(self, usual: T) -> T {
        match self {
            Self::Auto => usual,
            Self::Fixed(value) => value,
        }
    }

    fn read<'de, D: Deserializer<'de>>(
        from: D,
        parse: fn(&str) -> Result<T, String>,
    ) -> Result<Self, D::Error> {
        from.deserialize_any(Scalar(|text: &str| match text {
            "auto" => Ok(Self::Auto),
            _ => parse(text).map(Self::Fixed).map_err(|why| format!("{why}, or auto")),
        }))
    }
}

impl<'de> Deserialize<'de> for OrAuto<Duration> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::read(from, Wait::parse)
    }
}

impl<'de> Deserialize<'de> for OrAuto<usize> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::read(from, Count::parse)
    }
}

/// A key whose children are all commented out is null in YAML, and means the defaults.
pub(super) fn section<'de, D, T>(from: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

/// The same for a map of them.
pub(super) fn sections<'de, D, T>(from: D) -> Result<BTreeMap<String, T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    let by_name: BTreeMap<String, Option<T>> = section(from)?;
    Ok(by_name.into_iter().map(|(name, it)| (name, it.unwrap_or_default())).collect())
}

/// A whole string, or a prefix when it ends in `*`.
#[derive(Clone, Debug, PartialEq, Eq, derive_more::Display)]
pub(crate) struct Pattern(String);

impl Pattern {
    pub(crate) fn matches(&self, text: &str) -> bool {
        match self.0.strip_suffix('*') {
            Some(prefix) => text.starts_with(prefix),
            None => text == self.0,
        }
    }
}

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Scalar(|text: &str| {
            let name = text.strip_prefix("/dev/").unwrap_or(text);
            if name.is_empty() || name.strip_suffix('*').unwrap_or(name).contains('*') {
                return Err(format!("{text:?} is not a name or a model, with one * at most, last"));
            }
            Ok(Self(name.to_owned()))
        }))
    }
}

/// An absolute path on the host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct HostPath(pub(super) PathBuf);

impl HostPath {
    pub(crate) fn path(&self) -> &Path {
        &self.0
    }
}

impl<'de> Deserialize<'de> for HostPath {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Scalar(|text: &str| {
            let parts = Path::new(text).components();
            let is_plain =
                text.starts_with('/') && parts.clone().all(|part| part != Component::ParentDir);
            is_plain
                .then(|| Self(parts.collect()))
                .ok_or_else(|| format!("{text:?} is not an absolute path without .."))
        }))
    }
}

/// A whole name. A wildcard would match nothing, and so would protect nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct NamespaceName(pub String);

impl<'de> Deserialize<'de> for NamespaceName {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Scalar(|text: &str| {
            if !is_lowercase_name(text) || text.contains('.') {
                return Err(format!("{text:?} is not the whole name of a namespace"));
            }
            Ok(Self(text.to_owned()))
        }))
    }
}

/// Such as `Cluster.postgresql.cnpg.io`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct KindAndGroup(pub String);

impl KindAndGroup {
    /// Each Job says for itself whether it may be moved.
    pub(super) const REFUSED: [&str; 2] = ["Job.batch", "DaemonSet.apps"];
}

impl<'de> Deserialize<'de> for KindAndGroup {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Scalar(|text: &str| {
            let (kind, group) = text.split_once('.').unwrap_or_default();
            let is_a_kind = kind.starts_with(|c: char| c.is_ascii_uppercase())
                && kind.chars().all(|c| c.is_ascii_alphanumeric());
            if !is_a_kind || !is_lowercase_name(group) {
                return Err(format!(
                    "{text:?} is not a kind with its group; write it like Cluster.postgresql.cnpg.io"
                ));
            }
            if Self::REFUSED.contains(&text) {
                return Err(format!("the pods of a {kind} are never moved for being listed here"));
            }
            Ok(Self(text.to_owned()))
        }))
    }
}

fn is_lowercase_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '.'))
}
