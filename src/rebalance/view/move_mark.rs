use strum::EnumString;

/// A value of the annotation `partywall.io/move`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumString)]
#[strum(ascii_case_insensitive)]
pub(crate) enum MoveMark {
    /// The same as no annotation.
    #[default]
    Auto,
    First,
    /// Its owner recreates it, and nothing on a `hostPath` would be missed.
    Allow,
    Never,
    /// It may be `never` with a typo, so it counts as that.
    #[strum(disabled)]
    NotUnderstood,
}

impl MoveMark {
    pub(crate) fn of(annotation: Option<&String>) -> Self {
        annotation.map_or(Self::Auto, |text| text.trim().parse().unwrap_or(Self::NotUnderstood))
    }
}
