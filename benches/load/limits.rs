//! Input beyond each limit, with the command's memory and CPU time capped.

use std::{fs, io::Write, process::Command};

use flate2::{Compression, write::GzEncoder};
use serde_json::json;
use tempfile::TempDir;

use crate::{fleet, meter, support::process::binary};

const CAPS: [&str; 2] = ["--as=2000000000", "--cpu=20"];
const MIB: usize = 1 << 20;

pub(crate) fn run() {
    let folder = TempDir::new().unwrap();
    let mut are_all_met = true;
    let mut attempt = |what: &str, name: &str, content: &[u8]| {
        let file = folder.path().join(name);
        fs::write(&file, content).unwrap();
        let args: &[_] = match name {
            "config" => &["idle", "1ms", "--config"],
            "snapshot" => &["plan", "--snapshot"],
            _ => &["replay"],
        };
        let mut command = Command::new("prlimit");
        command.args(CAPS).arg(binary()).args(args).arg(&file);
        let (status, said, cost) = meter::attempt(&mut command);
        let said = said.lines().last().unwrap_or_default().replace(file.to_str().unwrap(), "FILE");
        println!("{what}: {status}, {cost}\n    {said:.150}");
        are_all_met &= matches!(status.code(), Some(0 | 1));
    };

    let deep = "[".repeat(500_000);
    for kind in ["config", "snapshot"] {
        attempt(&format!("{kind} of 600 MiB"), kind, &vec![b'#'; 600 * MIB]);
        attempt(&format!("{kind}, nested YAML"), kind, format!("pools: {deep}").as_bytes());
        attempt(&format!("{kind}, nested JSON"), kind, format!("{{\"pools\": {deep}").as_bytes());
        attempt(&format!("{kind}, aliases"), kind, aliases().as_bytes());
    }
    let padded = format!("# {}\n{}", "x".repeat(50 * MIB), aliases());
    attempt("snapshot, aliases after 50 MiB", "snapshot", padded.as_bytes());
    let long = format!("a: &a {}\nb: [{}]", "x".repeat(MIB), "*a,".repeat(100_000));
    attempt("snapshot, aliases of a long text", "snapshot", long.as_bytes());

    attempt("a line of 4 GiB", "a.gz", &gzip(&"x".repeat(MIB)).repeat(4096));
    attempt("4 GiB of blank lines", "a.gz", &gzip(&"\n".repeat(MIB)).repeat(4096));
    attempt("a nested line", "a", format!("{{\"t\": 0, \"more\": {deep}}}\n{{}}").as_bytes());
    let text = "x".repeat(MIB);
    let line =
        |t: usize| gzip(&format!("{}\n", json!({ "t": t, "files": { t.to_string(): text } })));
    attempt("200 MiB of files", "a.gz", &(0..200).flat_map(line).collect::<Vec<_>>());
    attempt("100,000 each of CPUs, disks and pods", "a", crowded(100_000).as_bytes());
    assert!(are_all_met, "a command ran into a cap, or crashed");
}

/// They stand for a trillion values.
fn aliases() -> String {
    let level = |at: usize| format!("a{at}: &a{at} [{}]\n", format!("*a{},", at - 1).repeat(10));
    format!("a0: &a0 x\n{}", (1..=12).map(level).collect::<String>())
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

/// A recording of three samples.
fn crowded(count: usize) -> String {
    let sample = |t: usize| {
        let lines = |line: &dyn Fn(usize) -> String| (0..count).map(line).collect::<String>();
        let cpus = lines(&|at| format!("cpu{at} {t} 0 0 {t}\n"));
        let disks = lines(&|at| format!("259 {at} nvme{at}n1 {t} 0 {t} {t} 0 0 0 0 0 {t} {t}\n"));
        let mut files =
            json!({ "proc/stat": format!("cpu  {t} 0 0 {t}\n{cpus}"), "proc/diskstats": disks });
        for uid in (0..count).map(fleet::uid) {
            files[format!("sys/fs/cgroup/kubepods/pod{uid}/cpu.stat")] =
                format!("usage_usec {t}").into();
        }
        format!("{}\n", json!({ "t": t, "files": files }))
    };
    (1..=3).map(sample).collect()
}
