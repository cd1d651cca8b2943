use super::census::{Census, Host};
use crate::rebalance::view::{HostPort, Pod};

pub(super) fn are_free(census: &Census, host: &Host, pod: &Pod) -> bool {
    pod.rules.host_ports.iter().all(|wanted| {
        let mut taken = census.on(host).flat_map(|resident| &resident.pod.rules.host_ports);
        !taken.any(|taken| clash(wanted, taken))
    })
}

fn clash(a: &HostPort, b: &HostPort) -> bool {
    (a.port, &a.protocol) == (b.port, &b.protocol)
        && a.address.as_ref().zip(b.address.as_ref()).is_none_or(|(a, b)| a == b)
}
