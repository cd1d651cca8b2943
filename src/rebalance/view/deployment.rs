use super::MoveMark;

/// What a surge needs to know of a Deployment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Deployment {
    pub generation: i64,
    pub replicas: usize,
    /// A digest of its pod template, without our annotation.
    pub template: String,
    /// The value of that annotation.
    pub surge_mark: Option<String>,
    pub is_rolling_out: bool,
    /// Why a rollout of one replica would not start the new pod first. It goes after "its Deployment".
    pub cannot_surge: Option<&'static str>,
    pub move_mark: MoveMark,
}
