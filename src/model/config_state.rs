use serde::Serialize;

/// Which config file a role runs by.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct ConfigState {
    /// Of the keys that both roles get. Empty where that is not known.
    pub digest: String,
    /// Why the file, as it is now, was not taken up.
    pub refusal: Option<String>,
}
