//! The pods of a workload are nearly alike, so they share what is the same.

use std::{collections::HashSet, hash::Hash, sync::Arc};

use super::{CpuRequest, Labels, ObjectRef, Owner, Pod, Resources, Rules, Workload};

/// The parts of the pods that have passed through it.
#[derive(Default)]
pub(crate) struct Parts {
    names: HashSet<Arc<str>>,
    labels: HashSet<Arc<Labels>>,
    requests: HashSet<Arc<Resources>>,
    cpu_requests: HashSet<Arc<CpuRequest>>,
    rules: HashSet<Arc<Rules>>,
    controllers: HashSet<Arc<ObjectRef>>,
    workloads: HashSet<Arc<Workload>>,
}

impl Parts {
    /// Returns an equal pod.
    pub(crate) fn share(&mut self, mut pod: Pod) -> Pod {
        share(&mut self.names, &mut pod.namespace);
        pod.node.iter_mut().for_each(|node| share(&mut self.names, node));
        share(&mut self.labels, &mut pod.labels.0);
        share(&mut self.requests, &mut pod.requests.0);
        share(&mut self.cpu_requests, &mut pod.cpu_request.0);
        share(&mut self.rules, &mut pod.rules.0);
        pod.controller.iter_mut().for_each(|it| share(&mut self.controllers, &mut it.0));
        if let Owner::Replicated(workload) = &mut pod.owner {
            share(&mut self.workloads, &mut workload.0);
        }
        pod
    }
}

fn share<T: Eq + Hash + ?Sized>(known: &mut HashSet<Arc<T>>, part: &mut Arc<T>) {
    if let Some(same) = known.get(part) {
        *part = Arc::clone(same);
        return;
    }
    if known.len() == known.capacity() {
        known.retain(|part| Arc::strong_count(part) > 1);
        // Or the next insertion would sweep again.
        known.reserve(known.len() / 4);
    }
    known.insert(Arc::clone(part));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labelled(value: usize) -> Pod {
        Pod { labels: Labels::from_iter([("app", &*value.to_string())]).into(), ..Pod::default() }
    }

    #[test]
    fn like_pods_share_until_one_changes_and_what_no_pod_has_is_forgotten() {
        let mut parts = Parts::default();
        let kept = parts.share(labelled(0));
        (1..1000).for_each(|value| drop(parts.share(labelled(value))));
        assert!(parts.labels.len() < 10);

        let mut other = parts.share(labelled(0));
        assert!(Arc::ptr_eq(&kept.labels.0, &other.labels.0));
        *other.labels = Labels::default();
        assert_eq!(kept, labelled(0));
    }
}
