/// Karpenter's object for one node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct NodeClaim {
    /// We have changed its hash, so that Karpenter takes it for drifted.
    pub is_requested: bool,
    pub is_drifted: bool,
    /// Karpenter has begun to replace it.
    pub is_disrupted: bool,
}
