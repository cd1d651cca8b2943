//! Faults and harmless changes drawn at random. Lasting harm is one breach, and no harm is none.

use proptest::{prelude::*, test_runner::RngSeed};

use super::{
    simulated_disk::{Hardware, Load, NORMAL, Pace, Rig},
    *,
};

/// Seconds on and off. The fault is there for a third of the time at least.
fn bursts() -> impl Strategy<Value = Vec<(u32, u32)>> {
    let burst = (3..60_u32, 0.0..2.0).prop_map(|(on, off)| (on, (f64::from(on) * off) as u32));
    prop::collection::vec(burst.prop_map(|(on, off)| (on, off.min(45))), 12..24)
}

fn hardware() -> impl Strategy<Value = Hardware> {
    (0.3..3.0, prop::sample::select(&[1, 4, 32][..]), 600.0..2000.0, any::<bool>()).prop_map(
        |(read_ms, channels, iops_cap, old_kernel)| Hardware {
            read_ms,
            channels,
            iops_cap,
            old_kernel,
        },
    )
}

/// As an agent samples, and as Prometheus scrapes.
fn step() -> impl Strategy<Value = u32> {
    prop::sample::select(&[1, 1, 1, 5, 15, 60][..])
}

/// Work that keeps a sound disk busy for this share of the time.
fn load_of(hardware: Hardware, busy: f64, kib: f64, write_share: f64) -> Load {
    let ms = hardware.read_ms * (1.0 + write_share / 2.0) + kib / 200.0;
    Load { iops: busy / ms * 1e3, closed_loop: 0, kib, write_share }
}

#[derive(Clone, Copy, Debug)]
enum Harmless {
    OtherWork {
        busy: f64,
        kib: f64,
        write_share: f64,
    },
    OwnQueue {
        depth: usize,
        kib: f64,
        write_share: f64,
    },
    /// For some seconds in each period, with next to nothing between.
    Bursts {
        depth: usize,
        on: u32,
        off: u32,
    },
    /// So many times the usual requests, whether or not the disk can serve them.
    Surge(f64),
    /// This share of the requests that the disk's cap allows.
    NearTheCap(f64),
    /// The disk is this much slower, while next to nothing uses it.
    SlowButIdle(f64),
    /// The disk is this much slower for some seconds.
    Blip(f64, u32),
}

fn harmless() -> impl Strategy<Value = Harmless> {
    let size = || prop::sample::select(&[4.0, 16.0, 64.0, 512.0][..]);
    prop_oneof![
        (0.01..0.7, size(), 0.0..1.0).prop_map(|(busy, kib, write_share)| Harmless::OtherWork {
            busy,
            kib,
            write_share
        }),
        (1..64_usize, size(), 0.0..1.0).prop_map(|(depth, kib, write_share)| Harmless::OwnQueue {
            depth,
            kib,
            write_share
        }),
        (1..200_usize, 1..20_u32, 2..40_u32).prop_map(|(depth, on, off)| Harmless::Bursts {
            depth,
            on,
            off
        }),
        (4.0..30.0).prop_map(Harmless::Surge),
        (0.85..1.15).prop_map(Harmless::NearTheCap),
        (3.0..10.0).prop_map(Harmless::SlowButIdle),
        (5.0..40.0, 1..25_u32).prop_map(|(factor, seconds)| Harmless::Blip(factor, seconds)),
    ]
}

/// Returns how often the node became breached.
fn breaches_in(node: &mut Node, seconds: u32, steal: f64) -> usize {
    let rates = cpus(&[(4, 0.9 - steal, steal)]);
    let becomes_breached = |_: &u32| {
        let before = node.state();
        node.second(&rates);
        before != State::Breached && node.state() == State::Breached
    };
    (0..seconds).filter(becomes_breached).count()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 64,
        max_shrink_iters: 32,
        ..ProptestConfig::default()
    })]

    #[test]
    fn steal_in_bursts_is_one_breach_and_ends_in_release(steal in 0.3..0.9, bursts in bursts()) {
        let mut node = Node::new();
        let mut breaches = breaches_in(&mut node, 200, 0.01);
        for &(on, off) in &bursts {
            breaches += breaches_in(&mut node, on, steal) + breaches_in(&mut node, off, 0.01);
        }
        prop_assert_eq!((breaches, node.state()), (1, State::Breached));
        let lost: f64 = bursts.iter().map(|(on, _)| f64::from(*on) * steal).sum();
        let reported = node.monitor.status().report.harm.as_ref().unwrap().lost_seconds.unwrap();
        prop_assert!((0.85..1.05).contains(&(reported / lost)), "{reported} s for {lost} s");
        prop_assert_eq!((breaches_in(&mut node, 450, 0.01), node.state()), (0, State::Ok));
    }

    #[test]
    fn rare_blips_and_mild_steal_are_no_breach(
        mild in 0.0..0.09,
        blips in prop::collection::vec((0.1..0.9, 1..40_u32, 600..1500_u32), 1..8),
    ) {
        let mut node = Node::new();
        for (steal, seconds, pause) in blips {
            let breaches = breaches_in(&mut node, pause, mild) + breaches_in(&mut node, seconds, steal);
            prop_assert_eq!(breaches, 0);
        }
    }

    #[test]
    fn a_disk_that_is_slow_in_bursts_is_one_breach_and_ends_in_release(
        (hardware, step, seed) in (hardware(), step(), any::<u64>()),
        (busy, write_share) in (0.08..0.2, 0.0..1.0),
        pace in prop_oneof![(12.0..40.0).prop_map(Pace::Times), (110.0..300.0).prop_map(Pace::Tail)],
        bursts in bursts(),
    ) {
        let load = load_of(hardware, busy, 16.0, write_share);
        let mut rig = Rig::new(hardware, step, seed);
        rig.run(600, load, NORMAL);
        for (on, off) in bursts {
            rig.run(on, load, pace);
            rig.run(off, load, NORMAL);
        }
        prop_assert_eq!((rig.breaches.len(), rig.node.state()), (1, State::Breached));
        rig.run(600, load, NORMAL);
        prop_assert_eq!((rig.breaches.len(), rig.node.state()), (1, State::Ok));
    }

    #[test]
    fn a_disk_that_slows_under_bursty_work_is_breached(
        (hardware, seed) in (hardware(), any::<u64>()),
        (on, off, factor) in (4..20_u32, 1..8_u32, 12.0..40.0),
    ) {
        let mut rig = Rig::new(hardware, 1, seed);
        for (until, pace) in [(400, NORMAL), (600, Pace::Times(factor))] {
            prop_assert!(rig.breaches.is_empty());
            while rig.second < until {
                rig.run(on, load_of(hardware, 0.2, 16.0, 0.3), pace);
                rig.run(off, Load::random_reads(2.0), pace);
            }
        }
        prop_assert_eq!(rig.breaches.len(), 1);
    }

    #[test]
    fn harmless_changes_on_a_disk_are_no_breach(
        (hardware, step, seed) in (hardware(), step(), any::<u64>()),
        changes in prop::collection::vec((harmless(), 20..300_u32), 1..6),
    ) {
        let usual = load_of(hardware, 0.1, 16.0, 0.3);
        let mut rig = Rig::new(hardware, step, seed);
        for (change, seconds) in changes {
            rig.run(240, usual, NORMAL);
            match change {
                Harmless::OtherWork { busy, kib, write_share } => {
                    rig.run(seconds, load_of(hardware, busy, kib, write_share), NORMAL)
                }
                Harmless::OwnQueue { depth, kib, write_share } => {
                    rig.run(seconds, Load { closed_loop: depth, kib, write_share, ..usual }, NORMAL)
                }
                Harmless::Bursts { depth, on, off } => (0..=seconds / (on + off))
                    .map(|_| {
                        rig.run(on, Load { closed_loop: depth, ..usual }, NORMAL)
                            + rig.run(off, Load::random_reads(2.0), NORMAL)
                    })
                    .sum(),
                Harmless::Surge(times) => {
                    rig.run(seconds, Load { iops: times * usual.iops, ..usual }, NORMAL)
                }
                Harmless::NearTheCap(share) => {
                    rig.run(seconds, Load { iops: share * hardware.iops_cap, ..usual }, NORMAL)
                }
                Harmless::SlowButIdle(factor) => {
                    rig.run(seconds, load_of(hardware, 0.03 / factor, 16.0, 0.3), Pace::Times(factor))
                }
                // A scrape cannot tell a blip across two readings from a fault of two minutes.
                Harmless::Blip(..) if step == 60 => 0.0,
                Harmless::Blip(factor, seconds) => rig.run(seconds, usual, Pace::Times(factor)),
            };
            prop_assert!(rig.breaches.is_empty(), "{:?} at {:?}", change, rig.breaches);
        }
    }
}
