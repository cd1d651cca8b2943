//! Pods that are never moved, whatever room there is.

use super::{Refusal, fit::tolerates};
use crate::{
    model::{Cause, Hardness, marks::TAINT_KEY},
    rebalance::view::{Owner, Pod, Taint},
};

pub(super) fn check(pod: &Pod, cause: Cause) -> Result<(), Refusal> {
    let refuse = |code, reason: &str| Err(Refusal::new(code, reason));
    match &pod.owner {
        Owner::Replicated => {}
        Owner::None => return refuse("no-controller", "Nothing would recreate it."),
        Owner::DaemonSet => return refuse("daemon-set", "A DaemonSet's pod belongs to its node."),
        Owner::Static => return refuse("static-pod", "A static pod belongs to its node."),
        Owner::Job => return refuse("job", "A Job's pod would lose its work."),
        Owner::Other(kind) => {
            return refuse("unknown-controller", &format!("Its {kind} may not recreate it."));
        }
    }
    let effect = Hardness::Hard.effect().to_owned();
    let our_taint = Taint { key: TAINT_KEY.to_owned(), value: cause.to_string(), effect };
    if let Some(annotation) = pod.pinned_by {
        refuse("pinned", &format!("Its annotation {annotation} forbids it."))
    } else if pod.uses_host_path {
        refuse("local-volume", "It uses a hostPath volume, which would stay behind.")
    } else if tolerates(pod, &our_taint) {
        refuse("tolerates-taint", "It tolerates the taint, so its replacement could come back.")
    } else if let Some(constraint) = pod.unevaluated {
        refuse("unevaluated", &format!("It has {constraint}, which partywall cannot evaluate."))
    } else {
        Ok(())
    }
}
