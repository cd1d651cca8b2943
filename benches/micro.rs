//! One sample on this machine beside the bare reads of its files, and plans for made-up clusters.

use std::{fs::File, os::unix::fs::FileExt, path::Path};

use criterion::{BenchmarkId, Criterion, criterion_group, criterion_main};
use partywall::unstable;
use serde_json::json;

fn sample(criterion: &mut Criterion) {
    let mut sample = unstable::sampling(Path::new("/")).expect("the root is a directory");
    criterion.bench_function("sample/read-to-verdict", |bencher| bencher.iter(&mut sample));

    let names = ["stat", "diskstats", "pressure/cpu", "pressure/io", "pressure/memory"];
    let files: Vec<_> = names.iter().flat_map(|name| File::open(format!("/proc/{name}"))).collect();
    let mut buffer = vec![0; 1 << 16];
    criterion.bench_function("sample/bare-reads", |bencher| {
        bencher.iter(|| files.iter().flat_map(|file| file.read_at(&mut buffer, 0)).sum::<usize>());
    });
}

/// Pools of 100 nodes with 30 pods each, and one node in 20 breached.
fn snapshot(nodes: usize) -> String {
    let items = (0..nodes).flat_map(|index| {
        let name = format!("node-{index}");
        let mut labels = json!({ "agentpool": (index / 100).to_string(), "partywall.io/isolation": "ok" });
        if index % 20 == 0 {
            labels["partywall.io/isolation"] = "breached".into();
            labels["partywall.io/cause"] = "cpu-steal".into();
        }
        let node = json!({
            "kind": "Node",
            "metadata": { "name": name, "labels": labels },
            "status": {
                "allocatable": { "cpu": "16", "memory": "64Gi", "pods": "110" },
                "conditions": [{ "type": "Ready", "status": "True" }],
            },
        });
        let owner = json!({ "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "u", "controller": true });
        let container = json!({ "name": "web", "resources": { "requests": { "cpu": "400m", "memory": "1Gi" } } });
        let pod = move |pod| {
            json!({
                "kind": "Pod",
                "metadata": { "name": format!("{name}-{pod}"), "ownerReferences": [owner] },
                "spec": { "nodeName": name, "containers": [container] },
            })
        };
        (0..30).map(pod).chain([node])
    });
    items.map(|item| item.to_string()).collect()
}

fn plan(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("plan");
    group.sample_size(10);
    for nodes in [100, 1000] {
        let plan = unstable::planning(&snapshot(nodes)).expect("the snapshot is valid");
        assert_eq!(plan(), nodes / 20 * 31, "each breached node is quarantined and emptied");
        group.bench_function(BenchmarkId::from_parameter(nodes), |bencher| bencher.iter(&plan));
    }
}

criterion_group!(benches, sample, plan);
criterion_main!(benches);
