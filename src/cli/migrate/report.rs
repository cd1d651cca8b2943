//! A migration, for people.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use indexmap::IndexMap;

use crate::{
    model::text::{bytes, count, percent, printable},
    present::table,
    rebalance::{
        Resources,
        migration::{Migration, Misfit, MisfitCode, ShapeReport},
    },
};

const ESTIMATE: &str = "Estimated allocatable is the machine less what GKE reserves: of the CPUs 6% of the first, 1% of the\n\
    second, 0.5% of the next two and 0.25% of the rest; of memory 25% of 4 GiB, 20% of the next 4, 10% of the\n\
    next 8, 6% of the next 112, 2% of the rest, and 100 MiB. Name a pool that has a node for real figures.\n";

pub(super) fn render(migration: &Migration) -> String {
    let mut parts: Vec<_> = migration.shapes.iter().skip(1).map(misfits).collect();
    parts.push(side_by_side(&migration.shapes));
    parts.extend(
        migration.shapes.iter().any(|it| it.allocatable_is_estimated).then(|| ESTIMATE.to_owned()),
    );
    if !migration.not_for_this_pool.is_empty() {
        let names = printable(&migration.not_for_this_pool.join(", "));
        parts.push(format!(
            "Left out, since their selectors or tolerations keep them off the pool: {names}\n"
        ));
    }
    parts.push(waves(migration));
    parts.join("\n")
}

fn amount(resources: &Resources, name: &str) -> String {
    match (name, resources.get(name)) {
        ("cpu", millicores) => format!("{millicores}m"),
        ("memory" | "ephemeral-storage", amount) if amount >= 1 << 30 => {
            format!("{:.1} GiB", amount as f64 / f64::from(1 << 30))
        }
        ("memory" | "ephemeral-storage", amount) => bytes(amount as f64),
        (_, amount) => amount.to_string(),
    }
}

fn both(resources: &Resources) -> String {
    format!("{}, {}", amount(resources, "cpu"), amount(resources, "memory"))
}

/// Each with its share of the node.
fn shares(part: &Resources, shape: &ShapeReport) -> String {
    let share = |name| {
        let ratio = part.get(name) as f64 / shape.allocatable.get(name).max(1) as f64;
        format!("{} ({})", amount(part, name), percent(ratio))
    };
    format!("{}, {}", share("cpu"), share("memory"))
}

fn side_by_side(shapes: &[ShapeReport]) -> String {
    let row = |title: &str, cell: &dyn Fn(&ShapeReport) -> String| {
        [title.to_owned()].into_iter().chain(shapes.iter().map(cell)).collect::<Vec<_>>()
    };
    let machine = |shape: &ShapeReport| {
        if shape.capacity.get("cpu") > 0 {
            shape.capacity.clone()
        } else {
            shape.allocatable.clone()
        }
    };
    let mut rows = vec![
        row("Machine", &|shape| both(&machine(shape))),
        row("Memory per core", &|shape| {
            let machine = machine(shape);
            bytes(machine.get("memory") as f64 * 1e3 / machine.get("cpu").max(1) as f64)
        }),
        row("Local SSDs", &|shape| {
            shape.local_ssds.map_or("some".to_owned(), |count| count.to_string())
        }),
        row("Allocatable", &|shape| {
            both(&shape.allocatable)
                + if shape.allocatable_is_estimated { " (estimated)" } else { "" }
        }),
        row("DaemonSets", &|shape| {
            let mut all = Resources::default();
            shape.daemon_sets.values().for_each(|requests| all.add(requests));
            shares(&all, shape)
        }),
    ];
    for name in shapes.iter().flat_map(|shape| shape.daemon_sets.keys()).collect::<BTreeSet<_>>() {
        rows.push(row(&format!("  {name}"), &|shape| {
            shape.daemon_sets.get(name).map_or("-".to_owned(), |requests| shares(requests, shape))
        }));
    }
    rows.push(row("Room for pods", &|shape| both(&shape.room)));
    rows.push(row("Do not fit", &|shape| shape.misfits.len().to_string()));
    rows.push(row("Nodes needed", &|shape| match shape
        .misfits
        .iter()
        .filter(|misfit| misfit.is_running)
        .count()
    {
        0 => shape.nodes_needed.to_string(),
        left_out => format!("{}, without {}", shape.nodes_needed, count(left_out, "pod")),
    }));
    if shapes.iter().any(|shape| shape.nodes_needed_with_manifests > shape.nodes_needed) {
        rows.push(row("  with every manifest running", &|shape| {
            shape.nodes_needed_with_manifests.to_string()
        }));
    }
    let mut header = row("", &|shape| shape.name.clone());
    header[1] += " (now)";
    table("", header, rows)
}

fn misfits(shape: &ShapeReport) -> String {
    let name = printable(&shape.name);
    if shape.misfits.is_empty() {
        return format!("Everything fits on {name}.\n");
    }
    let row = |misfit: &Misfit| {
        let resource = misfit.resource.as_deref().unwrap_or_default();
        let compared = |limit, what| {
            format!(
                "{resource} {} is above the {} {what}",
                amount(&misfit.requests, resource),
                amount(limit, resource)
            )
        };
        let why = match misfit.code {
            MisfitCode::AboveAllocatable => compared(&shape.allocatable, "allocatable"),
            MisfitCode::DaemonSets => compared(&shape.room, "that DaemonSets leave"),
            MisfitCode::VolumeOutOfReach => "its volume cannot be attached there".to_owned(),
            MisfitCode::NeedsLocalSsd => "it selects a node with a local SSD".to_owned(),
            MisfitCode::LabelsOrTaints => {
                "its selector, affinity or tolerations rule the nodes out".to_owned()
            }
        };
        let own = || format!("{} {}", misfit.kind, misfit.name);
        [misfit.workload.clone().unwrap_or_else(own), misfit.code.to_string(), why]
    };
    let mut running_pods: IndexMap<_, usize> = IndexMap::new();
    for misfit in &shape.misfits {
        *running_pods.entry(row(misfit)).or_default() += usize::from(misfit.is_running);
    }
    running_pods.sort_by_key(|_, pods| Reverse(*pods));
    let rows = running_pods
        .into_iter()
        .map(|([workload, code, why], pods)| [workload, pods.to_string(), code, why]);
    let mut text = format!("What does not fit on {name}\n");
    text += &table("  ", ["WORKLOAD", "RUNNING PODS", "CODE", "WHY"], rows);
    let mut cures: BTreeMap<_, usize> = BTreeMap::new();
    for name in shape.misfits.iter().flat_map(|misfit| &misfit.fits_without) {
        *cures.entry((shape.daemon_sets[name].get("cpu"), name)).or_default() += 1;
    }
    let crowded =
        shape.misfits.iter().filter(|misfit| misfit.code == MisfitCode::DaemonSets).count();
    let lines = cures.into_iter().map(|((_, name), cured)| {
        let (requests, name) = (both(&shape.daemon_sets[name]), printable(name));
        format!("  Without DaemonSet {name} ({requests}), {cured} of the {crowded} that DaemonSets crowd out would fit.\n")
    });
    text + &lines.collect::<String>()
}

fn waves(migration: &Migration) -> String {
    let nodes = migration.waves.iter().map(|wave| wave.nodes.len()).sum();
    let rows = migration.waves.iter().zip(1..).map(|(wave, number): (_, usize)| {
        let [number, moves, finishing, staying] =
            [number, wave.moves, wave.finishing, wave.staying.len()].map(|it| it.to_string());
        [number, moves, finishing, staying, wave.nodes.join(" ")]
    });
    let mut text =
        format!("Cordon {}, so that no pod moves twice. Then drain:\n", count(nodes, "node"));
    text += &table("  ", ["WAVE", "MOVE", "WAIT FOR", "STAY", "NODES"], rows);
    let staying = migration.waves.iter().flat_map(|wave| &wave.staying);
    let staying: Vec<_> =
        staying.map(|it| [it.pod.clone(), it.code.to_string(), it.reason.clone()]).collect();
    if !staying.is_empty() {
        text += "\nLeft for you to move\n";
        text += &table("  ", ["POD", "CODE", "REASON"], staying);
    }
    text
}
