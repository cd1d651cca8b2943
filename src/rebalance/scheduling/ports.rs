use super::{node_info::NodeInfo, snapshot::Snapshot};
use crate::rebalance::view::Pod;

pub(super) fn are_free(snapshot: &Snapshot, host: &NodeInfo, pod: &Pod) -> bool {
    pod.rules.host_ports.iter().filter(|_| pod.keeps_its_ports()).all(|wanted| {
        let others = snapshot.on(host).filter(|placed| !placed.is(pod));
        !others.flat_map(|other| &other.pod.rules.host_ports).any(|taken| wanted.clashes(taken))
    })
}
