use crate::{
    model::Hardness,
    rebalance::view::{Pod, Taint},
};

/// A soft taint only lowers a node's score.
pub(super) fn admit(taints: &[Taint], pod: &Pod) -> bool {
    taints.iter().all(|taint| taint.effect == Hardness::Soft.effect() || tolerates(pod, taint))
}

pub(crate) fn tolerates(pod: &Pod, taint: &Taint) -> bool {
    pod.tolerations.iter().any(|toleration| {
        (toleration.effect.is_empty() || toleration.effect == taint.effect)
            && (toleration.key.is_empty() || toleration.key == taint.key)
            && toleration.value.as_ref().is_none_or(|value| *value == taint.value)
    })
}
