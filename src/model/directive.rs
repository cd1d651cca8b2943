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
}

impl Directive {
    const VERSION: u32 = 1;

    /// A directive that this release does not understand is no directive.
    pub(crate) fn parse(annotation: &str) -> Option<Self> {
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
    fn what_is_not_understood_is_not_obeyed() {
        for stored in [
            "quarantine",
            r#"{"version":1,"action":"quarantine"}"#,
            r#"{"version":1,"action":"drain"}"#,
            r#"{"version":2,"action":"withhold"}"#,
        ] {
            assert_eq!(Directive::parse(stored), None, "{stored}");
        }
    }
}
