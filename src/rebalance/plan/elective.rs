//! Moves that no breach calls for: spreading, and bringing home.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    Plan,
    dedicated::{self, Enclave},
    fit::Fit,
    spread::{self, Pile},
};
use crate::rebalance::{ClusterView, view::Pod};

pub(super) struct Electives<'a> {
    strays: Vec<(&'a Arc<Pod>, &'a Enclave<'a>)>,
    piles: Vec<(&'a str, Pile<'a>)>,
    max_skew: usize,
}

impl<'a> Electives<'a> {
    pub(super) fn find(
        cluster: &'a ClusterView,
        enclaves: &'a [Enclave<'a>],
        max_skew: usize,
    ) -> Self {
        let strays = enclaves.iter().flat_map(|enclave| {
            dedicated::strays(enclave, cluster).into_iter().map(move |pod| (pod, enclave))
        });
        Self {
            strays: strays.collect(),
            piles: spread::piles(cluster, max_skew).into_iter().collect(),
            max_skew,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.strays.is_empty() && self.piles.is_empty()
    }

    /// A workload is moved for one purpose at a time.
    pub(super) fn arrange(self, cluster: &ClusterView, fit: &mut Fit<'a>, plan: &mut Plan) {
        let moving = |plan: &Plan| -> BTreeSet<String> {
            plan.moves.iter().filter_map(|it| Some(it.pod.workload()?.uid.clone())).collect()
        };
        let (busy, mut seen) = (moving(plan), BTreeSet::new());
        for (pod, enclave) in self.strays {
            if pod.workload().is_none_or(|it| !busy.contains(&it.uid))
                && seen.insert(pod.full_name())
            {
                dedicated::bring_home(pod, enclave, cluster, fit, plan);
            }
        }
        let busy = moving(plan);
        for (_, pile) in self.piles.into_iter().filter(|(workload, _)| !busy.contains(*workload)) {
            pile.even_out(cluster, self.max_skew, fit, plan);
        }
    }
}
