//! A victim gets less because of another. Pressure alone does not show that.

use super::scene::Scene;
use crate::model::{Cause, Signal};

const HOG: &str = "kubepods/burstable/podhog";
const APP: &str = "kubepods/burstable/podapp";
const BLAMED: [&str; 2] = ["noisy-pod hog", "starved-pod app"];
const NOBODY: [&str; 0] = [];
const CALM: [f64; 3] = [0.0; 3];

fn add(scene: &mut Scene, cgroup: &str, cpus: f64) {
    scene.uses(cgroup, cpus, 0.0);
    scene.stalls(cgroup, CALM);
    scene.reads(cgroup, 0.0);
    scene.cgroup_file(&format!("{cgroup}/cpu.weight"), "20");
    scene.cgroup_file(&format!("{cgroup}/memory.events"), "max 0");
}

/// Their parent is never calm, as on a node that works.
fn two_pods(cpus: u32) -> Scene {
    let mut scene = Scene::new(cpus, "");
    scene.stalls("kubepods", [0.3; 3]);
    [HOG, APP].iter().for_each(|pod| add(&mut scene, pod, 0.2));
    scene
}

fn fill_the_disk(scene: &mut Scene, hog: &str) {
    scene.disk(1000.0, 20.0);
    scene.reads(hog, 950.0);
}

#[test]
fn a_pod_that_waits_for_what_is_not_the_disk_blames_nobody() {
    // An idle io_uring server, one that logs, and a pod that begins to read from NFS.
    for (iops, before) in [(0.0, 0.95), (30.0, 0.95), (8.0, 0.0)] {
        let mut scene = two_pods(4);
        scene.reads(APP, iops);
        scene.stalls(APP, [0.0, before, 0.0]);
        scene.pass(60);
        fill_the_disk(&mut scene, HOG);
        scene.stalls(APP, [0.0, 0.95, 0.0]);
        assert_eq!(scene.pass(120), NOBODY, "{iops} {before}");
    }
}

#[test]
fn a_pod_that_always_waits_for_the_disk_is_a_victim_once_it_gets_less() {
    let mut scene = two_pods(4);
    scene.disk(800.0, 1.0);
    scene.reads(APP, 800.0);
    scene.stalls(APP, [0.0, 0.8, 0.0]);
    assert_eq!(scene.pass(90), NOBODY);
    fill_the_disk(&mut scene, HOG);
    scene.reads(APP, 49.0);
    scene.stalls(APP, [0.0, 0.98, 0.0]);
    assert_eq!(scene.pass(30), BLAMED);
}

#[test]
fn a_container_at_its_own_io_limit_blames_nobody_and_one_far_below_it_does() {
    for (limit, expected) in [(50, &NOBODY[..]), (500, &BLAMED[..])] {
        let mut scene = two_pods(4);
        fill_the_disk(&mut scene, HOG);
        scene.cgroup_file(&format!("{APP}/c/io.max"), &format!("8:0 rbps=max riops={limit}\n"));
        scene.reads(&format!("{APP}/c"), 45.0);
        scene.reads(APP, 45.0);
        scene.stalls(APP, [0.0, 0.9, 0.0]);
        assert_eq!(scene.pass(60), expected, "{limit}");
    }
}

#[test]
fn a_quota_above_a_pod_or_on_a_vcpu_blames_nobody() {
    for (limited, words) in [
        ("kubepods/besteffort", "a cgroup that it lies in"),
        ("kubepods/besteffort/podlow/libvirt/vcpu0", "its own CPU limit"),
    ] {
        let mut scene = two_pods(4);
        scene.busy(0.9);
        scene.uses(HOG, 3.0, 0.0);
        add(&mut scene, "kubepods/besteffort/podlow", 0.3);
        scene.stalls("kubepods/besteffort/podlow", [0.7, 0.0, 0.0]);
        scene.uses(limited, 0.3, 0.7);
        assert_eq!(scene.pass(60), ["self-throttled low"]);
        assert!(scene.message(Cause::SelfThrottled).contains(words));
    }
}

#[test]
fn a_pod_within_its_memory_request_is_no_offender() {
    // Of 10 GB, the score 300 asks for seven, and 900 for one.
    for (score, least, expected) in
        [("300", "0", &BLAMED[1..]), ("900", "0", &BLAMED[..]), ("900", "7000000000", &BLAMED[1..])]
    {
        let mut scene = two_pods(4);
        scene.file("proc/meminfo", "MemTotal:        9765625 kB\n");
        scene.process(7, HOG, 0.2, 0.0);
        scene.file("proc/7/oom_score_adj", score);
        scene.cgroup_file(&format!("{HOG}/memory.min"), least);
        scene.cgroup_file(&format!("{HOG}/memory.current"), "6000000000");
        scene.cgroup_file(&format!("{APP}/memory.current"), "100000000");
        scene.stalls(APP, [0.0, 0.0, 0.4]);
        assert_eq!(scene.pass(30), expected, "{score} {least}");
    }
}

#[test]
fn a_pod_that_waits_to_reread_its_evicted_files_is_short_of_memory_and_one_that_scans_is_not() {
    for (refaults, expected) in [(90.0, &BLAMED[..]), (0.0, &NOBODY[..])] {
        let mut scene = two_pods(4);
        scene.cgroup_file(&format!("{HOG}/memory.current"), "6000000000");
        scene.cgroup_file(&format!("{APP}/memory.current"), "100000000");
        let stat = format!("sys/fs/cgroup/{APP}/memory.stat");
        scene.rising(&stat, "workingset_refault_file {}\n", &[refaults]);
        scene.disk(100.0, 7.0);
        scene.reads(APP, 100.0);
        scene.stalls(APP, [0.0, 0.7, 0.04]);
        assert_eq!(scene.pass(30), expected, "{refaults}");
    }
}

#[test]
fn one_thread_that_waits_half_of_its_time_is_starved_among_many_cpus_and_many_pods() {
    let mut scene = two_pods(32);
    for number in 0..100 {
        let pod = format!("kubepods/burstable/pod{number}");
        add(&mut scene, &pod, 0.01);
        scene.stalls(&pod, [0.02, 0.0, 0.0]);
        scene.process(100 + number, &pod, 0.01, 0.02);
    }
    scene.process(7, APP, 0.2, 0.0);
    assert_eq!(scene.pass(60), NOBODY);
    scene.busy(1.0);
    scene.uses(HOG, 30.0, 0.0);
    scene.process(7, APP, 0.2, 0.5);
    scene.stalls(APP, [0.5 / 32.0, 0.0, 0.0]);
    assert_eq!(scene.pass(240), BLAMED);
    assert!(scene.message(Cause::StarvedPod).contains("50% of the time"));
}

#[test]
fn without_pressure_a_thread_is_starved_unless_it_waits_for_its_own_pod() {
    for (own_cpus, expected) in [(0.3, &BLAMED[..]), (1.0, &NOBODY[..])] {
        let mut scene = Scene::new(8, "");
        scene.busy(1.0);
        for (pod, cpus) in [(HOG, 7.0), (APP, own_cpus)] {
            scene.uses(pod, cpus, 0.0);
            scene.cgroup_file(&format!("{pod}/cpu.weight"), "20");
        }
        scene.process(7, APP, 0.3, 0.5);
        assert_eq!(scene.pass(40), expected);
        assert!(scene.is_blind_to(Signal::PodPressure));
    }
}

#[test]
fn a_missing_controller_is_a_blind_spot_until_it_is_turned_on() {
    let mut scene = Scene::new(4, "tenants: [{cgroup: runners.slice/*}]");
    for cgroup in ["runners.slice", "runners.slice/job"] {
        scene.uses(cgroup, 0.2, 0.0);
        scene.stalls(cgroup, CALM);
    }
    scene.pass(10);
    assert!(scene.is_blind_to(Signal::PodIo) && scene.is_blind_to(Signal::PodMemory));
    scene.reads("runners.slice/job", 0.0);
    scene.cgroup_file("runners.slice/job/memory.events", "max 0");
    scene.pass(310);
    assert!(!scene.is_blind_to(Signal::PodIo) && !scene.is_blind_to(Signal::PodMemory));
}

#[test]
fn tenants_weights_count_only_beside_each_other() {
    let blamed = ["noisy-pod hog", "starved-pod app"];
    for (hog, app, expected) in [
        (100, 100, &blamed[..]),
        (4, 4, &blamed[..]),
        (5000, 5000, &blamed[..]),
        (100, 8, &blamed[1..]),
    ] {
        let mut scene = Scene::new(4, "tenants: [{cgroup: jobs/*}]");
        scene.busy(1.0);
        for (name, weight, cpus) in [("jobs/hog", hog, 3.7), ("jobs/app", app, 0.3)] {
            add(&mut scene, name, cpus);
            scene.cgroup_file(&format!("{name}/cpu.weight"), &weight.to_string());
        }
        scene.stalls("jobs/app", [0.6, 0.0, 0.0]);
        assert_eq!(scene.pass(30), expected, "{hog} {app}");
        let advice = format!("a cpu.weight of {}, ", (4 * hog).min(10_000));
        assert!(scene.message(Cause::StarvedPod).contains(&advice));
    }
}

fn tenants(cpus: u32, each: &[(&str, u32, f64)]) -> Scene {
    let mut scene = Scene::new(cpus, "tenants: [{cgroup: 'jobs/*/*'}]");
    scene.busy(1.0);
    for (path, weight, cpus) in each {
        add(&mut scene, &format!("jobs/{path}"), *cpus);
        scene.cgroup_file(&format!("jobs/{path}/cpu.weight"), &weight.to_string());
    }
    scene
}

#[test]
fn a_tenant_is_an_offender_only_beyond_its_share_among_all_its_siblings() {
    for (idle, expected) in [(0, &BLAMED[1..]), (5, &BLAMED[..])] {
        let mut scene = tenants(4, &[("a/hog", 300, 3.0), ("a/app", 100, 1.0)]);
        for number in 0..idle {
            let sibling = format!("jobs/a/idle{number}");
            add(&mut scene, &sibling, 0.001);
            scene.cgroup_file(&format!("{sibling}/cpu.weight"), "100");
        }
        scene.stalls("jobs/a/app", [0.6, 0.0, 0.0]);
        assert_eq!(scene.pass(30), expected);
    }
}

#[test]
fn between_slices_it_is_their_weights_that_count_and_namesakes_are_told_by_their_paths() {
    let mut scene = tenants(4, &[("a/job", 100, 3.6), ("b/job", 4, 0.4)]);
    scene.stalls("jobs/b/job", [0.6, 0.0, 0.0]);
    assert_eq!(scene.pass(30), ["noisy-pod jobs/a/job", "starved-pod jobs/b/job"]);
    assert!(scene.message(Cause::StarvedPod).contains("the slices' weights"));
}

#[test]
fn a_slice_at_its_limit_for_io_or_memory_blames_nobody_outside_it() {
    let mut scene = tenants(4, &[("a/hog", 100, 0.2), ("b/app", 100, 0.2)]);
    fill_the_disk(&mut scene, "jobs/a/hog");
    scene.cgroup_file("jobs/b/io.max", "8:0 riops=45\n");
    ["jobs/b", "jobs/b/app"].iter().for_each(|cgroup| scene.reads(cgroup, 45.0));
    scene.stalls("jobs/b/app", [0.0, 0.9, 0.0]);
    assert_eq!(scene.pass(30), NOBODY);

    for (hog, expected) in [("a/hog", &NOBODY[..]), ("b/hog", &BLAMED[..])] {
        let mut scene = tenants(4, &[(hog, 100, 0.2), ("b/app", 100, 0.2)]);
        scene.rising("sys/fs/cgroup/jobs/b/memory.events.local", "max {}\n", &[50.0]);
        scene.cgroup_file(&format!("jobs/{hog}/memory.current"), "6000000000");
        scene.cgroup_file("jobs/b/app/memory.current", "100000000");
        scene.stalls("jobs/b/app", [0.0, 0.0, 0.4]);
        assert_eq!(scene.pass(30), expected);
    }
}

#[test]
fn a_parent_that_only_brushes_its_quota_hides_no_offender() {
    let mut scene = two_pods(16);
    scene.busy(1.0);
    scene.uses("kubepods", 15.5, 0.5);
    scene.uses(HOG, 15.0, 0.0);
    scene.stalls(APP, [0.7, 0.0, 0.0]);
    assert_eq!(scene.pass(30), BLAMED);
}

#[test]
fn a_working_node_reads_one_file_of_most_pods_and_still_names_an_offender_in_time() {
    // As if every file were read in each sweep: one sweep may come too soon for the stall to fill a
    // quarter of it, the next shows it, and it takes 7 s to confirm.
    for (pods, between_sweeps) in [(30, 5), (250, 20)] {
        let most_seconds = (f64::from(between_sweeps) * (0.25 / 0.6 + 1.0)) as u32 + 7;
        let mut scene = two_pods(4);
        scene.stalls("kubepods", [0.3, 0.0, 0.0]);
        for number in 3..pods {
            add(&mut scene, &format!("kubepods/burstable/pod{number}"), 0.002);
        }
        let limited = "kubepods/burstable/podlimited";
        add(&mut scene, limited, 0.1);
        scene.uses(limited, 0.1, 0.5);
        scene.stalls(limited, [0.5, 0.0, 0.0]);
        assert_eq!(scene.pass(60), ["self-throttled limited"]);

        scene.reads_of_pods();
        scene.pass(100);
        let sweeps = 100 / between_sweeps as usize;
        let reads = scene.reads_of_pods();
        assert!(reads <= sweeps * (pods + 8), "{reads} for {pods}");

        scene.busy(1.0);
        scene.uses(HOG, 3.2, 0.0);
        scene.stalls(APP, [0.6, 0.0, 0.0]);
        assert!(scene.pass(most_seconds).contains(&BLAMED[0].to_owned()), "{pods}");
    }
}
