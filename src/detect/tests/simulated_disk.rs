//! A disk simulated request by request, and counted as the kernel counts.

use std::{cmp::Reverse, collections::BinaryHeap};

use fastrand::Rng;

use super::*;

const MICROS: f64 = 1e6;
/// A tick of a kernel with `HZ` 250.
const JIFFY: u64 = 4000;

#[derive(Clone, Copy, Debug)]
pub(super) struct Load {
    /// Requests that arrive at random, however slow the disk is, until 64 are waiting.
    pub iops: f64,
    /// Further requests, of which each is sent when another ends.
    pub closed_loop: usize,
    pub kib: f64,
    pub write_share: f64,
}

impl Load {
    pub(super) fn random_reads(iops: f64) -> Self {
        Self { iops, closed_loop: 0, kib: 8.0, write_share: 0.0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Pace {
    Times(f64),
    /// One request in ten takes this many times as long.
    Tail(f64),
}

pub(super) const NORMAL: Pace = Pace::Times(1.0);

#[derive(Clone, Copy, Debug)]
pub(super) struct Hardware {
    pub read_ms: f64,
    pub channels: usize,
    pub iops_cap: f64,
    /// Before mid-2024, a request's start booked one tick and dropped the time since the last event.
    pub old_kernel: bool,
}

impl Hardware {
    pub(super) const CLOUD: Self =
        Self { read_ms: 1.0, channels: 8, iops_cap: 1500.0, old_kernel: false };
}

/// Its end, its start, whether it writes, its bytes, and whether another follows it.
type Request = (u64, u64, bool, u64, bool);

pub(super) struct SimulatedDisk {
    hardware: Hardware,
    random: Rng,
    /// Microseconds.
    now: u64,
    last_event: u64,
    channels: Vec<u64>,
    next_token: u64,
    in_flight: BinaryHeap<Reverse<Request>>,
    looping: usize,
    work: IoWork,
}

impl SimulatedDisk {
    pub(super) fn new(hardware: Hardware, seed: u64) -> Self {
        Self {
            hardware,
            random: Rng::with_seed(seed),
            now: 0,
            last_event: 0,
            channels: vec![0; hardware.channels],
            next_token: 0,
            in_flight: BinaryHeap::new(),
            looping: 0,
            work: IoWork::default(),
        }
    }

    pub(super) fn second(&mut self, load: Load, pace: Pace) -> DiskRates {
        let end = self.now + MICROS as u64;
        let mut arrival = self.next_arrival(load);
        loop {
            while self.looping < load.closed_loop {
                self.looping += 1;
                self.submit(load, pace, true);
            }
            let completion = self.in_flight.peek().map_or(u64::MAX, |request| request.0.0);
            self.now = arrival.min(completion).min(end);
            if self.now == end {
                break;
            } else if self.now == completion {
                self.complete();
                continue;
            } else if self.in_flight.len() < 64 {
                self.submit(load, pace, false);
            }
            arrival = self.next_arrival(load);
        }
        if !self.hardware.old_kernel {
            self.book_busy_time(false);
        }
        let work = std::mem::take(&mut self.work);
        let (busy_time, queue_time) = (work.busy_time.min(1.0), work.wait());
        let work = IoWork { span: 1.0, busy_time, queue_time, ..work };
        DiskRates { in_flight: self.in_flight.len() as u64, ..disk("sda", DiskRole::System, work) }
    }

    fn next_arrival(&mut self, load: Load) -> u64 {
        self.now.saturating_add((-(1.0 - self.random.f64()).ln() / load.iops * MICROS) as u64 + 1)
    }

    fn submit(&mut self, load: Load, pace: Pace, loops: bool) {
        self.book_busy_time(true);
        let writes = self.random.f64() < load.write_share;
        let kib = load.kib * (0.5 + self.random.f64());
        let factor = match pace {
            Pace::Times(factor) => factor,
            Pace::Tail(factor) if self.random.f64() < 0.1 => factor,
            Pace::Tail(_) => 1.0,
        };
        let ms = self.hardware.read_ms * if writes { 1.5 } else { 1.0 } + kib / 200.0;
        let service = (ms * factor * (0.6 + 0.8 * self.random.f64()) * 1e3) as u64;
        // The cap lets a fifth of a second's requests through at once.
        let gap = (MICROS / self.hardware.iops_cap) as u64;
        self.next_token = self.next_token.max(self.now.saturating_sub(200_000)) + gap;
        let channel = self.channels.iter_mut().min().unwrap();
        *channel = self.now.max(self.next_token).max(*channel) + service;
        self.in_flight.push(Reverse((*channel, self.now, writes, (kib * 1024.0) as u64, loops)));
    }

    fn complete(&mut self) {
        self.book_busy_time(false);
        let Reverse((end, start, writes, bytes, loops)) = self.in_flight.pop().unwrap();
        self.looping -= usize::from(loops);
        let work = &mut self.work;
        let [count, size, time] = if writes {
            [&mut work.writes, &mut work.write_bytes, &mut work.write_time]
        } else {
            [&mut work.reads, &mut work.read_bytes, &mut work.read_time]
        };
        *count += 1.0;
        *size += bytes as f64;
        *time += (end - start) as f64 / MICROS;
    }

    fn book_busy_time(&mut self, is_a_start: bool) {
        let since = std::mem::replace(&mut self.last_event, self.now);
        let micros = if self.hardware.old_kernel {
            let ticks = self.now / JIFFY - since / JIFFY;
            JIFFY * if is_a_start { ticks.min(1) } else { ticks }
        } else if self.in_flight.is_empty() {
            0
        } else {
            self.now - since
        };
        self.work.busy_time += micros as f64 / MICROS;
    }
}

/// A node with one simulated disk, sampled every so many seconds.
pub(super) struct Rig {
    pub node: Node,
    disk: SimulatedDisk,
    step: f64,
    gathered: IoWork,
    pub second: u32,
    /// The seconds at which the node became breached.
    pub breaches: Vec<u32>,
}

impl Rig {
    pub(super) fn new(hardware: Hardware, step: u32, seed: u64) -> Self {
        Self {
            node: Node::new(),
            disk: SimulatedDisk::new(hardware, seed),
            step: step.into(),
            gathered: IoWork::default(),
            second: 0,
            breaches: Vec::new(),
        }
    }

    /// Returns the share of the time for which the disk was busy.
    pub(super) fn run(&mut self, seconds: u32, load: Load, pace: Pace) -> f64 {
        let mut busy = 0.0;
        for _ in 0..seconds {
            let latest = self.disk.second(load, pace);
            busy += latest.work.unwrap().busy();
            self.gathered = self.gathered + latest.work.unwrap();
            self.second += 1;
            self.node.now = self.node.now + Duration::from_secs(1);
            if self.gathered.span < self.step {
                continue;
            }
            let work = Some(std::mem::take(&mut self.gathered));
            let rates = Rates { disks: vec![DiskRates { work, ..latest }], ..Rates::default() };
            let was_breached = self.node.state() == State::Breached;
            self.node.monitor.observe(self.node.now, &rates);
            if self.node.state() == State::Breached && !was_breached {
                self.breaches.push(self.second);
            }
        }
        busy / f64::from(seconds)
    }
}
