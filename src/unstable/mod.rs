//! Hooks for the benchmarks and the fuzzer. They can change or go in any release.

pub mod fuzzing;

use std::{path::Path, time::Duration};

use anyhow::Result;

use crate::{
    cluster::snapshot,
    config::{Config, Policy},
    detect::Monitor,
    host::{LiveHost, Sampler, Sleeper},
    model::Moment,
    rebalance,
};

/// Each call takes one sample, from read to verdict, as if a second had passed.
///
/// # Errors
/// If `host_root` is not a directory.
pub fn sampling(host_root: &Path) -> Result<impl FnMut() + use<>> {
    let config = Config::default();
    let mut host = LiveHost::new(host_root)?;
    let (mut sampler, mut monitor) = (Sampler::new(&config), Monitor::new(&config, 0));
    let mut now = Moment::START;
    Ok(move || {
        now = now + Duration::from_secs(1);
        sampler.sample_for(&mut monitor, &mut host, now);
    })
}

/// Starts the wake-up probe. Each call returns its wake-ups since the last.
pub fn probing() -> impl Fn() -> Option<f64> {
    let sleeper = Sleeper::start();
    move || Some(sleeper.take()?.wakeups)
}

/// Each call plans for the snapshot, and returns the numbers of steps and of refusals.
///
/// # Errors
/// If `snapshot` is not one.
pub fn planning(snapshot: &str) -> Result<impl Fn() -> [usize; 2] + use<>> {
    let view = snapshot::read(snapshot.as_bytes(), None)?;
    let policy = Policy::resolve(&Config::default());
    Ok(move || {
        let plan = rebalance::plan(&view, &policy);
        [plan.steps.len(), plan.refused.len()]
    })
}
