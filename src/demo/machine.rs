//! A made-up machine's kernel counters, and the real monitor that reads them.

use std::{sync::Arc, time::Duration};

use crate::{
    config::Config,
    detect::{
        ByResource, Counters, CpuCounters, Disk, DiskCounters, DiskHealth, IoCounters, LoopTimes,
        Monitor, Namespace, NetworkReading, PodCounters, PodsReading, StallCounters, Status, Ticks,
        Traffic,
    },
    model::{DiskRole, Moment},
};

const CPUS: u32 = 4;
const NO_STALLS: ByResource<Option<StallCounters>> =
    [Some(StallCounters { some_micros: 0, full_micros: Some(0) }); 3];
/// So that it has a verdict when the demo begins.
const HEAD_START_SECONDS: usize = 15;
/// Before that it is idle, which is when its loops are timed.
const IDLE_SECONDS: usize = 25;

pub(super) struct Machine {
    /// The share of CPU time that a neighbour takes.
    pub steal: f64,
    is_idle: bool,
    monitor: Monitor,
    clock: Moment,
    /// Of each CPU.
    ticks: Ticks,
    disk: Arc<Disk>,
    io: IoCounters,
    noise: fastrand::Rng,
}

impl Machine {
    pub(super) fn boot(config: &Config, seed: u64) -> Self {
        let disk = Disk {
            name: "sda".into(),
            account: "sda".into(),
            role: DiskRole::System,
            model: None,
            raid_set: None,
            serial: None,
            sectors: None,
            is_unmounted: false,
            may_be_the_nodes: false,
        };
        let mut machine = Self {
            steal: 0.0,
            is_idle: true,
            monitor: Monitor::new(config, seed),
            clock: Moment::START,
            ticks: Ticks { busy: 0, idle: 0, steal: Some(100) },
            disk: Arc::new(disk),
            io: IoCounters::default(),
            noise: fastrand::Rng::with_seed(seed),
        };
        for second in 0..IDLE_SECONDS + HEAD_START_SECONDS {
            machine.is_idle = second < IDLE_SECONDS;
            machine.run_for_a_second();
        }
        machine
    }

    pub(super) fn run_for_a_second(&mut self) -> &Status {
        self.clock = self.clock + Duration::from_secs(1);
        let busy = if self.is_idle { 5 } else { self.noise.u64(45..55) };
        let stolen = (100.0 * self.steal * (0.9 + 0.2 * self.noise.f64())) as u64;
        self.ticks.busy += busy;
        self.ticks.idle += 100_u64.saturating_sub(busy + stolen);
        self.ticks.steal = self.ticks.steal.map(|so_far| so_far + stolen);

        let reads = self.noise.u64(90..110);
        self.io.reads += reads;
        self.io.read_sectors += 8 * reads;
        self.io.read_ms += reads / 2;
        self.io.busy_ms += reads / 2;
        self.io.queue_ms += reads / 2;

        self.monitor.sample(self.counters());
        self.monitor.status()
    }

    fn counters(&self) -> Counters {
        let (Ticks { busy, idle, steal }, cpus) = (self.ticks, u64::from(CPUS));
        let all = Ticks { busy: cpus * busy, idle: cpus * idle, steal: steal.map(|it| cpus * it) };
        let disk = Arc::clone(&self.disk);
        // It stands for all of them.
        let pod = PodCounters {
            uid: "demo".into(),
            cpu_micros: 10_000 * all.busy,
            stalls: NO_STALLS,
            ..PodCounters::default()
        };
        let packets = 4.0 * all.busy as f64;
        let traffic = Traffic {
            sent_bytes: 900.0 * packets,
            sent_packets: packets,
            received_bytes: 200.0 * packets,
            received_packets: packets,
        };
        let node = Some(Namespace { traffic, ..Namespace::default() });
        Counters {
            at: self.clock,
            delay: Some(Duration::ZERO),
            loops: Some(LoopTimes { clock_ns: 2.1, core_ns: 1.4, memory_ns: Some(120.0) }),
            network: Some(NetworkReading { at: self.clock, node, ..NetworkReading::default() }),
            cpu: Some(CpuCounters {
                all,
                context_switches: None,
                each: (0..CPUS).map(|cpu| (cpu, self.ticks)).collect(),
            }),
            disks: vec![DiskCounters { disk, io: Some(self.io), health: DiskHealth::default() }],
            sees_mounts: true,
            pressure: NO_STALLS,
            pods: Some(PodsReading { at: self.clock, pods: vec![pod] }),
            ..Counters::default()
        }
    }
}
