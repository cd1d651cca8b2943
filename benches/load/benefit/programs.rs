//! What the pods run. Each logs when a piece of work was due, and when it was done.

use std::{
    fs::{self, File},
    io::Write,
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::Duration,
};

use clap::ValueEnum;
use nix::fcntl::OFlag;

use super::{devices::DISK_BYTES, now, sleep_until};
use crate::{support::process::Running, worker::compute};

const KIB: usize = 1024;
const BLOCK: usize = 4 * KIB;
const TICK: f64 = 0.05;
/// So that none outlives a run that was killed.
const LONGEST_LIFE: f64 = 7200.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub(crate) enum Kind {
    Game,
    Service,
    Build,
    Backup,
    Hog,
}

#[derive(clap::Args)]
pub(crate) struct Program {
    kind: Kind,
    #[arg(default_value = "/dev/null")]
    log: PathBuf,
    /// Its load is high while this file exists.
    #[arg(default_value = "/dev/null")]
    high_load: PathBuf,
    #[arg(default_value = "/dev/null")]
    disk: PathBuf,
}

pub(super) fn command(kind: Kind) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.arg("program").arg(kind.to_possible_value().unwrap().get_name());
    command
}

pub(super) fn set_load(shared: &Path, workload: &str, is_high: bool) {
    let flag = shared.join(workload);
    if is_high { fs::write(flag, "") } else { fs::remove_file(flag) }.unwrap();
}

/// In a real-time class, as a hypervisor's other guest is: no weight in the host can win against it.
pub(super) fn start_a_hog() -> Running {
    let hog = command(Kind::Hog);
    Running::start(
        Command::new("chrt").args(["--fifo", "1"]).arg(hog.get_program()).args(hog.get_args()),
    )
}

impl Program {
    pub(crate) fn run(&self) {
        let (log, until) = (File::create(&self.log).unwrap(), now() + LONGEST_LIFE);
        let repeat = |step: &mut dyn FnMut()| {
            while now() < until {
                step();
            }
        };
        match self.kind {
            Kind::Game => {
                let phase = fastrand::f64() * TICK;
                repeat(&mut || self.tick(phase, &log));
            }
            Kind::Service => {
                let mut disk = Disk::open(&self.disk);
                repeat(&mut || serve(&mut disk, &log));
            }
            Kind::Build => {
                let mut disk = Disk::open(&self.disk);
                repeat(&mut || self.build(&mut disk, &log));
            }
            Kind::Backup => thread::scope(|scope| {
                for _ in 0..24 {
                    let mut disk = Disk::open(&self.disk);
                    scope.spawn(move || repeat(&mut || self.back_up(&mut disk)));
                }
            }),
            Kind::Hog => repeat(&mut take_a_slice),
        }
    }

    fn is_busy(&self) -> bool {
        self.high_load.exists()
    }

    fn tick(&self, phase: f64, log: &File) {
        let work = Duration::from_micros(if self.is_busy() { 120 } else { 30 });
        let due = ((now() - phase) / TICK).ceil() * TICK + phase;
        timed(due, log, || compute(work));
    }

    fn build(&self, disk: &mut Disk, log: &File) {
        for _source_file in 0..20 {
            timed(now(), log, || {
                disk.read(16 * KIB);
                compute(Duration::from_micros(50));
                disk.write(32 * KIB);
            });
        }
        let pause = (0.5 + fastrand::f64()) * if self.is_busy() { 0.1 } else { 1.0 };
        sleep_until(now() + pause);
    }

    fn back_up(&self, disk: &mut Disk) {
        if self.is_busy() { disk.write(256 * KIB) } else { sleep_until(now() + 1.0) }
    }
}

/// One client, which thinks for 50 ms between requests.
fn serve(disk: &mut Disk, log: &File) {
    timed(now() + 0.1 * fastrand::f64(), log, || {
        disk.read(BLOCK);
        compute(Duration::from_micros(30));
    });
}

/// Of 10 to 50 ms, for a third of the time. With the wait for the work that has piled up, that is 35% steal.
fn take_a_slice() {
    let slice = || 0.01 + 0.04 * fastrand::f64();
    compute(Duration::from_secs_f64(slice()));
    sleep_until(now() + 2.0 * slice());
}

fn timed(due: f64, mut log: &File, work: impl FnOnce()) {
    sleep_until(due);
    work();
    log.write_all([due, now()].map(f64::to_le_bytes).as_flattened()).unwrap();
}

/// When each piece of work was due, and when it was done.
pub(super) fn read_log(path: &Path) -> Vec<[f64; 2]> {
    let bytes = fs::read(path).unwrap_or_default();
    let times: Vec<_> = bytes.as_chunks().0.iter().map(|it| f64::from_le_bytes(*it)).collect();
    times.as_chunks().0.to_vec()
}

/// Past the page cache, at random places.
struct Disk {
    device: File,
    buffer: Vec<u8>,
}

impl Disk {
    fn open(path: &Path) -> Self {
        let mut options = File::options();
        options.read(true).write(true).custom_flags(OFlag::O_DIRECT.bits());
        Self { device: options.open(path).unwrap(), buffer: vec![0; 256 * KIB + BLOCK] }
    }

    fn read(&mut self, bytes: usize) {
        self.device.read_exact_at(aligned(&mut self.buffer, bytes), anywhere()).unwrap();
    }

    fn write(&mut self, bytes: usize) {
        self.device.write_all_at(aligned(&mut self.buffer, bytes), anywhere()).unwrap();
    }
}

fn aligned(buffer: &mut [u8], bytes: usize) -> &mut [u8] {
    let start = buffer.as_ptr().align_offset(BLOCK);
    &mut buffer[start..start + bytes]
}

fn anywhere() -> u64 {
    fastrand::u64(..DISK_BYTES >> 20) << 20
}
