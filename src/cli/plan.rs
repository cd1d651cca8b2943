use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::Result;

use super::{
    args::{Globals, OutputArg},
    ask::AggregatorArg,
    input,
};
use crate::{
    config::{Config, Mode, Policy},
    present::plan_screen,
    rebalance::{self, Plan},
    rpc::client::Queries,
};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    aggregator: AggregatorArg,
    /// Plan from the output of `kubectl get nodes,pods,rs,sts,deploy,jobs,pdb,pv,pvc,csinodes,ns -A -o json` (or yaml); - is standard input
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
    args.output.print(&plan, || plan_screen(&plan, &lesser_modes).text())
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
    let pools = policy.declared_pools().chain(cluster.nodes.iter().map(|node| &*node.pool));
    let modes = pools.map(|it| (it.to_owned(), policy.of_pool(it).mode));
    Ok((rebalance::plan(&cluster, &policy), below(policy.mode, modes)))
}

fn below(top: Mode, by_pool: impl Iterator<Item = (String, Mode)>) -> BTreeMap<String, Mode> {
    by_pool.filter(|(_, mode)| *mode < top).collect()
}
