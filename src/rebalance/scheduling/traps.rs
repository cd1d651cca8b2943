//! Nodes to which the scheduler would bind a replacement that could never start there.

use super::{filters::Misfit, simulation::Scheduling};
use crate::{
    model::{Code, Refusal},
    rebalance::view::{Node, Pod},
};

impl<'a> Scheduling<'a> {
    pub(crate) fn wait_for_a_trap(&self, pod: &'a Pod, from: &Node) -> Option<Refusal> {
        let why =
            self.node_of_another_system(pod, from).or_else(|| self.node_without_its_driver(pod))?;
        Some(Refusal::new(Code::CouldNotStart, format!("Its replacement might get {why}")))
    }

    fn node_of_another_system(&self, pod: &'a Pod, from: &Node) -> Option<String> {
        let own = from.operating_system();
        let hosts = self.of_other_systems.iter().map(|at| &self.snapshot.hosts[*at]);
        let mut hosts = hosts.filter(|host| host.node.operating_system() != own).peekable();
        hosts.peek()?;
        let node = self.feasible_among(pod, hosts).next()?.node;
        Some(format!(
            "{}, which runs {}. Give it the node selector kubernetes.io/os: {own}, or taint such nodes.",
            node.name,
            node.operating_system()
        ))
    }

    fn node_without_its_driver(&self, pod: &'a Pod) -> Option<String> {
        pod.rules.claims.first()?;
        let filters = self.filters(pod).ok()?;
        filters.volumes.needed_drivers().find_map(|driver| {
            let lacking = self.without_driver.get(driver, || {
                let hosts = self.snapshot.hosts.iter();
                let hosts = hosts.filter(|it| !self.snapshot.catalogue.has_driver(&it.node.name, driver));
                hosts.map(|host| host.at).collect()
            });
            let host = lacking.iter().map(|at| &self.snapshot.hosts[*at]).find(|host| {
                host.node.takes_pods() && filters.misfit(&self.snapshot, host) == Some(Misfit::Driver)
            })?;
            Some(format!(
                "{}, which lacks the CSI driver {driver}. Install it there, or give the pod a node selector.",
                host.node.name
            ))
        })
    }
}
