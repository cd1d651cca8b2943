//! What a process costs, by the kernel's count.

use std::{
    fs,
    process::{Command, ExitStatus},
    thread,
    time::{Duration, Instant},
};

use nix::{time::clock_getcpuclockid, unistd::Pid};

use crate::support::{process::Running, repeating::Repeating};

pub(crate) struct Meter {
    process: u32,
    since: (Instant, Duration),
}

impl Meter {
    pub(crate) fn start(process: u32) -> Self {
        Self { process, since: (Instant::now(), cpu_time(process)) }
    }

    pub(crate) fn millicores(&self) -> f64 {
        let (then, used) = self.since;
        1e3 * cpu_time(self.process).saturating_sub(used).div_duration_f64(then.elapsed())
    }

    pub(crate) fn resident(&self) -> f64 {
        mebibytes(self.process, "VmRSS").unwrap()
    }

    pub(crate) fn descriptors(&self) -> usize {
        fs::read_dir(format!("/proc/{}/fd", self.process)).unwrap().count()
    }

    pub(crate) fn summary(&self) -> String {
        let [own, peak] = ["RssAnon", "VmHWM"].map(|it| mebibytes(self.process, it).unwrap());
        let (cpu, resident) = (self.millicores(), self.resident());
        format!("{cpu:.2} millicores, {resident:.1} MiB ({own:.1} anonymous, peak {peak:.1})")
    }
}

/// With that of threads which have ended.
fn cpu_time(process: u32) -> Duration {
    clock_getcpuclockid(Pid::from_raw(process.cast_signed())).unwrap().now().unwrap().into()
}

fn mebibytes(process: u32, field: &str) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let line = status.lines().find(|line| line.starts_with(field))?;
    Some(line.split_whitespace().nth(1)?.parse::<f64>().ok()? / 1024.0)
}

/// Runs it to its end. Returns what it printed, and its cost in words.
pub(crate) fn attempt(command: &mut Command) -> (ExitStatus, String, String) {
    let (start, mut process, mut peak) = (Instant::now(), Running::start(command), 0.0);
    let status = loop {
        peak = mebibytes(process.id(), "VmHWM").unwrap_or(peak);
        match process.status() {
            Some(status) => break status,
            None => thread::sleep(Duration::from_millis(5)),
        }
    };
    let cost = format!("{:.2} s, peak {peak:.1} MiB", start.elapsed().as_secs_f64());
    (status, process.output(), cost)
}

pub(crate) fn finish(command: &mut Command) -> (String, String) {
    let (status, printed, cost) = attempt(command);
    assert!(status.success(), "{command:?}: {printed}");
    (printed, cost)
}

/// As Prometheus does it: every 15 s, on one connection, accepting gzip.
pub(crate) fn scraping(address: &str) -> Repeating {
    let config = ureq::Agent::config_builder().proxy(None).max_idle_age(Duration::from_mins(5));
    let (client, url) = (ureq::Agent::from(config.build()), format!("http://{address}/metrics"));
    Repeating::every(Duration::from_secs(15), move || {
        client.get(&url).call().unwrap().body_mut().read_to_vec().unwrap();
    })
}

/// Prints how long `work` takes, over 21 runs or as many as begin within five seconds.
pub(crate) fn time(what: &str, work: impl Fn()) {
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < 21 && start.elapsed() < Duration::from_secs(5) {
        // The aggregator refuses consumers that call too often.
        thread::sleep(Duration::from_millis(150));
        let begun = Instant::now();
        work();
        times.push(begun.elapsed());
    }
    times.sort();
    let (runs, median, worst) = (times.len(), times[times.len() / 2], times[times.len() - 1]);
    println!("  {what:40.40} median {median:.0?}, worst {worst:.0?} of {runs}");
}
