//! Checks that run inside deserialisation, so that an error knows its key and its line.

use std::{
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

fn duration_within<'de, D: Deserializer<'de>>(
    from: D,
    range: RangeInclusive<Duration>,
) -> Result<Duration, D::Error> {
    from.deserialize_any(Scalar(|text: &str| {
        let span = parse_duration(text)?;
        let (least, most) = (range.start(), range.end());
        let outside = || format!("{text} is not between {least:?} and {most:?}");
        range.contains(&span).then_some(span).ok_or_else(outside)
    }))
}

pub(super) fn wait<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
    duration_within(from, Duration::from_secs(1)..=Duration::from_hours(24))
}

pub(super) fn sample_interval<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
    duration_within(from, Duration::from_millis(10)..=Duration::from_secs(5))
}

/// `10%` or `0.1`.
pub(super) fn share<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    from.deserialize_any(Scalar(|text: &str| {
        let share = match text.strip_suffix('%') {
            Some(percent) => percent.trim().parse::<f64>().map(|percent| percent / 100.0),
            // A bare 1 may have been meant as one node, or as one percent.
            None => text.parse().map(|share| if share < 1.0 { share } else { f64::NAN }),
        };
        share.ok().filter(|share| *share > 0.0 && *share <= 1.0).ok_or_else(|| {
            format!("{text:?} is not a share above 0 and up to 100%; write it like 10% or 0.1")
        })
    }))
}

pub(super) fn factor<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    from.deserialize_any(Scalar(|text: &str| {
        let factor = text.parse().ok().filter(|factor| (1.5..=1000.0).contains(factor));
        factor.ok_or_else(|| format!("{text:?} is not a number between 1.5 and 1000"))
    }))
}

pub(super) fn count<'de, D: Deserializer<'de>>(from: D) -> Result<usize, D::Error> {
    from.deserialize_any(Scalar(|text: &str| {
        let count = text.parse().ok().filter(|count| (1..=1000).contains(count));
        count.ok_or_else(|| format!("{text:?} is not a whole number between 1 and 1000"))
    }))
}

/// A key whose children are all commented out is null in YAML, and means the defaults.
pub(super) fn section<'de, D, T>(from: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

/// A whole string, or a prefix when it ends in `*`.
#[derive(Clone, Debug, PartialEq, Eq)]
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
pub(crate) struct HostPath(PathBuf);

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
