use super::census::{Census, Host};
use crate::rebalance::view::Pod;

pub(super) fn are_free(census: &Census, host: &Host, pod: &Pod) -> bool {
    pod.rules.host_ports.iter().filter(|_| pod.keeps_its_ports()).all(|wanted| {
        let others = census.on(host).filter(|resident| !resident.is(pod));
        !others.flat_map(|other| &other.pod.rules.host_ports).any(|taken| wanted.clashes(taken))
    })
}
