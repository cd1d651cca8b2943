use super::*;

const SLOW: [&str; 1] = ["slow-disk sda"];

fn used_to(work: IoWork) -> Node {
    let mut node = Node::new();
    node.pass_unaccused(120, &on_disk(work));
    node
}

/// The node keeps `depth` requests waiting at a device that completes `iops`.
fn queued(iops: f64, depth: f64) -> IoWork {
    IoWork { busy_time: 1.0, ..reads(iops, 4.0, 1e3 * depth / iops) }
}

#[test]
fn a_tenth_of_a_millisecond_going_to_half_is_found_at_any_load_that_waits_for_it() {
    used_to(reads(20.0, 4.0, 0.1)).pass_unaccused(600, &on_disk(reads(20.0, 4.0, 0.5)));
    for iops in [500.0, 5000.0, 20_000.0] {
        let mut node = used_to(reads(iops, 4.0, 0.1));
        assert_eq!(node.pass(15, &on_disk(reads(iops, 4.0, 0.5))), SLOW, "{iops}");
    }
}

#[test]
fn a_builds_own_writeback_is_not_a_slow_disk() {
    let mut node = used_to(reads(500.0, 4.0, 0.1));
    let writeback =
        IoWork { writes: 400.0, write_bytes: 2e8, write_time: 2.0, ..reads(500.0, 4.0, 5.0) };
    for _ in 0..5 {
        node.pass_unaccused(200, &on_disk(writeback));
        node.pass_unaccused(20, &on_disk(reads(500.0, 4.0, 0.1)));
    }
}

#[test]
fn a_deeper_queue_at_the_same_cap_is_not_a_slow_disk() {
    let mut node = used_to(reads(900.0, 4.0, 0.3));
    for depth in [32.0, 1.0, 8.0, 128.0, 4.0, 32.0] {
        node.pass_unaccused(90, &on_disk(queued(1000.0, depth)));
    }
    assert_eq!(node.pass(15, &on_disk(queued(500.0, 32.0))), SLOW);
}

#[test]
fn work_that_waits_for_each_request_is_judged_though_it_slows_down() {
    let mut node = used_to(queued(2000.0, 1.0));
    assert_eq!(node.pass(15, &on_disk(queued(5.0, 1.0))), SLOW);
}

#[test]
fn light_work_is_not_held_to_the_speed_of_heavy_work() {
    used_to(reads(8000.0, 4.0, 0.1)).pass_unaccused(300, &on_disk(reads(15.0, 4.0, 0.9)));
}

#[test]
fn a_decline_over_a_day_is_found_whether_or_not_the_work_slows_with_it() {
    let shapes: [fn(f64) -> IoWork; 2] = [|ms| reads(300.0, 4.0, ms), |ms| queued(1e3 / ms, 1.0)];
    for work in shapes {
        let mut node = used_to(work(0.5));
        let latencies = (0..86_400).map(|second| 0.5 * 10_f64.powf(f64::from(second) / 86_400.0));
        let found_at =
            latencies.into_iter().find(|ms| !node.second(&on_disk(work(*ms))).is_empty());
        assert!(found_at.is_some_and(|ms| ms < 2.5), "{found_at:?}");
    }
}

#[test]
fn a_fault_is_never_learnt_not_even_by_a_restarted_agent() {
    let slow = on_disk(reads(200.0, 4.0, 8.0));
    let mut node = used_to(reads(200.0, 4.0, 0.5));
    assert_eq!(node.pass(7200, &slow), SLOW);
    let mut node = node.restarted();
    assert_eq!(node.pass(7200, &slow), SLOW);
    node.pass(440, &on_disk(reads(200.0, 4.0, 0.5)));
    assert_eq!(node.state(), State::Ok);
}

#[test]
fn another_device_under_the_same_name_starts_afresh() {
    let mut other = on_disk(reads(200.0, 4.0, 8.0));
    Arc::make_mut(&mut other.disks[0].disk).serial = Some("2".into());
    used_to(reads(200.0, 4.0, 0.5)).pass_unaccused(120, &other);
}

#[test]
fn a_starved_cpu_is_not_blamed_on_the_disk() {
    let both = Rates { cpu: cpus(&[(2, 0.5, 0.5)]).cpu, ..on_disk(reads(200.0, 4.0, 4.0)) };
    assert_eq!(used_to(reads(200.0, 4.0, 0.5)).pass(60, &both), ["cpu-steal cpu"]);
}

#[test]
fn a_slow_volume_gets_advice_and_breaches_nothing() {
    let volume = |ms| Rates {
        disks: vec![disk("sdb", DiskRole::Volume, reads(200.0, 4.0, ms))],
        ..Rates::default()
    };
    let mut node = Node::new();
    node.pass(120, &volume(1.0));
    assert_eq!(node.pass(120, &volume(9.0)), ["slow-volume sdb"]);
    assert_eq!(node.state(), State::Ok);
}

fn with_in_flight(in_flight: u64, work: IoWork) -> Rates {
    let mut rates = on_disk(work);
    rates.disks[0].in_flight = in_flight;
    rates
}

#[test]
fn a_hung_disk_is_found_with_no_history() {
    let mut node = Node::new();
    assert_eq!(node.pass(12, &with_in_flight(3, reads(0.0, 4.0, 0.0))), SLOW);
    assert!(node.finding(Cause::SlowDisk).message.contains("nothing for 11s, with 3 requests"));
}

#[test]
fn a_leaked_in_flight_count_is_not_a_hang() {
    let mut node = Node::new();
    node.pass_unaccused(6, &with_in_flight(2, reads(0.0, 4.0, 0.0)));
    node.pass_unaccused(1, &with_in_flight(2, reads(3.0, 4.0, 0.5)));
    node.pass_unaccused(300, &with_in_flight(2, reads(0.0, 4.0, 0.0)));
    node.pass_unaccused(300, &with_in_flight(3, reads(0.0, 4.0, 0.0)));
    assert_eq!(node.pass(12, &with_in_flight(8, reads(0.0, 4.0, 0.0))), SLOW);
}

#[test]
fn a_count_that_nothing_waits_for_is_not_a_hang_but_a_queue_that_fills_up_is() {
    let leak = IoWork { busy_time: 1.0, queue_time: 1.0, ..reads(0.0, 4.0, 0.0) };
    let mut on_a_spare_disk = with_in_flight(1, leak);
    Arc::make_mut(&mut on_a_spare_disk.disks[0].disk).is_unmounted = true;
    let mut with_no_stall = with_in_flight(1, leak);
    let none = StallCounters::default();
    with_no_stall.pressure[1] = StallTime::between(none, none, Duration::from_secs(1));
    for mut rates in [on_a_spare_disk, with_no_stall] {
        let mut node = Node::new();
        node.pass_unaccused(600, &rates);
        rates.disks[0].in_flight = 9;
        assert_eq!(node.pass(12, &rates), SLOW);
    }
}

#[test]
fn a_trim_that_holds_up_other_requests_is_the_nodes_own_work() {
    let held_up = reads(180.0, 4.0, 50.0);
    let trimming = IoWork { discards: 10.0, discard_time: 1.0, busy_time: 1.0, ..held_up };
    used_to(reads(200.0, 4.0, 0.5)).pass_unaccused(300, &on_disk(trimming));
    let with_a_few = IoWork { discards: 10.0, discard_time: 0.05, ..held_up };
    assert_eq!(used_to(reads(200.0, 4.0, 0.5)).pass(15, &on_disk(with_a_few)), SLOW);
}

#[test]
fn a_trim_whose_discards_take_seconds_each_is_the_nodes_own_work_too() {
    let mut node = used_to(reads(100.0, 4.0, 0.5));
    let held_up = IoWork { busy_time: 1.0, ..reads(100.0, 4.0, 8.0) };
    for _ in 0..60 {
        node.pass(8, &on_disk(held_up));
        node.second(&on_disk(IoWork { discards: 1.0, discard_time: 9.0, ..held_up }));
        assert_eq!(node.state(), State::Ok);
    }
}

#[test]
fn the_usual_discards_of_a_file_system_do_not_excuse_a_slow_disk_and_a_trim_still_does() {
    let with = |ms: f64, discard_bytes| {
        let (work, discard_time) = (reads(100.0, 4.0, ms), (0.03 * ms).min(1.0));
        let busy_time = (work.busy_time + discard_time).min(1.0);
        IoWork { discards: 30.0, discard_bytes, discard_time, busy_time, ..work }
    };
    assert_eq!(used_to(with(1.0, 1e6)).pass(15, &on_disk(with(30.0, 1e6))), SLOW);
    used_to(with(1.0, 1e6)).pass_unaccused(300, &on_disk(with(30.0, 1e9)));
}

#[test]
fn a_burst_that_a_cap_lets_through_is_not_held_against_the_disk() {
    for seconds in [3, 15] {
        let mut node = used_to(reads(200.0, 4.0, 0.1));
        node.pass_unaccused(seconds, &on_disk(queued(10_000.0, 32.0)));
        node.pass_unaccused(300, &on_disk(queued(3200.0, 32.0)));
    }
}

#[test]
fn a_busy_disk_that_had_room_is_slow_when_the_same_load_takes_far_longer() {
    let mut node = used_to(reads(3000.0, 4.0, 1.0));
    assert_eq!(node.pass(15, &on_disk(reads(3000.0, 4.0, 20.0))), SLOW);
}

fn root_and_volume(root_ms: f64, volume: IoWork) -> Rates {
    let root = disk("sda", DiskRole::System, reads(80.0, 16.0, root_ms));
    Rates { disks: vec![root, disk("sdb", DiskRole::Volume, volume)], ..Rates::default() }
}

#[test]
fn a_cap_that_a_volume_has_used_up_is_not_the_hosts_fault() {
    let mut node = Node::new();
    node.pass(120, &root_and_volume(3.0, reads(200.0, 4.0, 2.0)));
    node.pass_unaccused(600, &root_and_volume(40.0, queued(3000.0, 120.0)));
    let root = node.finding(Cause::DiskSaturated);
    assert!(root.subject == "sda" && root.message.contains("share the machine's limit"));
}

#[test]
fn a_new_volume_can_use_up_the_cap_with_a_shallow_queue() {
    let mut node = used_to(reads(80.0, 16.0, 3.0));
    let restore = IoWork { busy_time: 1.0, ..reads(120.0, 1024.0, 17.0) };
    node.pass_unaccused(600, &root_and_volume(40.0, restore));
}

#[test]
fn a_host_that_slows_all_of_its_disks_is_at_fault() {
    let mut node = Node::new();
    node.pass(120, &root_and_volume(3.0, reads(200.0, 4.0, 2.0)));
    node.pass(70, &root_and_volume(40.0, reads(200.0, 4.0, 40.0)));
    assert_eq!(node.state(), State::Breached);
}

#[test]
fn a_volume_at_a_cap_of_its_own_does_not_excuse_the_root_disk() {
    let mut node = Node::new();
    node.pass(120, &root_and_volume(3.0, reads(200.0, 4.0, 2.0)));
    node.pass_unaccused(120, &root_and_volume(3.0, queued(3000.0, 120.0)));
    node.pass(70, &root_and_volume(40.0, queued(3000.0, 120.0)));
    assert_eq!(node.state(), State::Breached);
}

#[test]
fn a_serial_number_that_comes_late_is_checked_against_the_saved_one() {
    let with_serial = |serial: Option<&str>| {
        let mut rates = on_disk(reads(200.0, 4.0, 8.0));
        Arc::make_mut(&mut rates.disks[0].disk).serial = serial.map(Arc::from);
        rates
    };
    for (serial, findings) in [("1", 1), ("2", 0)] {
        let mut node = Node::new();
        node.pass(320, &on_disk(reads(200.0, 4.0, 0.5)));
        let mut node = node.restarted();
        assert_eq!(node.pass(10, &with_serial(None)), SLOW);
        assert_eq!(node.pass(10, &with_serial(Some(serial))).len(), findings);
    }
}

#[test]
fn an_operator_can_reset_the_baseline_once_for_each_request() {
    let request = |id: &str| NodeFacts { instance_type: None, rebaseline: Some(id.into()) };
    let at = |ms| on_disk(reads(200.0, 4.0, ms));
    let mut node = used_to(reads(200.0, 4.0, 0.5));
    node.pass(90, &at(3.0));
    assert!(node.monitor.handle_node(request("1")));
    node.pass_unaccused(120, &at(3.0));
    assert_eq!(node.state(), State::Ok);

    node.pass(90, &at(20.0));
    let mut node = node.restarted();
    assert!(!node.monitor.handle_node(request("1")));
    assert_eq!(node.pass(30, &at(20.0)), SLOW);
}

#[test]
fn a_full_disk_gets_advice_and_a_busy_one_with_room_does_not() {
    let mut node = used_to(reads(200.0, 4.0, 0.1));
    assert!(node.pass(60, &on_disk(queued(150_000.0, 20.0))).is_empty());
    assert_eq!(node.pass(60, &on_disk(queued(160_000.0, 256.0))), ["disk-saturated sda"]);
}

#[test]
fn more_of_the_slower_direction_is_not_a_slow_disk() {
    let mixed = |writes: f64| {
        let (read, write) = (reads(1000.0 - writes, 4.0, 0.15), reads(writes, 4.0, 4.0));
        IoWork {
            writes,
            write_bytes: write.read_bytes,
            write_time: write.read_time,
            busy_time: read.busy_time + write.busy_time,
            queue_time: read.queue_time + write.queue_time,
            ..read
        }
    };
    used_to(mixed(10.0)).pass_unaccused(120, &on_disk(mixed(180.0)));
}

#[test]
fn a_decline_is_found_under_a_load_that_comes_and_goes() {
    let mut node = Node::new();
    let found_at = (0..6000).map(f64::from).find_map(|second| {
        let ms = 0.1 * 10_f64.powf((second - 2000.0).max(0.0) / 4000.0);
        let work = reads(600.0 + 400.0 * (second / 100.0).sin(), 4.0, ms);
        (!node.second(&on_disk(work)).is_empty()).then_some(ms)
    });
    assert!(found_at.is_some_and(|ms| ms < 0.5), "{found_at:?}");
}

#[test]
fn a_disk_that_has_all_but_stopped_is_found() {
    let crawling = IoWork { busy_time: 1.0, ..reads(0.7, 4.0, 4000.0) };
    assert_eq!(Node::new().pass(10, &with_in_flight(3, crawling)), SLOW);
}

#[test]
fn like_work_has_the_same_name_on_every_node_for_peers_to_compare() {
    let history = |iops, kib, ms| {
        let node = used_to(reads(iops, kib, ms));
        let usual = &node.monitor.status().report.signals.disks[0].history[0];
        (usual.kind.clone(), (usual.await_seconds * 1e4).round() / 10.0)
    };
    let kind = "reads of about 4.0 KiB at about 100 a second".to_owned();
    assert_eq!(
        [history(60.0, 4.0, 0.5), history(200.0, 6.0, 4.0)],
        [(kind.clone(), 0.5), (kind, 4.0)]
    );
}
