//! The remedies that are off until they are configured.

use std::{fmt, time::Duration};

use serde::{
    Deserialize, Deserializer,
    de::{self, value::MapAccessDeserializer},
};
use smart_default::SmartDefault;

use super::values;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct RemedySettings {
    /// Move a Deployment's only replica by a rollout, so that the new pod is Ready first.
    pub surge: bool,
    /// Raise a starved pod's CPU request in place.
    pub resize: bool,
    /// Have a host that stays bad replaced. `true` takes the defaults, and `false` turns it off.
    #[serde(deserialize_with = "switch_or_section")]
    pub replace_node: Option<ReplaceNodeSettings>,
}

impl RemedySettings {
    pub(super) fn or(self, other: Self) -> Self {
        Self {
            surge: self.surge || other.surge,
            resize: self.resize || other.resize,
            replace_node: self.replace_node.or(other.replace_node),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, SmartDefault)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ReplaceNodeSettings {
    /// How long the host must have been bad.
    #[serde(with = "values::Wait")]
    #[default(Duration::from_mins(30))]
    pub after: Duration,
    /// For the node to go, and then again for its successor to be Ready.
    #[serde(with = "values::Wait")]
    #[default(Duration::from_mins(30))]
    pub timeout: Duration,
    /// The most nodes of one pool in any hour.
    #[serde(with = "values::Count")]
    #[default(2)]
    pub per_hour: usize,
}

fn switch_or_section<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<Option<ReplaceNodeSettings>, D::Error> {
    struct Visitor;

    impl<'de> de::Visitor<'de> for Visitor {
        type Value = Option<ReplaceNodeSettings>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("true, false, or settings such as {after: 30m}")
        }

        fn visit_bool<E: de::Error>(self, is_on: bool) -> Result<Self::Value, E> {
            Ok(is_on.then(ReplaceNodeSettings::default))
        }

        fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
            Ok(None)
        }

        fn visit_map<A: de::MapAccess<'de>>(self, keys: A) -> Result<Self::Value, A::Error> {
            ReplaceNodeSettings::deserialize(MapAccessDeserializer::new(keys)).map(Some)
        }
    }

    from.deserialize_any(Visitor)
}
