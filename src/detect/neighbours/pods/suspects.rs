//! The few pods of which more is read than their pressure.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{contention::is_full, rates::PodUsage, victims};
use crate::{detect::assessment::CpuLoad, model::Resource};

/// A rate takes two.
const READINGS: u8 = 2;
/// So many pods that may hide a wait are examined at a time, in turns.
const EXAMINED_ON_FULL_CPUS: usize = 12;
const EXAMINED_OTHERWISE: usize = 2;
/// A pod that runs less than this has no thread that waits for a quarter of its time.
const LEAST_CPUS: f64 = 0.005;

#[derive(Debug, Default)]
pub(super) struct Suspects {
    readings_left: BTreeMap<Arc<str>, u8>,
    /// Of those that wait for their turn: their seconds of pressure since the last one.
    claims: BTreeMap<Arc<str>, f64>,
}

impl Suspects {
    pub(super) fn uids(&self) -> BTreeSet<Arc<str>> {
        self.readings_left.keys().cloned().collect()
    }

    pub(super) fn update(&mut self, pods: &[PodUsage], load: Option<CpuLoad>) {
        let earlier = std::mem::take(self);
        let mut room = if is_full(load) { EXAMINED_ON_FULL_CPUS } else { EXAMINED_OTHERWISE };
        let mut waiting = Vec::new();
        for pod in pods {
            let uid = &pod.uid;
            let left = earlier.readings_left.get(uid).map_or(0, |left| left - 1);
            if victims::is_nearly_held_up(pod) {
                self.readings_left.insert(Arc::clone(uid), READINGS);
            } else if left > 0 {
                self.readings_left.insert(Arc::clone(uid), left);
                room = room.saturating_sub(1);
            } else if let Some(claim) = claim(pod, load) {
                waiting.push((Arc::clone(uid), claim + earlier.claims.get(uid).unwrap_or(&0.0)));
            }
        }
        waiting.sort_by(|a, b| b.1.total_cmp(&a.1));
        self.claims = waiting.split_off(room.min(waiting.len())).into_iter().collect();
        self.readings_left.extend(waiting.into_iter().map(|(uid, _)| (uid, READINGS)));
    }
}

/// `None` if it can hide no wait that matters.
fn claim(pod: &PodUsage, load: Option<CpuLoad>) -> Option<f64> {
    if !pod.has_pressure {
        return (pod.cpus() >= LEAST_CPUS).then_some(pod.time.span);
    }
    // The least that a victim shows, if its one thread has visited every CPU.
    let least = victims::stall_limit(Resource::Cpu) / load.map_or(1.0, |cpu| cpu.cpus);
    (pod.time.some_cpu_stall >= least * pod.time.span).then_some(pod.time.some_cpu_stall)
}
