//! A real kernel with systemd and pure cgroup v2, and disks that QEMU emulates. They take root and
//! minutes each, so they run only when asked for: `scripts/test guest`.

mod machine;

use std::{thread::sleep, time::Duration};

use serde_json::json;

use machine::Guest;

/// Under emulation, a busy host is real hidden steal.
const NO_PROBE: &str = "cpu: {probe: false}";
const JOBS: &str = "tenants: [{cgroup: jobs.slice/*.service}]";
const START: &str = "systemd-run --quiet --collect --slice=jobs -p KillSignal=SIGKILL";
const READER: &str = "fio --name=read --rw=randread --time_based --runtime=1h --minimal";
const BREACHED: &str = r#"isolation_state{state="breached"}"#;

#[test]
#[ignore = "boots a guest"]
fn the_agent_outlives_a_hung_root_disk_after_memory_pressure_and_owns_up_to_a_stall() {
    let mut guest = Guest::boot(2, "");
    guest.start_with(NO_PROBE);
    guest.run(&format!(
        "{START} --unit=reader {READER} --direct=1 --filename=/dev/vda --readonly --rate_iops=10
         sleep 5
         # It never gets as much, and goes on for as long as programs fault their pages back in.
         timeout 15 sh -c 'echo 900M >/sys/fs/cgroup/memory.reclaim' || true"
    ));
    guest.limit("root", 0, 1);
    guest.await_finding("slow-disk", "vda");
    guest.await_series(BREACHED, |it| it > 0.0);
    assert_eq!(guest.series("sampling_gap_seconds_total"), Some(0.0));
    guest.limit("root", 0, 0);

    guest.run(
        "systemctl kill -s STOP partywall-agent; sleep 8; systemctl kill -s CONT partywall-agent",
    );
    guest.await_series("sampling_gap_seconds_total", |seconds| seconds >= 7.0);
    let log = guest.run("sleep 2; journalctl -u partywall-agent");
    assert!(log.contains("the agent was stalled") && !log.contains("not kept in memory"), "{log}");
}

#[test]
#[ignore = "boots a guest"]
fn a_failing_nvme_disk_is_a_blind_spot_and_with_the_drop_in_one_finding() {
    let config = format!("{NO_PROBE}, disks: {{nvmeLogs: true, mounts: [/home, /]}}");
    let mut guest = Guest::boot(2, "");
    for path in ["/machine/peripheral/path0", "/machine/peripheral/path1"] {
        let warning = json!({"path": path, "property": "smart_critical_warning", "value": 4});
        guest.command("qom-set", &warning);
    }
    guest.start_with(&config);
    assert_eq!(guest.offers("ssd-smart"), Some(false));
    let said = guest.run("partywall doctor --config /etc/partywall/config.yaml | tr -s ' '");
    assert!(said.contains("ssd-smart warning") && said.contains("nvme-logs.conf"), "{said}");
    let [home, root] =
        ["/home", "/"].map(|it| guest.series(&format!(r#"mount_size_bytes{{mount="{it}"}}"#)));
    assert!(home == root && home.is_some(), "{home:?} {root:?}");

    guest.run("install -D -t /etc/systemd/system/partywall-agent.service.d /host/standalone/nvme-logs.conf");
    guest.start_with(&config);
    // It gets the number of whichever path answers first.
    let disk = guest.run("basename /dev/nvme?n1");
    guest.await_finding("failing-ssd", disk.trim());
    assert_eq!(guest.findings_of("failing-ssd"), 1);
}

#[test]
#[ignore = "boots a guest"]
fn who_fills_a_disk_is_named_once_that_is_counted_and_not_for_anothers_own_limit() {
    let on_data = "--direct=1 --filename=/dev/vdb";
    let hog = format!("{START} --unit=hog {READER} {on_data} --ioengine=libaio --iodepth=16");
    let mut guest = Guest::boot(2, "");
    guest.limit("data", 80, 0);
    guest.run(&format!("{START} --unit=db {READER} {on_data} --rate_iops=15"));
    guest.start_with(&format!("{NO_PROBE}, {JOBS}"));
    guest.run(&hog);
    assert_eq!(guest.offers("pod-io"), Some(false));
    guest.run("systemctl set-property --runtime hog IOAccounting=yes");
    guest.await_finding("noisy-pod", "hog.service");
    assert_eq!(guest.offers("pod-io"), Some(true));

    guest.run(&format!(
        "systemctl stop db hog
         {START} --unit=capped -p 'IOReadIOPSMax=/dev/vdb 3' {READER} {on_data}"
    ));
    guest.start_with(&format!("{NO_PROBE}, {JOBS}"));
    guest.run(&format!("sleep 15; {}", hog.replace("iodepth=16", "iodepth=6")));
    guest.await_finding("disk-saturated", "vdb");
    for _ in 0..30 {
        assert_eq!(guest.findings_of("noisy-pod") + guest.findings_of("starved-pod"), 0);
        sleep(Duration::from_secs(1));
    }
}

#[test]
#[ignore = "boots a guest"]
fn a_memory_hog_that_squeezes_a_neighbours_page_cache_is_named() {
    let mut guest = Guest::boot(2, "");
    guest.run(&format!(
        "mkfs.ext4 -q -E lazy_itable_init=0 /dev/vdb && mount /dev/vdb /mnt
         dd if=/dev/zero of=/mnt/index bs=1M count=100 oflag=direct
         systemctl set-property --runtime jobs.slice MemoryMax=260M
         {START} --unit=search -p IOAccounting=yes {READER} --filename=/mnt/index --bs=256k \
             --rate_iops=60 --invalidate=0 --fadvise_hint=0
         sleep 15"
    ));
    // Too slow for the reader once its index is no longer cached.
    guest.limit("data", 30, 0);
    guest.start_with(&format!("{NO_PROBE}, {JOBS}"));
    assert_eq!(guest.findings_of("starved-pod"), 0);
    guest.run(&format!("{START} --unit=hog perl -e 'vec($held, 200 << 20, 8) = 1; sleep'"));
    guest.await_finding("noisy-pod", "hog.service");
    guest.await_finding("starved-pod", "search.service");
}

#[test]
#[ignore = "boots a guest"]
fn the_probe_finds_a_fifth_of_hidden_steal_or_says_that_it_cannot() {
    let mut guest = Guest::boot(2, "");
    guest.start_with("");
    guest.await_series("baseline_wake_lateness_seconds", |_| true);
    let claims_to_see = guest.offers("probe") == Some(true);
    let is_found = (0..60).any(|_| {
        guest.withhold_cpu(Duration::from_millis(200));
        sleep(Duration::from_millis(800));
        guest.findings_of("cpu-steal") > 0
    });
    println!("the probe claims to see: {claims_to_see}; the steal is found: {is_found}");
    assert!(is_found || !claims_to_see);
}

#[test]
#[ignore = "boots a guest"]
fn one_pause_blames_nothing_else_and_pauses_that_recur_are_a_breach() {
    let mut guest = Guest::boot(2, "");
    guest.run(&format!("{START} --unit=db {READER} --direct=1 --filename=/dev/vdb --rate_iops=15"));
    guest.start_with(&format!("{NO_PROBE}, {JOBS}"));
    guest.run(
        "echo 1 >/sys/fs/cgroup/system.slice/partywall-agent.service/cgroup.freeze; sleep 5
         echo 0 >/sys/fs/cgroup/system.slice/partywall-agent.service/cgroup.freeze; sleep 50",
    );
    assert_eq!(guest.series("pauses_total"), Some(0.0), "only the agent was frozen");

    guest.withhold_cpu(Duration::from_secs(5));
    guest.await_finding("host-pauses", "cpu");
    sleep(Duration::from_secs(20));
    assert_eq!([guest.series("pauses_total"), guest.series(BREACHED)], [Some(1.0), Some(0.0)]);
    let lost = guest.series(r#"lost_seconds_total{cause="host-pauses"}"#).unwrap();
    assert!((4.0..6.0).contains(&lost), "{lost}");

    let is_breached = (0..12).any(|_| {
        guest.withhold_cpu(Duration::from_secs(2));
        sleep(Duration::from_secs(8));
        guest.series(r#"episode_relapses{cause="host-pauses"}"#).is_some()
    });
    let found = guest.run("journalctl -o cat -u partywall-agent -g 'a finding'");
    assert!(is_breached && found.trim().lines().all(|it| it.contains("host-pauses")), "{found}");
}

#[test]
#[ignore = "boots a guest"]
fn one_thread_that_waits_half_of_its_time_on_eight_cpus_is_starved_with_psi_and_without() {
    // It goes from CPU to CPU, by sched_setaffinity, so that its pressure shows an eighth of its wait.
    let game = r#"perl -e 'while (1) { $cpus = pack "Q", 1 << $turn++ % 8; syscall 203, 0, 8, $cpus; for (1 .. 50000) {} }'"#;
    for (option, has_pressure) in [("psi=1", true), ("psi=0", false)] {
        let mut guest = Guest::boot(8, option);
        guest.run(&format!("{START} --unit=game -p CPUWeight=100 {game}"));
        guest.start_with(&format!("{NO_PROBE}, {JOBS}"));
        assert_eq!(guest.offers("pod-pressure"), Some(has_pressure));
        guest.run(&format!(
            "{START} --unit=batch -p CPUWeight=800 perl -e 'fork; fork; fork; 1 while 1'"
        ));
        guest.await_finding("starved-pod", "game.service");
        println!(
            "{option}: {}",
            guest.run("sleep 2; journalctl -o cat -u partywall-agent -g starved-pod")
        );
    }
}
