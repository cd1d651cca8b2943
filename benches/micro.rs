//! One sample on this machine beside the bare reads of its files, and plans for made-up clusters.
#![expect(clippy::unwrap_used, reason = "a run that cannot be set up should stop")]

#[expect(dead_code, reason = "the load generator uses the rest")]
#[path = "load/fleet.rs"]
mod fleet;

use std::{cell::LazyCell, fs::File, os::unix::fs::FileExt, path::Path, thread};

use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};
use partywall::unstable;

fn sample(criterion: &mut Criterion) {
    let mut sample = unstable::sampling(Path::new("/")).unwrap();
    criterion.bench_function("sample/read-to-verdict", |bencher| bencher.iter(&mut sample));

    let names = ["stat", "diskstats", "pressure/cpu", "pressure/io", "pressure/memory"];
    let files: Vec<_> = names.iter().flat_map(|name| File::open(format!("/proc/{name}"))).collect();
    let mut buffer = vec![0; 1 << 16];
    criterion.bench_function("sample/bare-reads", |bencher| {
        bencher.iter(|| files.iter().flat_map(|file| file.read_at(&mut buffer, 0)).sum::<usize>());
    });
}

/// With four CPUs, no node has room for any pod.
fn plan(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("plan");
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    for (name, nodes, cpus) in [("500", 500, 16), ("5000", 5000, 16), ("5000-full", 5000, 4)] {
        let plan = LazyCell::new(|| {
            let objects = (0..nodes).map(|it| fleet::node(it, cpus)).chain(fleet::pods(nodes));
            let read = || unstable::planning(&objects.map(|it| it.to_string()).collect::<String>());
            // As in the aggregator, the thread that plans has a heap without the holes of parsing.
            let plan = thread::scope(|scope| scope.spawn(read).join().unwrap());
            plan.inspect(|plan| println!("steps and refusals: {:?}", plan())).unwrap()
        });
        group.bench_function(name, |bencher| bencher.iter(&*plan));
    }
}

criterion_group!(benches, sample, plan);
criterion_main!(benches);
