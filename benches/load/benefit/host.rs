//! A host of one CPU, which is a cgroup. Its steal is the time in which all of it waited for the CPU.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

use fuser::BackgroundSession;
use tempfile::TempDir;

use super::{
    Cpu,
    devices::{DISK_BYTES, Devices},
    now,
};
use crate::{
    cgroups::{Cgroups, Kind},
    support::{
        host::write,
        process::{Finish, Running},
    },
};

/// Its fields are dropped in the order in which they depend on each other.
pub(super) struct Host {
    pods: Mutex<Pods>,
    disk: LoopDevice,
    disk_factor: Arc<AtomicU32>,
    _devices: BackgroundSession,
    cgroups: Cgroups,
    root: TempDir,
}

struct Pods {
    by_uid: BTreeMap<String, Running>,
    cpu: Cpu,
}

impl Host {
    pub(super) fn boot() -> Self {
        let root = TempDir::new().unwrap();
        let cgroups = Cgroups::shown_in(root.path(), Kind::Pods, 0);
        let at = |path: &str| root.path().join(path);
        for directory in ["devices", "proc/pressure"] {
            fs::create_dir_all(at(directory)).unwrap();
        }
        for name in ["stat", "diskstats"] {
            symlink(at("devices").join(name), at("proc").join(name)).unwrap();
        }
        for name in ["cpu", "io", "memory"] {
            let pressure = cgroups.unified().join(format!("{name}.pressure"));
            symlink(pressure, at("proc/pressure").join(name)).unwrap();
        }

        let (disk_factor, disk_name) = (Arc::new(AtomicU32::new(1)), Arc::new(OnceLock::new()));
        let (cgroup, name, booted) = (cgroups.unified().to_owned(), Arc::clone(&disk_name), now());
        let counters = move |file: &str| match file {
            "stat" => stat(&cgroup, now() - booted),
            _ => diskstats(name.wait()),
        };
        // The disk's threads must not wait for the hog.
        Cpu::Quiet.pin(0);
        let devices = Devices::new(&disk_factor, Box::new(counters));
        let devices = fuser::spawn_mount(devices, at("devices"), &fuser::Config::default());
        Cpu::Noisy.pin(0);
        let devices = devices.expect("mounting takes root and /dev/fuse");

        let disk = LoopDevice::on(&at("devices/disk"));
        disk_name.set(disk.name()).unwrap();
        let number = fs::read_to_string(format!("/sys/block/{}/dev", disk.name())).unwrap();
        let number = number.trim();
        cgroups.count_io_on(number);
        write(root.path(), "sys/block/vda/size", &(DISK_BYTES / 512).to_string());
        write(
            root.path(),
            "proc/1/mountinfo",
            &format!("1 0 {number} / / rw - ext4 /dev/vda rw\n"),
        );
        let pods = Mutex::new(Pods { by_uid: BTreeMap::new(), cpu: Cpu::Quiet });
        Self { pods, disk, disk_factor, _devices: devices, cgroups, root }
    }

    pub(super) fn root(&self) -> &Path {
        self.root.path()
    }

    /// The program gets the disk as its last argument.
    pub(super) fn start_pod(&self, uid: &str, program: &mut Command) {
        let mut pods = self.pods.lock().unwrap();
        let process = Running::start(program.arg(&self.disk.path));
        self.cgroups.admit(uid, process.id());
        pin_threads(&process, pods.cpu);
        pods.by_uid.insert(uid.to_owned(), process);
    }

    pub(super) fn stop_pod(&self, uid: &str) {
        let process = self.pods.lock().unwrap().by_uid.remove(uid);
        drop(process);
        self.cgroups.evict(uid);
    }

    pub(super) fn run_on(&self, cpu: Cpu) {
        let mut pods = self.pods.lock().unwrap();
        pods.cpu = cpu;
        pods.by_uid.values().for_each(|process| pin_threads(process, cpu));
    }

    pub(super) fn has_a_neighbour(&self) -> bool {
        self.disk_factor.load(Relaxed) > 1 || matches!(self.pods.lock().unwrap().cpu, Cpu::Noisy)
    }

    pub(super) fn slow_the_disk(&self, factor: u32) {
        self.disk_factor.store(factor, Relaxed);
    }
}

fn pin_threads(process: &Running, cpu: Cpu) {
    cpu.pin(process.id());
    for thread in fs::read_dir(format!("/proc/{}/task", process.id())).unwrap() {
        cpu.pin(thread.unwrap().file_name().to_str().unwrap().parse().unwrap());
    }
}

fn stat(cgroup: &Path, uptime: f64) -> String {
    let ticks = |file: &str, line: &str| {
        let text = fs::read_to_string(cgroup.join(file)).unwrap();
        let line = text.lines().find(|it| it.starts_with(line)).unwrap();
        line.rsplit([' ', '=']).next().unwrap().parse::<f64>().unwrap() / 1e4
    };
    let (busy, steal) = (ticks("cpu.stat", "usage_usec"), ticks("cpu.pressure", "full"));
    let idle = 100.0 * uptime - busy - steal;
    // One tick of steal says that this hypervisor reports it.
    let times = format!("{busy:.0} 0 0 {idle:.0} 0 0 0 {:.0} 0 0", steal + 1.0);
    format!("cpu  {times}\ncpu0 {times}\n")
}

/// Under another name, since both the agent and the exporter pass over loop devices.
fn diskstats(name: &String) -> String {
    let read = |file| fs::read_to_string(format!("/sys/block/{name}/{file}")).unwrap();
    format!("{} vda {}", read("dev").trim().replace(':', " "), read("stat"))
}

/// It goes when its last user does, however the run ends.
struct LoopDevice {
    path: PathBuf,
    _held_open: File,
}

impl LoopDevice {
    fn on(file: &Path) -> Self {
        let attach = ["--find", "--show", "--direct-io=on"];
        let path = PathBuf::from(Command::new("losetup").args(attach).arg(file).succeeds().trim());
        let held_open = File::open(&path).unwrap();
        Command::new("losetup").arg("--detach").arg(&path).succeeds();
        Self { path, _held_open: held_open }
    }

    fn name(&self) -> String {
        self.path.file_name().unwrap().to_str().unwrap().to_owned()
    }
}
