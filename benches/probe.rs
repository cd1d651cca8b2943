//! The wake-up probe's cost on this machine, whether or not the machine needs the probe.

use std::{fs, thread::sleep, time::Duration};

use anyhow::{Context, Result};

const RUN: Duration = Duration::from_secs(30);

fn main() -> Result<()> {
    let before = cpu_nanos()?;
    let wakeups = partywall::unstable::probing();
    sleep(RUN);
    let millicores = (cpu_nanos()? - before) / 1e6 / RUN.as_secs_f64();
    let rate = wakeups().context("the kernel has no scheduler statistics")? / RUN.as_secs_f64();
    println!("probe: {rate:.1} wake-ups a second, {millicores:.2} millicores");
    Ok(())
}

fn cpu_nanos() -> Result<f64> {
    let threads = fs::read_dir("/proc/self/task")?.map(|thread| {
        let schedstat = fs::read_to_string(thread?.path().join("schedstat"))?;
        Ok(schedstat.split(' ').next().unwrap_or_default().parse::<f64>()?)
    });
    threads.sum()
}
