//! A synthetic host root, whose counters follow the clock at the rates that a test sets. Harm
//! follows load: a host with no work has nothing to steal, and no request to slow.

use std::{
    fs,
    path::Path,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use tempfile::TempDir;

use super::{api::Api, repeating::Repeating};

const READS_A_SECOND: f64 = 200.0;
const SEGMENTS_A_SECOND: f64 = 5000.0;
/// What the node's own daemons ask of the CPU, as a share of what its pods do.
const IDLE_LOAD: f64 = 0.02;

pub(crate) struct Host(Arc<Shared>, Option<Repeating>);

struct Shared {
    root: TempDir,
    steal: Mutex<f64>,
    stolen_seconds: Mutex<f64>,
    read_ms: Mutex<f64>,
    packet_loss: OnceLock<f64>,
    is_idle: AtomicBool,
    offender_and_victim: OnceLock<[String; 2]>,
}

/// In seconds, since the start.
#[derive(Default)]
struct Totals {
    elapsed: f64,
    busy: f64,
    stolen: f64,
    reading: f64,
    waited_ms: f64,
}

impl Host {
    /// Two CPUs at 40% busy, and a local SSD with 200 reads a second of half a millisecond.
    pub(crate) fn quiet() -> Self {
        let shared = Arc::new(Shared {
            root: TempDir::new().unwrap(),
            steal: Mutex::new(0.0),
            stolen_seconds: Mutex::new(0.0),
            read_ms: Mutex::new(0.5),
            packet_loss: OnceLock::new(),
            is_idle: AtomicBool::new(false),
            offender_and_victim: OnceLock::new(),
        });
        shared.write("sys/block/nvme0n1/device/model", "nvme_card0\n");
        shared.write_counters(&Totals::default());
        let (weak, start) = (Arc::downgrade(&shared), Instant::now());
        thread::spawn(move || {
            let mut totals = Totals::default();
            while let Some(shared) = weak.upgrade() {
                shared.advance(&mut totals, start.elapsed().as_secs_f64());
                shared.write_counters(&totals);
                drop(shared);
                thread::sleep(Duration::from_millis(100));
            }
        });
        Self(shared, None)
    }

    /// Once it has had pods, they are its only work.
    pub(crate) fn as_the_node(api: &Api, node: &str) -> Self {
        let Self(shared, _) = Self::quiet();
        let (api, node, host) = (api.clone(), node.to_owned(), Arc::clone(&shared));
        let mut has_had_pods = false;
        let follow = Repeating::every(Duration::from_secs(1), move || {
            let Some(has_pods) = api.has_running_pods(&node) else { return };
            has_had_pods |= has_pods;
            host.is_idle.store(has_had_pods && !has_pods, Relaxed);
        });
        Self(shared, Some(follow))
    }

    /// From now on it has work whatever its pods do, such as a backup.
    pub(crate) fn keep_working(&mut self) {
        self.1 = None;
        self.0.is_idle.store(false, Relaxed);
    }

    pub(crate) fn root(&self) -> &str {
        self.0.root.path().to_str().unwrap()
    }

    /// Two pods appear, of which the first holds the memory and the second thrashes.
    pub(crate) fn starve_of_memory(&self, offender: &str, victim: &str) {
        self.0
            .offender_and_victim
            .set([offender, victim].map(|uid| uid.replace('-', "_")))
            .unwrap();
    }

    /// It gets a network, on which it has to send this share of its TCP segments again.
    pub(crate) fn send_and_lose(&self, ratio: f64) {
        self.0.write("sys/class/net/eth0/device/uevent", "DRIVER=virtio_net\n");
        self.0.packet_loss.set(ratio).unwrap();
    }

    /// Up to 5 ms, at which the disk is never idle.
    pub(crate) fn set_read_ms(&self, ms: f64) {
        *self.0.read_ms.lock().unwrap() = ms;
    }

    /// Of each CPU, since the start.
    pub(crate) fn stolen_seconds(&self) -> f64 {
        *self.0.stolen_seconds.lock().unwrap()
    }

    /// As a share of CPU time, up to 0.6.
    pub(crate) fn set_steal(&self, ratio: f64) {
        *self.0.steal.lock().unwrap() = ratio;
    }
}

impl Shared {
    fn advance(&self, totals: &mut Totals, elapsed: f64) {
        let step = elapsed - totals.elapsed;
        let (load, reading) =
            if self.is_idle.load(Relaxed) { (IDLE_LOAD, 0.0) } else { (1.0, step) };
        totals.elapsed = elapsed;
        totals.busy += step * load * 0.4;
        totals.stolen += step * load * *self.steal.lock().unwrap();
        *self.stolen_seconds.lock().unwrap() = totals.stolen;
        totals.reading += reading;
        totals.waited_ms += reading * READS_A_SECOND * *self.read_ms.lock().unwrap();
    }

    fn write_counters(&self, totals: &Totals) {
        let &Totals { elapsed: seconds, busy, stolen, reading, waited_ms } = totals;
        let line = |name: &str, cpus: f64| {
            let [busy, idle, steal] = [busy, seconds - busy - stolen, stolen]
                .map(|seconds| (100.0 * cpus * (seconds + 10.0)) as u64);
            format!("{name} {busy} 0 0 {idle} 0 0 0 {steal} 0 0\n")
        };
        self.write(
            "proc/stat",
            &[line("cpu ", 2.0), line("cpu0", 1.0), line("cpu1", 1.0)].concat(),
        );
        let reads = (READS_A_SECOND * reading) as u64;
        let (sectors, ms) = (8 * reads, waited_ms as u64);
        self.write(
            "proc/diskstats",
            &format!("259 0 nvme0n1 {reads} 0 {sectors} {ms} 0 0 0 0 0 {ms} {ms}\n"),
        );
        let pressure = |ratio: f64| {
            let total = (seconds * ratio * 1e6) as u64;
            ["some", "full"]
                .map(|kind| format!("{kind} avg10=0 avg60=0 avg300=0 total={total}\n"))
                .concat()
        };
        self.write("proc/pressure/io", &pressure(0.02));
        if let Some(loss) = self.packet_loss.get() {
            self.write_network(seconds, *loss);
        }
        let pods = self.offender_and_victim.get().into_iter().flatten();
        for (uid, (bytes, stall)) in pods.zip([("6000000000", 0.0), ("500000000", 0.6)]) {
            let pod = format!("sys/fs/cgroup/kubepods.slice/kubepods-pod{uid}.slice");
            self.write(&format!("{pod}/memory.current"), bytes);
            self.write(&format!("{pod}/memory.pressure"), &pressure(stall));
            self.write(&format!("{pod}/cpu.stat"), "usage_usec 1000\n");
        }
    }

    fn write_network(&self, seconds: f64, loss: f64) {
        let [packets, sent, resent] =
            [1.0, 1.0 - loss, loss].map(|share| (share * SEGMENTS_A_SECOND * seconds) as u64);
        let interface = |name: &str, packets: u64| {
            format!("{name}:{}\n", format!(" {} {packets} 0 0 0 0 0 0", 1000 * packets).repeat(2))
        };
        let tcp = format!("Tcp: OutSegs RetransSegs\nTcp: {sent} {resent}\n");
        self.write("proc/1/net/snmp", &(tcp + "Udp: InDatagrams RcvbufErrors\nUdp: 0 0\n"));
        self.write("proc/1/net/dev", &(interface("lo", 0) + &interface("eth0", packets)));
    }

    fn write(&self, path: &str, text: &str) {
        write(self.root.path(), path, text);
    }
}

/// In one step, so that no reader sees half of it.
pub(crate) fn write(root: &Path, path: &str, text: &str) {
    let path = root.join(path);
    let draft = root.join(format!("draft-{:?}", thread::current().id()));
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&draft, text).unwrap();
    fs::rename(draft, path).unwrap();
}
