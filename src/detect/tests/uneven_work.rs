//! Work that comes in bursts and surges, as on real machines. It is the node's own, and a disk that
//! slows under it is still found.

use super::{
    simulated_disk::{Hardware, Load, NORMAL, Pace, Rig, SimulatedDisk},
    *,
};

fn writes(iops: f64, kib: f64) -> Load {
    Load { iops, closed_loop: 0, kib, write_share: 1.0 }
}

#[test]
fn a_bulk_write_that_keeps_a_long_queue_is_the_nodes_own_through_its_dips() {
    for depth in [100, 250] {
        let mut rig = Rig::new(Hardware::CLOUD, 1, 7);
        rig.run(900, Load::random_reads(6.0), NORMAL);
        let bulk = Load { closed_loop: depth, ..writes(5.0, 512.0) };
        let mut random = fastrand::Rng::with_seed(1);
        while rig.second < 3000 {
            rig.run(random.u32(1..8), bulk, Pace::Times(4_f64.powf(random.f64())));
        }
        assert!(rig.breaches.is_empty(), "{depth}: {:?}", rig.breaches);
    }
}

#[test]
fn a_disk_that_collapses_under_its_usual_long_queue_is_breached() {
    let mut rig = Rig::new(Hardware::CLOUD, 1, 7);
    let bulk = Load { closed_loop: 100, ..writes(5.0, 512.0) };
    rig.run(600, bulk, NORMAL);
    rig.run(120, bulk, Pace::Times(10.0));
    assert_eq!(rig.breaches.len(), 1);
}

#[test]
fn a_surge_with_a_shallow_queue_after_quiet_hours_is_the_nodes_own() {
    let mut node = Node::new();
    node.pass_unaccused(7200, &on_disk(reads(25.0, 16.0, 1.5)));
    let surge = IoWork { busy_time: 0.95, ..reads(300.0, 16.0, 9.0) };
    node.pass_unaccused(900, &on_disk(surge));
}

#[test]
fn a_cap_that_is_just_reached_is_the_nodes_own() {
    let mut node = Node::new();
    node.pass_unaccused(1800, &on_disk(reads(940.0, 128.0, 1.2)));
    let at_the_cap = IoWork { busy_time: 1.0, ..reads(1000.0, 128.0, 4.5) };
    // Until the rise has lasted, it could be a burst of the usual work.
    node.pass(15, &on_disk(at_the_cap));
    node.pass_unaccused(600, &on_disk(at_the_cap));
    assert_eq!(node.state(), State::Ok);
}

#[test]
fn like_disks_that_each_lag_for_some_seconds_of_a_burst_are_alike() {
    let hard_disk = Hardware { read_ms: 2.0, channels: 1, iops_cap: 1e4, old_kernel: false };
    let mut disks: Vec<_> = (0..12).map(|seed| SimulatedDisk::new(hard_disk, seed)).collect();
    let mut node = Node::new();
    for second in 0..900_usize {
        let load = writes(if second < 600 { 8.0 } else { 240.0 }, 4.0);
        let each = disks.iter_mut().enumerate().map(|(at, simulated)| {
            let lags = second >= 600 && second / 4 % 12 == at;
            let work = simulated.second(load, if lags { Pace::Times(1.6) } else { NORMAL }).work;
            disk(&format!("sd{at}"), DiskRole::System, work.unwrap())
        });
        node.second(&Rates { disks: each.collect(), ..Rates::default() });
        assert_ne!(node.state(), State::Breached, "at {second}");
    }
}

#[test]
fn a_drive_far_slower_than_its_siblings_is_never_called_saturated() {
    let mut node = Node::new();
    for second in 0..900 {
        // Now and then its work is unlike theirs.
        let kib = if second % 120 < 90 { 4.0 } else { 64.0 };
        let drive = |at| {
            let work = if at == 3 { reads(700.0, kib, 8.0) } else { reads(700.0, 4.0, 0.04) };
            disk(&format!("nvme{at}n1"), DiskRole::LocalSsd, work)
        };
        let found = node.second(&Rates { disks: (0..12).map(drive).collect(), ..<_>::default() });
        assert!(found.iter().all(|it| it.cause == Cause::SlowDisk), "{second}: {found:?}");
    }
    assert_eq!(node.state(), State::Breached);
}

#[test]
fn discards_of_twenty_seconds_each_are_no_hang_and_a_hang_after_them_is() {
    let mut node = Node::new();
    node.pass(120, &on_disk(reads(50.0, 4.0, 1.0)));
    let silent = IoWork { span: 1.0, busy_time: 1.0, ..IoWork::default() };
    let ended = IoWork { discards: 1.0, discard_bytes: 2e9, discard_time: 20.0, ..silent };
    let [silent, ended] = [silent, ended].map(|work| {
        let mut rates = on_disk(work);
        rates.disks[0].in_flight = 1;
        rates
    });
    for _ in 0..15 {
        node.pass(19, &silent);
        node.pass(1, &ended);
        assert_eq!(node.state(), State::Ok);
    }
    node.pass(150, &silent);
    assert_eq!(node.state(), State::Breached);
}

#[test]
fn a_minute_of_steady_work_is_history_enough() {
    let mut node = Node::new();
    node.pass_unaccused(70, &on_disk(reads(150.0, 8.0, 0.4)));
    assert_eq!(node.pass(30, &on_disk(reads(150.0, 8.0, 1.8))), ["slow-disk sda"]);
}

#[test]
fn short_bursts_do_not_hide_that_the_same_work_takes_five_times_as_long() {
    let burst = |iops: f64| on_disk(IoWork { busy_time: 1.0, ..reads(iops, 4.0, 4e3 / iops) });
    let idle = on_disk(IoWork { span: 1.0, ..IoWork::default() });
    let mut node = Node::new();
    for _ in 0..35 {
        node.pass_unaccused(1, &burst(10_000.0));
        node.pass_unaccused(9, &idle);
    }
    for _ in 0..12 {
        node.pass(5, &burst(2000.0));
        node.pass(5, &idle);
    }
    assert_eq!(node.state(), State::Breached);
}

#[test]
fn a_flood_soon_after_a_surge_is_not_learned_as_what_requests_cost() {
    let narrow = Hardware { read_ms: 8.0, channels: 2, iops_cap: 1e4, old_kernel: false };
    let usual = Load { write_share: 0.3, kib: 64.0, ..Load::random_reads(25.0) };
    let flood = Load { closed_loop: 24, ..writes(5.0, 256.0) };
    for seed in 0..5 {
        let mut rig = Rig::new(narrow, 1, seed);
        rig.run(120, usual, NORMAL);
        rig.run(150, Load { iops: 130.0, ..usual }, NORMAL);
        rig.run(30, usual, NORMAL);
        rig.run(15, flood, NORMAL);
        while rig.second < 600 {
            rig.run(1, flood, NORMAL);
            assert_eq!(rig.node.finding(Cause::DiskSaturated).subject, "sda");
        }
    }
}
