use super::*;
use crate::detect::{call::Call, neighbours::Smart};

fn raid(members: &[IoWork]) -> Rates {
    let member = |(at, work): (usize, &IoWork)| {
        let mut member = disk(&format!("nvme{at}n1"), DiskRole::LocalSsd, *work);
        Arc::make_mut(&mut member.disk).raid_set = Some("md0".into());
        member
    };
    Rates { disks: members.iter().enumerate().map(member).collect(), ..Rates::default() }
}

fn reporting(health: DiskHealth) -> Rates {
    let mut rates = raid(&[reads(100.0, 4.0, 0.1)]);
    rates.disks[0].health = health;
    rates
}

fn smart(change: impl FnOnce(&mut Smart)) -> DiskHealth {
    let mut smart =
        Smart { spare_percent: 100, worn_percent: 40, throttled_seconds: 500, ..Smart::default() };
    change(&mut smart);
    DiskHealth { smart: Some(smart), ..DiskHealth::default() }
}

#[test]
fn a_member_slower_than_its_siblings_is_found_with_no_history_and_cleared_by_them() {
    let (well, ill) = (reads(800.0, 4.0, 0.1), reads(800.0, 4.0, 0.9));
    let mut node = Node::new();
    assert_eq!(node.pass(90, &raid(&[well, well, ill, well])), ["slow-disk nvme2n1"]);
    assert!(node.finding(Cause::SlowDisk).message.contains("its siblings in md0 take 0.10 ms"));
    node.pass(440, &raid(&[well; 4]));
    assert_eq!(node.state(), State::Ok);
}

fn outside_raid(role: DiskRole, disks: &[IoWork]) -> Rates {
    let one = |(at, work): (usize, &IoWork)| disk(&format!("nvme{at}n1"), role, *work);
    Rates { disks: disks.iter().enumerate().map(one).collect(), ..Rates::default() }
}

#[test]
fn like_disks_need_no_raid_set_to_be_siblings_but_volumes_are_none() {
    let disks = [0.4, 0.4, 1.0, 0.4].map(|ms| reads(500.0, 4.0, ms));
    let mut node = Node::new();
    assert_eq!(node.pass(70, &outside_raid(DiskRole::System, &disks)), ["slow-disk nvme2n1"]);
    assert_eq!(node.state(), State::Breached);
    assert!(Node::new().pass(120, &outside_raid(DiskRole::Volume, &disks)).is_empty());
}

#[test]
fn a_slow_drive_is_found_among_busy_ones() {
    let disks = [0.5, 5.0, 0.5].map(|ms| reads(5000.0, 4.0, ms));
    let found = Node::new().pass(15, &outside_raid(DiskRole::LocalSsd, &disks));
    assert_eq!(found, ["slow-disk nvme1n1"]);
}

#[test]
fn twice_its_siblings_for_a_minute_is_a_finding_even_if_nothing_waits() {
    let disks = outside_raid(DiskRole::LocalSsd, &[0.1, 0.1, 0.25].map(|ms| reads(50.0, 4.0, ms)));
    let mut node = Node::new();
    assert!(node.pass(55, &disks).is_empty());
    assert_eq!(node.pass(600, &disks), ["slow-disk nvme2n1"]);
    assert_eq!(node.state(), State::Ok);
}

#[test]
fn a_member_with_other_work_or_with_the_stripes_queue_is_not_slow() {
    Node::new().pass_unaccused(60, &raid(&[reads(800.0, 4.0, 0.1), reads(800.0, 512.0, 0.9)]));
    let deep = |ms, busy_time| IoWork { busy_time, ..reads(8000.0, 4.0, ms) };
    Node::new().pass_unaccused(60, &raid(&[deep(0.4, 0.95), deep(7.0, 1.0), deep(0.4, 0.95)]));
}

#[test]
fn a_warning_or_heat_is_a_failing_ssd() {
    let at = |celsius| DiskHealth {
        celsius: Some(celsius),
        limit_celsius: Some(80.0),
        ..DiskHealth::default()
    };
    for (health, words) in [
        (smart(|log| log.warnings = 0b1001), "is out of spare blocks, and has gone read-only"),
        (
            smart(|log| (log.warnings, log.worn_percent, log.media_errors) = (4, 103, 7)),
            "is degraded, and has used 103% of its rated endurance",
        ),
        (at(84.0), "is too hot at 84 °C"),
        (DiskHealth { heat_alarm: true, ..DiskHealth::default() }, "is too hot"),
    ] {
        let mut node = Node::new();
        assert_eq!(node.pass(65, &reporting(health)), ["failing-ssd nvme0n1"]);
        assert!(node.finding(Cause::FailingSsd).message.contains(words), "{words}");
        assert_eq!(node.state(), State::Breached);
        node.pass(440, &reporting(at(40.0)));
        assert_eq!(node.state(), State::Ok);
    }
}

#[test]
fn an_ssd_that_is_only_past_its_rating_gets_advice() {
    for warnings in [0, 0b100] {
        let worn = reporting(smart(|log| (log.warnings, log.worn_percent) = (warnings, 104)));
        let mut node = Node::new();
        assert_eq!(node.pass(600, &worn), ["worn-ssd nvme0n1"]);
        assert_eq!(node.state(), State::Ok);
    }
}

#[test]
fn a_failing_ssd_that_drops_off_the_bus_is_not_taken_for_recovered() {
    let mut node = Node::new();
    node.pass(65, &reporting(smart(|log| log.warnings = 1)));
    assert_eq!(node.state(), State::Breached);
    node.pass(900, &on_disk(reads(200.0, 4.0, 0.5)));
    assert_eq!(node.state(), State::Unknown);
    node.pass(10, &reporting(smart(|_| {})));
    assert_eq!(node.state(), State::Ok);
}

#[test]
fn throttling_counts_while_it_goes_on_and_not_for_having_happened() {
    let mut node = Node::new();
    node.pass_unaccused(60, &reporting(smart(|_| {})));
    let after = |reads: u64| reporting(smart(|log| log.throttled_seconds += 10 * reads));
    assert_eq!(node.pass(15, &after(1)), ["failing-ssd nvme0n1"]);
    assert!(node.pass(60, &after(1)).is_empty() && node.state() == State::Ok);
    (2..7).for_each(|reads| drop(node.pass(15, &after(reads))));
    assert_eq!(node.state(), State::Breached);
}

#[test]
fn the_providers_word_turns_a_slow_disk_into_a_saturated_one() {
    let mut node = Node::new();
    node.pass(120, &on_disk(reads(200.0, 4.0, 0.5)));
    for read in 0..20 {
        let mut rates = on_disk(reads(200.0, 4.0, 9.0));
        rates.disks[0].health.over_limit_micros = Some(read * 4_000_000);
        node.pass_unaccused(5, &rates);
    }
    assert!(node.finding(Cause::DiskSaturated).message.contains("over its allowance"));
}

#[test]
fn a_mount_that_is_short_of_bytes_or_inodes_gets_advice() {
    for (free_bytes, inodes, findings) in [(5, 90, 1), (50, 2, 1), (50, 90, 0)] {
        let answers = [(Call::Space("/mnt/ssd".into()), format!("100 {free_bytes} 100 {inodes}"))]
            .into_iter()
            .collect();
        let rates = Rates {
            answers,
            devices_of_mounts: vec![Some("md0".into())],
            ..cpus(&[(1, 0.5, 0.0)])
        };
        let config = Config::parse("disks: {mounts: [/mnt/ssd]}").unwrap();
        let mut node = Node { monitor: Monitor::new(&config, 0), ..Node::new() };
        assert_eq!(node.pass(90, &rates), vec!["ssd-full md0"; findings]);
        assert_eq!(node.state(), State::Ok);
    }
}

#[test]
fn an_ssd_with_two_paths_fails_once_and_recovers() {
    let by_both_paths = |warnings| {
        let path = |name| {
            let mut path = disk(name, DiskRole::LocalSsd, reads(10.0, 4.0, 0.1));
            Arc::make_mut(&mut path.disk).account = "nvme0n1".into();
            DiskRates { health: smart(|log| log.warnings = warnings), ..path }
        };
        Rates { disks: vec![path("nvme0c0n1"), path("nvme0c1n1")], ..Rates::default() }
    };
    let mut node = Node::new();
    assert_eq!(node.pass(70, &by_both_paths(1)), ["failing-ssd nvme0n1"]);
    node.pass(500, &by_both_paths(0));
    assert_eq!(node.state(), State::Ok);
}

#[test]
fn a_raid_set_that_is_being_rebuilt_is_not_told_to_get_more_disks() {
    let mut rates = raid(&[IoWork { busy_time: 1.0, ..reads(1000.0, 64.0, 32.0) }; 2]);
    rates.disks.iter_mut().for_each(|member| member.health.is_resyncing = true);
    let mut node = Node::new();
    node.pass(20, &rates);
    assert!(node.finding(Cause::DiskSaturated).message.contains("checked or rebuilt"));
}
