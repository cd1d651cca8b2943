//! A simulated week: a daily cycle of load with random bursts, and no neighbour.

use std::f64::consts::TAU;

use fastrand::Rng;

use super::{
    pods::{pod, with_pods},
    *,
};

const DAY: u32 = 86_400;
const MOST_IOPS: f64 = 3000.0;
const MOST_BYTES: f64 = 125e6;

/// Extra work of the node's own, for some time.
#[derive(Clone, Copy, Default)]
struct Surge {
    seconds: u32,
    iops: f64,
    kib: f64,
    write_share: f64,
    depth: f64,
    cpu: f64,
}

fn between(random: &mut Rng, least: f64, most: f64) -> f64 {
    least * (most / least).powf(random.f64())
}

/// A capped network disk, on which requests queue as demand nears the cap.
fn disk_work(random: &mut Rng, load: f64, surge: Surge) -> IoWork {
    let steady = 600.0 * load * between(random, 0.85, 1.15);
    let asked = steady + surge.iops * between(random, 0.7, 1.3);
    let extra = 1.0 - steady / asked;
    let (kib, write_share) =
        (8.0 + extra * (surge.kib - 8.0), 0.3 + extra * (surge.write_share - 0.3));
    let most = MOST_IOPS.min(MOST_BYTES / 1024.0 / kib);
    let hiccup = if random.u32(..300) == 0 { 30.0 } else { 1.0 };
    let unqueued = (0.5 + 0.3 * write_share + kib / 250.0) * between(random, 0.8, 1.25) * hiccup;
    let iops = asked.min(most);
    let ms = (unqueued / (1.0 - iops / most).max(1e-3)).min(unqueued.max(1e3 * surge.depth / iops));
    let all = reads(iops, kib, ms);
    let [reads, read_bytes, read_time] =
        [all.reads, all.read_bytes, all.read_time].map(|n| n * (1.0 - write_share));
    let [writes, write_bytes, write_time] =
        [all.reads, all.read_bytes, all.read_time].map(|n| n * write_share);
    IoWork { reads, read_bytes, read_time, writes, write_bytes, write_time, ..all }
}

#[test]
fn a_week_of_own_load_gives_no_breaching_finding_and_memory_stays_flat() {
    let mut random = Rng::with_seed(7);
    let mut node = Node::new();
    let (mut surge, mut surges, mut sizes) = (Surge::default(), 0, Vec::new());
    for second in 0..7 * DAY {
        let load = 0.55 - 0.45 * (TAU * f64::from(second) / f64::from(DAY)).cos();
        surge = if surge.seconds > 0 {
            Surge { seconds: surge.seconds - 1, ..surge }
        } else if random.u32(..600) == 0 {
            surges += 1;
            let mut any = |least, most| between(&mut random, least, most);
            let (seconds, iops, kib) =
                (any(2.0, 900.0) as u32, any(50.0, 20_000.0), any(4.0, 512.0));
            Surge {
                seconds,
                iops,
                kib,
                depth: any(4.0, 128.0),
                write_share: random.f64(),
                cpu: random.f64(),
            }
        } else {
            Surge { depth: 4.0, ..Surge::default() }
        };
        let demand = (0.6 * load + surge.cpu).min(1.0);
        let lost = if random.u32(..900) == 0 { 0.8 } else { between(&mut random, 0.005, 0.05) };
        let mut rates = on_disk(disk_work(&mut random, load, surge));
        rates.cpu = cpus(&[(2, demand * (1.0 - lost), demand * lost)]).cpu;
        if node.monitor.extras_for(&Counters { at: node.now, ..Counters::default() }).pods.is_some()
        {
            let service = pod("service", 1.0, 1.2 * load, |pod| pod.time.cpu_stall = 0.2 * demand);
            let job = pod(&format!("job-{surges}"), 1.0, 2.0 * demand - 1.2 * load, |pod| {
                pod.time.throttled = surge.cpu / 2.0;
            });
            rates = with_pods(rates, vec![service, job]);
        }
        node.pass_unaccused(1, &rates);
        if second % 3600 == 0 {
            // Its debug text grows with everything that it holds.
            sizes.push(format!("{:?}", node.monitor).len());
        }
    }
    let (early, late) = sizes.split_at(48);
    assert!(surges > 500);
    assert!(late.iter().max().unwrap() * 10 < early.iter().max().unwrap() * 11, "{sizes:?}");
}
