//! Pods, found by key or by the UID that an agent sees.

use std::{collections::HashMap, mem, sync::Arc};

use indexmap::IndexMap;

use crate::{
    cluster::Update,
    history::Resident,
    model::{RecentLoss, Report},
    rebalance::view::{GameServer, Pod},
};

#[derive(Debug, Default)]
pub(crate) struct Pods {
    /// By `namespace/name`.
    by_key: IndexMap<String, Arc<Pod>>,
    by_node: HashMap<Arc<str>, Vec<Arc<Pod>>>,
    /// By the key of their pods, which have the same names.
    servers: HashMap<String, GameServer>,
    /// By node, for as long as a report can tell of their time there.
    departed: HashMap<Arc<str>, Vec<Resident>>,
    marked_as_hurt: HashMap<String, Arc<Pod>>,
    pub listed: bool,
}

impl Pods {
    /// Returns whether anything changed.
    pub(crate) fn update(&mut self, update: Update<Pod>, now: i64) -> bool {
        match update {
            Update::Set(key, pod) => return self.set(key, pod),
            Update::Remove(key) => {
                if let Some(pod) = self.remove(&key)
                    && let Some(node) = pod.node.clone()
                {
                    self.departed.entry(node).or_default().push(Resident { pod, left: Some(now) });
                }
            }
            // When the missing ones left is not known, so they are given no more harm.
            Update::All(pods) => {
                let Self { servers, departed, .. } = mem::take(self);
                *self = Self { listed: true, servers, departed, ..Self::default() };
                pods.into_iter().for_each(|(key, pod)| _ = self.set(key, pod));
            }
        }
        true
    }

    pub(crate) fn forget_the_departed(&mut self, now: i64) {
        self.departed.retain(|_, pods| {
            pods.retain(|it| it.left > Some(now - RecentLoss::REACH));
            !pods.is_empty()
        });
    }

    pub(crate) fn residents_of(&self, node: &str) -> Vec<Resident> {
        let present =
            self.all_on(node).iter().map(|it| Resident { pod: Arc::clone(it), left: None });
        present.chain(self.departed.get(node).into_iter().flatten().cloned()).collect()
    }

    pub(crate) fn marked_as_hurt(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.marked_as_hurt.values()
    }

    pub(crate) fn update_servers(&mut self, update: Update<GameServer>) {
        let keys = match update {
            Update::Set(key, server) => {
                self.servers.insert(key.clone(), server);
                vec![key]
            }
            Update::Remove(key) => {
                self.servers.remove_entry(&key).map(|(key, _)| key).into_iter().collect()
            }
            Update::All(servers) => {
                let earlier = mem::replace(&mut self.servers, servers.into_iter().collect());
                earlier.into_keys().chain(self.servers.keys().cloned()).collect()
            }
        };
        for key in keys {
            if let Some(pod) = self.by_key.get(&key) {
                self.set(key, Pod::clone(pod));
            }
        }
    }

    pub(crate) fn all(&self) -> Vec<Arc<Pod>> {
        self.by_key.values().cloned().collect()
    }

    pub(crate) fn all_on(&self, node: &str) -> &[Arc<Pod>] {
        self.by_node.get(node).map_or(&[], Vec::as_slice)
    }

    /// An agent can speak only of its own node's pods.
    pub(crate) fn on_node(&self, node: &str, uid: &str) -> Option<&Arc<Pod>> {
        self.by_node.get(node)?.iter().find(|pod| pod.cgroup_uid() == uid)
    }

    /// Turns UIDs into names. One that is not known stays as it is.
    pub(crate) fn name_those_in(&self, report: &mut Report, node: &str) {
        let name = |uid: &str| self.on_node(node, uid).map(|pod| pod.full_name());
        let mut victims: Vec<_> = report.signals.stalled_pods.iter_mut().collect();
        for finding in &mut report.findings {
            finding.pod = name(&finding.subject);
            if let Some(pod) = &finding.pod {
                finding.message = finding.message.replacen(&finding.subject, pod, 1);
            }
            for user in &mut finding.users {
                user.pod = name(&user.uid);
                if let Some(pod) = &user.pod {
                    finding.message = finding.message.replacen(&user.uid, pod, 1);
                }
            }
            victims.extend(&mut finding.victims);
        }
        victims.into_iter().for_each(|victim| victim.pod = name(&victim.uid));
    }

    /// Returns whether anything changed.
    fn set(&mut self, key: String, pod: Pod) -> bool {
        let pod = pod.joined(self.servers.get(&key));
        if self.by_key.get(&key).is_some_and(|held| **held == pod) {
            return false;
        }
        self.remove(&key);
        let pod = Arc::new(pod);
        if let Some(node) = &pod.node {
            self.by_node.entry(Arc::clone(node)).or_default().push(Arc::clone(&pod));
        }
        if pod.is_marked_as_hurt() {
            self.marked_as_hurt.insert(key.clone(), Arc::clone(&pod));
        }
        self.by_key.insert(key, pod);
        true
    }

    fn remove(&mut self, key: &str) -> Option<Arc<Pod>> {
        let pod = self.by_key.swap_remove(key)?;
        self.marked_as_hurt.remove(key);
        if let Some(node) = &pod.node
            && let Some(neighbours) = self.by_node.get_mut(node)
        {
            neighbours.retain(|other| !Arc::ptr_eq(other, &pod));
            if neighbours.is_empty() {
                self.by_node.remove(node);
            }
        }
        Some(pod)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pods_of_one_name_are_told_apart_by_their_namespaces() {
        let set = |namespace: &str, uid: &str| {
            let (namespace, node) = (namespace.into(), Some("a".into()));
            let pod =
                Pod { namespace, name: "web".into(), uid: uid.into(), node, ..Pod::default() };
            Update::Set(pod.full_name(), pod)
        };
        let mut pods = Pods::default();
        let updates = [set("shop", "1"), set("bank", "2"), set("shop", "1"), set("shop", "3")];
        assert_eq!(updates.map(|update| pods.update(update, 0)), [true, true, false, true]);
        pods.update(Update::Remove("bank/web".into()), 0);
        assert_eq!(
            ["1", "2", "3"].map(|uid| pods.on_node("a", uid).is_some()),
            [false, false, true]
        );
        assert_eq!(pods.all().len(), 1);
    }
}
