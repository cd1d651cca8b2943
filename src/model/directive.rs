use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::versioned;

/// What the aggregator asks of one agent, through an annotation on its Node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr)]
#[serde(tag = "action", rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Directive {
    /// Set the hard taint, for this episode only.
    Quarantine { episode: String },
    /// Keep the labels, but set no taint.
    Withhold,
    /// Set the soft taint for `seconds`, counted from when this `id` is first seen.
    Repel { id: String, seconds: u64 },
    /// Of a later release. It is left as it is, and never written.
    #[serde(other)]
    Unknown,
}

impl Directive {
    const VERSION: u32 = 1;

    /// `None` for one that is damaged.
    pub(crate) fn parse(annotation: &str) -> Option<Self> {
        if versioned::version_of(annotation).ok()? > Self::VERSION {
            return Some(Self::Unknown);
        }
        versioned::parse(annotation, Self::VERSION)
    }

    pub(crate) fn annotation(&self) -> String {
        versioned::to_json(self, Self::VERSION)
    }

    pub(crate) fn quarantines(&self, episode_id: &str) -> bool {
        matches!(self, Self::Quarantine { episode } if episode == episode_id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_is_read_and_written() {
        let quarantine = Directive::Quarantine { episode: "9f2c".into() };
        for (directive, stored) in [
            (quarantine, r#"{"version":1,"action":"quarantine","episode":"9f2c"}"#),
            (
                Directive::Repel { id: "7".into(), seconds: 300 },
                r#"{"version":1,"action":"repel","id":"7","seconds":300}"#,
            ),
            (Directive::Withhold, r#"{"version":1,"action":"withhold"}"#),
        ] {
            assert_eq!(directive.annotation(), stored);
            assert_eq!(Directive::parse(stored), Some(directive));
        }
    }

    #[test]
    fn a_later_releases_directive_is_told_from_a_damaged_one() {
        for (stored, expected) in [
            ("quarantine", None),
            (r#"{"version":1,"action":"quarantine"}"#, None),
            (r#"{"version":1,"action":"drain","by":"a"}"#, Some(Directive::Unknown)),
            (r#"{"version":2,"action":"withhold"}"#, Some(Directive::Unknown)),
        ] {
            assert_eq!(Directive::parse(stored), expected, "{stored}");
        }
    }
}
