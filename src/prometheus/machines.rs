//! Which machines reported in a window, and what they are called.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{
    Grid, Prometheus,
    client::Series,
    search::{CPU, DISK_METRICS, Labels, NETWORK_METRICS, Search, Span},
};

const NODE_LABELS: [&str; 4] = ["node", "kubernetes_node", "node_name", "kubernetes_io_hostname"];
const SERIES_OF_A_CPU: usize = 8;

/// Addresses repeat between clusters. All other labels may change while a machine runs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    pub cluster: String,
    pub instance: String,
}

impl Key {
    pub(super) fn of(series: &Series) -> Self {
        Self {
            cluster: series.label("cluster").to_owned(),
            instance: series.label("instance").to_owned(),
        }
    }

    /// With no port.
    fn address(&self) -> &str {
        let host = self.instance.rsplit_once(':').map_or(&*self.instance, |(host, _)| host);
        host.trim_matches(['[', ']'])
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Identity {
    pub name: String,
    pub instance: String,
    /// Empty if the series have no such label.
    pub cluster: String,
    /// The target's, and the Node's where `kube-state-metrics` has them.
    labels: Labels,
}

impl Identity {
    /// By its name in Kubernetes or in Prometheus.
    pub(crate) fn label(&self, key: &str) -> Option<&str> {
        let key = key.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let value = self.labels.get(&key).or_else(|| self.labels.get(&format!("label_{key}")));
        value.map(String::as_str)
    }
}

#[derive(Debug)]
pub(super) struct Machine {
    pub key: Key,
    /// About how many it has.
    pub series: usize,
    /// With when each was seen: an address can pass from one node to the next.
    identities: Vec<(Span, Identity)>,
}

impl Machine {
    pub(super) fn identity(&self, during: &Span) -> Identity {
        let closest = self.identities.iter().max_by_key(|(seen, _)| overlap(seen, during));
        closest.map(|(_, identity)| identity.clone()).unwrap_or_default()
    }
}

/// Sorted so that a node's earlier address comes before its later one.
pub(super) fn find(from: &Prometheus, search: &Search, window: Grid) -> Result<Vec<Machine>> {
    let (grid, selector) = (window.coarse(), &search.selector);
    let seen = |series: String| format!("max_over_time({series}[{}s])", grid.step);
    let ask = |query: String| from.range(&query, grid);
    let cpus = seen(format!(r#"{CPU}{{mode="idle",{selector}}}"#));
    let targets = ask(format!("count without (cpu, mode) ({cpus})"))?;
    if targets.is_empty() {
        return Ok(Vec::new());
    }
    let disks = seen(format!("{}{{{selector}}}", DISK_METRICS[0]));
    let disks = by_key(ask(format!("count by (cluster, instance) ({disks})"))?);
    let models = by_key(ask(seen(format!("node_dmi_info{{{selector}}}")))?);
    let host_names = unambiguous(ask(seen(format!("node_uname_info{{{selector}}}")))?, grid);
    let infos = seen("kube_node_info".to_owned());
    let infos = ask(format!("max by (cluster, node, internal_ip) ({infos})"))?;
    let mut by_address: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for info in &infos {
        by_address
            .entry((info.label("cluster"), info.label("internal_ip")))
            .or_default()
            .push(info);
    }
    let nodes = ask(seen("kube_node_labels".to_owned()))?;
    let nodes: BTreeMap<_, _> =
        nodes.iter().map(|it| ((it.label("cluster"), it.label("node")), &it.labels)).collect();

    let machine = |(key, targets): (Key, Vec<Series>)| {
        let identity = |target: &Series, host_name: Option<&str>| {
            let keys = search.node_label.as_deref().into_iter().chain(NODE_LABELS);
            let named = keys.map(|key| target.label(key)).find(|name| !name.is_empty());
            let name = named.or(host_name).unwrap_or(&key.instance);
            let model =
                models.get(&key).and_then(|all| all.last()).map(|it| it.label("product_name"));
            let mut labels =
                Labels::from_iter(model.map(|it| ("product_name".to_owned(), it.to_owned())));
            labels.extend(
                nodes.get(&(&*key.cluster, name)).map(|&it| it.clone()).unwrap_or_default(),
            );
            labels.extend(target.labels.clone());
            Identity {
                name: name.to_owned(),
                instance: key.instance.clone(),
                cluster: key.cluster.clone(),
                labels,
            }
        };
        // A Node's name can differ from its host's, as on EKS.
        let names: Vec<_> = match by_address.get(&(&*key.cluster, key.address())) {
            Some(infos) => infos.iter().map(|it| (span(it, grid), it.label("node"))).collect(),
            None => (host_names.get(&key).into_iter().flatten())
                .map(|host| (span(host, grid), host.label("nodename")))
                .collect(),
        };
        let mut identities = Vec::new();
        for target in &targets {
            let own = span(target, grid);
            identities.push((own.clone(), identity(target, None)));
            // Of equals the last is taken, and a host name is better than an address.
            identities.extend(names.iter().map(|(seen, name)| {
                let both = *own.start().max(seen.start())..=*own.end().min(seen.end());
                (both, identity(target, Some(name)))
            }));
        }
        if identities.iter().any(|(_, it)| it.name != key.instance) {
            identities.retain(|(_, it)| it.name != key.instance);
        }
        let disks = disks.get(&key).map_or(0, |it| most(it));
        Machine {
            series: most(&targets) * SERIES_OF_A_CPU
                + disks * DISK_METRICS.len()
                + NETWORK_METRICS.len(),
            identities,
            key,
        }
    };
    let mut machines: Vec<_> = by_key(targets).into_iter().map(machine).collect();
    machines
        .sort_by_key(|it| it.identities.iter().map(|(seen, _)| (*seen.start(), *seen.end())).min());
    Ok(machines)
}

pub(super) fn by_key(series: Vec<Series>) -> BTreeMap<Key, Vec<Series>> {
    let mut grouped: BTreeMap<Key, Vec<Series>> = BTreeMap::new();
    series.into_iter().for_each(|it| grouped.entry(Key::of(&it)).or_default().push(it));
    grouped
}

/// A host name that two machines have at once, such as `localhost`, names neither.
fn unambiguous(mut hosts: Vec<Series>, grid: Grid) -> BTreeMap<Key, Vec<Series>> {
    let name =
        |host: &Series| (host.label("cluster").to_owned(), host.label("nodename").to_owned());
    let mut bearers: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for host in &hosts {
        bearers.entry(name(host)).or_default().push((Key::of(host), span(host, grid)));
    }
    hosts.retain(|host| {
        let (key, own) = (Key::of(host), span(host, grid));
        let is_rival =
            |(other, seen): &(Key, Span)| *other != key && overlap(seen, &own) > grid.step;
        !host.label("nodename").is_empty() && !bearers[&name(host)].iter().any(is_rival)
    });
    by_key(hosts)
}

fn span(series: &Series, grid: Grid) -> Span {
    let [first, last] =
        [series.points.first(), series.points.last()].map(|it| it.map_or(0, |it| it.0 as i64));
    first - grid.step..=last
}

/// Negative for spans that are apart.
fn overlap(a: &Span, b: &Span) -> i64 {
    a.end().min(b.end()) - a.start().max(b.start())
}

fn most(counts: &[Series]) -> usize {
    counts.iter().map(|it| it.points.iter().map(|point| point.1 as usize).max().unwrap_or(0)).sum()
}
