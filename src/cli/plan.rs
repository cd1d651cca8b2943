use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use anyhow::Result;

use super::{
    args::{Globals, OutputArg},
    ask::AggregatorArg,
    input,
    output::{or_dash, table},
};
use crate::{
    config::{Config, Mode, Policy},
    model::text::printable,
    rebalance::{self, Plan, Step},
    rpc::client::Queries,
};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    aggregator: AggregatorArg,
    /// Plan from the output of `kubectl get nodes,pods,rs,sts,deploy,pdb,pv,pvc,csinodes,ns -A -o json` (or yaml); - is standard input
    #[arg(long, value_name = "FILE")]
    snapshot: Option<PathBuf>,
    #[command(flatten)]
    output: OutputArg,
}

pub(super) async fn run(args: Args, config: &Config, globals: &Globals) -> Result<()> {
    let (plan, lesser_modes) = if let Some(path) = &args.snapshot {
        from_a_snapshot(path, config)?
    } else {
        let both = async |it: &mut Queries| Ok((it.plan().await?, it.pools().await?));
        let (plan, overview) = args.aggregator.ask(globals, both).await?;
        (plan, below(overview.mode, overview.pools.into_iter().map(|it| (it.name, it.mode))))
    };
    args.output.print(&plan, || render(&plan, &lesser_modes))
}

fn from_a_snapshot(path: &Path, config: &Config) -> Result<(Plan, BTreeMap<String, Mode>)> {
    let cluster = input::snapshot(path, config)?;
    if cluster.pods.is_empty() {
        tracing::warn!("no move can be planned, since {}", input::NO_PODS);
    }
    let policy = Policy::resolve(config);
    for key in policy.capped_rules() {
        tracing::warn!("the top level of the config allows less than {key}, and decides");
    }
    let modes = policy.declared_pools().map(|it| (it.to_owned(), policy.of_pool(it).mode));
    Ok((rebalance::plan(&cluster, &policy), below(policy.mode, modes)))
}

fn below(top: Mode, by_pool: impl Iterator<Item = (String, Mode)>) -> BTreeMap<String, Mode> {
    by_pool.filter(|(_, mode)| *mode < top).collect()
}

/// Grouped by pool. What concerns a zone or the whole cluster comes first.
pub(super) fn render(plan: &Plan, lesser_modes: &BTreeMap<String, Mode>) -> String {
    let all = plan.steps.iter().chain(&plan.refused);
    let pools: BTreeSet<_> = all.map(|step| step.pool.as_deref()).collect();
    if pools.is_empty() && plan.blockers.is_empty() {
        return "Nothing to do: no node is marked as breached.\n".to_owned();
    }
    let groups = pools.into_iter().map(|pool| {
        let rows = |steps: &[Step]| {
            let steps = steps.iter().filter(|step| step.pool.as_deref() == pool);
            let row = |step: &Step| {
                let [node, pod, to] =
                    [&step.node, &step.pod, &step.to].map(|it| or_dash(it.as_ref()));
                [step.action.to_string(), node, pod, to, step.code.to_string(), step.sentence()]
            };
            steps.map(row).collect::<Vec<_>>()
        };
        let caveat = match pool.and_then(|pool| lesser_modes.get(pool)) {
            Some(Mode::Observe) => " (mode observe: this is only shown)",
            Some(Mode::Taint) => " (mode taint: its moves are only shown)",
            Some(Mode::Rebalance) | None => "",
        };
        let mut text = pool
            .map_or("Cluster\n".to_owned(), |pool| format!("Pool {}{caveat}\n", printable(pool)));
        let (steps, refused) = (rows(&plan.steps), rows(&plan.refused));
        if !steps.is_empty() {
            text += &table("  ", ["ACTION", "NODE", "POD", "TO", "CODE", "REASON"], steps);
        }
        if !refused.is_empty() {
            let rows = refused.into_iter().map(|[a, n, p, _, c, r]| [a, n, p, c, r]);
            text += &table("  ", ["REFUSED", "NODE", "POD", "CODE", "REASON"], rows);
        }
        text
    });
    let blockers = (!plan.blockers.is_empty()).then(|| blockers(&plan.blockers));
    groups.chain(blockers).collect::<Vec<_>>().join("\n")
}

pub(super) fn blockers(blockers: &[Step]) -> String {
    let row =
        |step: &Step| [or_dash(step.node.as_ref()), step.code.to_string(), step.reason.clone()];
    format!("Blocked\n{}", table("  ", ["NODE", "CODE", "WHAT TO DO"], blockers.iter().map(row)))
}
