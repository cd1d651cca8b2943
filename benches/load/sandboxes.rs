//! Sandboxes in real cgroups, each with a process that sleeps. The oldest is replaced at a steady rate.

use std::{collections::VecDeque, path::Path, time::Duration};

use crate::{
    cgroups::{Cgroups, Kind},
    support::repeating::Repeating,
};

pub(crate) fn run(root: &Path, count: usize, replaced_a_second: u32) -> Repeating {
    let cgroups = Cgroups::shown_in(root, Kind::Sandboxes, count);
    let processes: VecDeque<_> = (0..count).map(|number| cgroups.sleep(number)).collect();
    // In this order, since a cgroup can be removed only once it is empty.
    let (mut host, mut oldest) = ((processes, cgroups), 0);
    Repeating::every(Duration::from_secs(1) / replaced_a_second, move || {
        let (processes, cgroups) = &mut host;
        drop(processes.pop_front());
        cgroups.remove(oldest);
        cgroups.add(oldest + count);
        processes.push_back(cgroups.sleep(oldest + count));
        oldest += 1;
    })
}
