//! The network's counters. `/proc/PID/net` shows that process's namespace to any user, so the
//! agent needs neither a privilege nor the host's network.

mod files;
mod uplinks;

use std::{collections::BTreeMap, sync::Arc};

use super::{
    cgroups::{Cgroups, PodCgroup},
    source::Source,
};
use crate::{
    detect::{Allowance, Call, Namespace, NetworkReading, PodNetwork, Selection, Sockets, Traffic},
    model::{FastMap, Moment},
};
use uplinks::Uplinks;

const NODE: u32 = 1;
const LOOPBACK: &str = "lo";

#[derive(Debug, Default)]
pub(super) struct Network {
    uplinks: Uplinks,
    allowances: BTreeMap<Allowance, u64>,
    /// Samples in a row that have brought no allowances from ENA.
    unanswered: u32,
    /// By UID, as of the last reading.
    pods: FastMap<Arc<str>, Place>,
}

/// Which network a pod is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Place {
    Unknown,
    OnHostNetwork,
    /// In one of its own, which is read through that process.
    Apart {
        process: u32,
        datagrams_dropped: u64,
    },
}

impl Network {
    /// In every sample, since an answer comes later than its call and goes stale.
    pub(super) fn ask_ena(&mut self, source: &mut impl Source) {
        const TRIES: u32 = 15;
        const SAMPLES_BETWEEN_TRIES: u32 = 3600;
        // In a pod the call never finds the interface, and each call costs a thread.
        if self.unanswered % SAMPLES_BETWEEN_TRIES < TRIES {
            let ask = |name: &String| Some(source.call(&Call::Ethtool(name.clone()))?.into_owned());
            let answers = self.uplinks.of_ena().filter_map(ask);
            self.allowances.clear();
            for answer in answers {
                files::add_allowances(&mut self.allowances, &answer);
            }
        }
        let is_unanswered = self.allowances.is_empty() && self.uplinks.of_ena().next().is_some();
        self.unanswered = if is_unanswered { self.unanswered.wrapping_add(1) } else { 0 };
    }

    pub(super) fn read(
        &mut self,
        source: &mut impl Source,
        now: Moment,
        cgroups: &mut Cgroups,
        wanted: &Selection,
    ) -> NetworkReading {
        let dev = source.poll("proc/1/net/dev").unwrap_or_default().into_owned();
        if dev.is_empty() {
            return NetworkReading { at: now, ..NetworkReading::default() };
        }
        self.uplinks.update(source, &dev);
        let mut reading = NetworkReading {
            at: now,
            uplinks: self.uplinks.names.clone(),
            node: namespace(source, NODE, &dev, |name| self.is_uplink(name)),
            conntrack: (source.poll("proc/1/net/stat/nf_conntrack"))
                .and_then(|text| files::conntrack(&text)),
            softnet: source.poll("proc/1/net/softnet_stat").and_then(|text| files::softnet(&text)),
            allowances: self.allowances.clone(),
            has_ena: self.uplinks.of_ena().next().is_some(),
            ..NetworkReading::default()
        };
        self.read_pods(source, cgroups, wanted, &mut reading);
        reading
    }

    fn read_pods(
        &mut self,
        source: &mut impl Source,
        cgroups: &mut Cgroups,
        wanted: &Selection,
        reading: &mut NetworkReading,
    ) {
        let mut earlier = std::mem::take(&mut self.pods);
        for cgroup in cgroups.pods(source) {
            let known = earlier.remove_entry(&*cgroup.uid);
            let (uid, mut place) =
                known.unwrap_or_else(|| (cgroup.uid.as_str().into(), Place::Unknown));
            if place != Place::OnHostNetwork && wanted.has(&uid) {
                let pod;
                (place, pod) = self.read_pod(source, cgroups, &cgroup, place, reading);
                reading.pods.extend(pod.map(|pod| (Arc::clone(&uid), pod)));
            }
            match place {
                Place::OnHostNetwork => reading.pods_on_host_network += 1,
                Place::Unknown | Place::Apart { .. } => reading.uids.push(Arc::clone(&uid)),
            }
            self.pods.insert(uid, place);
        }
    }

    fn read_pod(
        &self,
        source: &mut impl Source,
        cgroups: &mut Cgroups,
        cgroup: &PodCgroup,
        place: Place,
        reading: &NetworkReading,
    ) -> (Place, Option<PodNetwork>) {
        let (process, dropped_before) = match place {
            Place::Apart { process, datagrams_dropped } => (Some(process), Some(datagrams_dropped)),
            Place::Unknown | Place::OnHostNetwork => {
                (cgroups.oldest_process_in(source, reading.at, cgroup), None)
            }
        };
        let dev =
            process.and_then(|id| Some(source.read(&format!("proc/{id}/net/dev"))?.into_owned()));
        let Some((process, dev)) = process.zip(dev) else { return (Place::Unknown, None) };
        if dropped_before.is_none() && self.is_the_nodes(&dev, reading) {
            return (Place::OnHostNetwork, None);
        }
        let Some(namespace) = namespace(source, process, &dev, |name| name != LOOPBACK) else {
            return (Place::Unknown, None);
        };
        let Sockets { datagrams_dropped, .. } = namespace.sockets;
        let threads = if dropped_before.is_some_and(|before| datagrams_dropped > before) {
            cgroups.processes.threads_in(source, reading.at, cgroup)
        } else {
            BTreeMap::new()
        };
        let pod = PodNetwork { occupant: cgroup.class.occupant(), process, namespace, threads };
        (Place::Apart { process, datagrams_dropped }, Some(pod))
    }

    fn is_uplink(&self, name: &str) -> bool {
        self.uplinks.names.iter().any(|uplink| uplink == name)
    }

    /// Only root may read which namespace a process is in. Names alone would not tell either: with
    /// ipvlan a pod has `lo` and `eth0`, and so has its node.
    fn is_the_nodes(&self, dev: &str, reading: &NetworkReading) -> bool {
        let has_counted = |node: Traffic| {
            traffic(dev, |name| self.is_uplink(name)).is_some_and(|own| {
                own.sent_packets >= node.sent_packets
                    && own.received_packets >= node.received_packets
            })
        };
        self.uplinks.are_all_in(dev) && reading.node.is_none_or(|node| has_counted(node.traffic))
    }
}

fn traffic(dev: &str, counts: impl Fn(&str) -> bool) -> Option<Traffic> {
    let counted = files::interfaces(dev).filter(|(name, _)| counts(name));
    counted.map(|(_, columns)| files::traffic(columns)).sum()
}

fn namespace(
    source: &mut impl Source,
    process: u32,
    dev: &str,
    leads_out: impl Fn(&str) -> bool,
) -> Option<Namespace> {
    let traffic_out = traffic(dev, leads_out)?;
    let loopback_packets = traffic(dev, |name| name == LOOPBACK)?.sent_packets as u64;
    let snmp = source.read(&format!("proc/{process}/net/snmp"))?;
    let (mut sockets, over_ipv4) = (files::sockets(&snmp)?, files::ipv4_packets(&snmp));
    // The file is long, so it is read only where much of the traffic is not IPv4.
    if over_ipv4.is_some_and(|packets| 2.0 * (packets as f64) < traffic_out.received_packets)
        && let Some(snmp6) = source.read(&format!("proc/{process}/net/snmp6"))
    {
        files::add_ipv6(&mut sockets, &snmp6);
    }
    Some(Namespace { traffic: traffic_out, loopback_packets, sockets })
}
