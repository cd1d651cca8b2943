//! What real programs lose to real neighbours, under four approaches side by side.
//!
//! Each approach has a cluster of its own. Sound hosts run on one CPU. A host that has a neighbour
//! runs on another, beside a hog that outranks it. All else runs there too, so that it harms no sound host.

mod devices;
mod host;
mod kubelet;
mod plot;
mod programs;
mod recipe;
mod report;
mod schedule;
mod score;
mod site;

use std::{fs, path::Path, thread::sleep, time::Duration};

use nix::{
    sched::{CpuSet, sched_setaffinity},
    time::{ClockId, clock_gettime},
    unistd::Pid,
};
use tempfile::TempDir;

pub(crate) use programs::Program;
use schedule::{Change, Schedule};
use site::{Approach, Site};

#[derive(Clone, Copy)]
enum Cpu {
    Quiet = 0,
    Noisy = 1,
}

impl Cpu {
    /// Thread 0 is the caller. New threads and processes inherit their CPU.
    fn pin(self, thread: u32) {
        let mut only = CpuSet::new();
        only.set(self as usize).unwrap();
        sched_setaffinity(Pid::from_raw(thread.cast_signed()), &only).expect("it takes two CPUs");
    }
}

/// In seconds, and the same in every process.
fn now() -> f64 {
    Duration::from(clock_gettime(ClockId::CLOCK_MONOTONIC).unwrap()).as_secs_f64()
}

fn sleep_until(time: f64) {
    sleep(Duration::from_secs_f64((time - now()).max(0.0)));
}

/// `fault` is how long a lasting fault goes on. The rest of the schedule scales with it.
pub(crate) fn run(seed: u64, fault: Duration, plot: Option<&Path>) {
    Cpu::Noisy.pin(0);
    // In memory, so that no program waits for its own log.
    let shared = TempDir::new_in("/dev/shm").unwrap();
    let sites = Approach::ALL.map(|approach| Site::start(approach, shared.path()));
    let schedule = Schedule::draw(seed, now(), fault.as_secs_f64());
    println!("Seed {seed}. The schedule takes {:.0} minutes.", (schedule.end - now()) / 60.0);

    play(&schedule, &sites, shared.path());

    let records = sites.map(Site::close);
    let scores = score::all(&schedule, &records);
    report::print(&schedule, &scores);
    if let Some(path) = plot {
        fs::write(path, plot::svg(&schedule, &scores)).unwrap();
    }
}

fn play(schedule: &Schedule, sites: &[Site], shared: &Path) {
    let mut hog = None;
    for (time, change) in &schedule.changes {
        sleep_until(*time);
        if !matches!(change, Change::Finish { .. }) {
            eprintln!("{:4.0} s  {change:?}", time - schedule.start);
        }
        match *change {
            Change::Steal { host, is_on } => {
                drop(hog.take());
                let cpu = if is_on { Cpu::Noisy } else { Cpu::Quiet };
                sites.iter().for_each(|site| site.hosts[host].run_on(cpu));
                hog = is_on.then(programs::start_a_hog);
            }
            Change::DiskFactor { host, factor } => {
                sites.iter().for_each(|site| site.hosts[host].slow_the_disk(factor));
            }
            Change::Finish { workload } => sites.iter().for_each(|it| it.finish_a_pod(workload)),
            Change::Load { workload, is_high } => programs::set_load(shared, workload, is_high),
        }
    }
    sleep_until(schedule.end);
}
