//! The checks of a cluster. One that cannot be made says so, and the others go on.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{certificate, platform, rights};
use crate::{
    cli::{args::Globals, ask::AggregatorArg},
    cluster::{Cluster, Daemons, PodSurvey, Release, WriteError},
    config::{Config, Mode, parse_with_digest},
    model::text::count,
    present::{Check, Level, Overview, checkup},
    rebalance::view::Node,
    rpc::client::Queries,
};

struct Checks(Vec<Check>);

impl Checks {
    fn with<T>(&mut self, check: &str, read: Result<T>) -> Option<T> {
        let unchecked = |error| {
            let error = WriteError::Failed(error);
            let message = if error.is_forbidden() {
                "Not checked, since it takes an admin's rights.".to_owned()
            } else {
                format!("Not checked: {:#}", anyhow::Error::from(error))
            };
            self.0.push(Level::Warning.of(check, message));
        };
        read.map_err(unchecked).ok()
    }

    fn add(&mut self, check: &str, made: Result<impl IntoIterator<Item = Check>>) {
        let made = self.with(check, made);
        self.0.extend(made.into_iter().flatten());
    }
}

pub(super) async fn check(
    cluster: &Cluster,
    aggregator: &AggregatorArg,
    own_config: &Config,
    globals: &Globals,
) -> Vec<Check> {
    let nodes = match cluster.list_nodes(None).await {
        Ok(nodes) => nodes,
        Err(error) => {
            return vec![Level::Failure.of("cluster", format!("Cannot list Nodes: {error:#}"))];
        }
    };
    let mut checks = Checks(Vec::new());
    let daemons = checks.with("daemon-sets", cluster.list_daemon_sets(None).await);
    // Whoever is on call may list only those of partywall's own namespace.
    let own = match daemons {
        Some(_) => None,
        None => checks
            .with("config and rights", cluster.list_daemon_sets(Some(cluster.namespace())).await),
    };
    let survey = checks.with("autoscaler", cluster.survey_pods().await);
    let is_wanted =
        |it: &&Release| globals.locator.namespace.as_ref().is_none_or(|ns| *ns == it.namespace);
    let release = daemons.iter().chain(&own).flatten().flat_map(|it| &it.release).find(is_wanted);

    let (mut config, mut applied_digest) = (own_config.clone(), None);
    if let Some(release) = release {
        if let Some(text) = checks.with("config", cluster.config_of(release).await) {
            match parse_with_digest(&text) {
                Ok((installed, digest)) => (config, applied_digest) = (installed, Some(digest)),
                Err(error) => checks.0.push(Level::Failure.of("config", format!("{error:#}"))),
            }
        }
    } else if daemons.is_some() {
        checks.0.push(Level::Warning.of("agents", "partywall's DaemonSet is not installed here."));
    }
    if release.is_some() || daemons.is_none() || aggregator.is_given() {
        let overview = aggregator.ask_in(cluster, globals, Queries::overview).await;
        config.mode = overview.as_ref().map_or(config.mode, |overview| overview.mode);
        checks.0.push(of_the_aggregator(&overview));
        checks.0.extend(overview.iter().flat_map(upkeep));
        if let (Ok(overview), Some(applied)) = (&overview, applied_digest) {
            checks.0.extend(overview.config.progress_toward(&applied));
        }
        if let Ok(Overview { nodes: heard, blockers, .. }) = &overview {
            let fresh: BTreeSet<_> =
                heard.iter().filter(|it| it.fresh).map(|it| it.name.clone()).collect();
            checks.0.push(checkup::agents(&nodes, &fresh, "reports"));
            checks.0.extend(checkup::blind_spots(heard, jiff::Timestamp::now().as_second()));
            checks.0.extend(blockers.iter().map(checkup::blocker));
        } else if let Some(survey) = &survey {
            checks.0.push(checkup::agents(&nodes, &survey.nodes_with_an_agent, "is Ready"));
        }
    }
    checks.0.extend(survey.as_ref().and_then(|it| platform::pending_agents(&it.pending_agents)));
    checks.0.extend(platform::unmeasured(&nodes));
    if let Some(release) = release {
        checks.add("platform", platform::refused_agents(cluster, release).await);
        checks.add("rights", rights::check(cluster, release, &config).await);
        checks.add("certificate", certificate::check(cluster, release).await);
        if config.mode == Mode::Observe {
            checks.0.extend(platform::old_marks(&nodes));
        }
    } else if daemons.is_some() {
        checks.add("platform", platform::host_mounts(cluster).await.map(Some));
    }
    if let Some(node) = nodes.iter().find(|node| node.can_run_an_agent()) {
        let mode = release.map(|_| config.mode);
        checks.add("platform", platform::node_writes(cluster, node, mode).await);
    }
    of_other_workloads(&mut checks, cluster, &config, &nodes, survey, daemons).await;
    checks.0
}

/// Of an aggregator that has no cluster around it.
pub(super) fn standalone(overview: &Result<Overview>) -> Vec<Check> {
    let blockers = overview.iter().flat_map(|it| &it.blockers).map(checkup::blocker);
    [of_the_aggregator(overview)]
        .into_iter()
        .chain(overview.iter().flat_map(upkeep))
        .chain(blockers)
        .collect()
}

fn upkeep(Overview { pools, config, upkeep, .. }: &Overview) -> Vec<Check> {
    let with_nodes: Vec<_> = pools.iter().filter(|it| it.nodes > 0).map(|it| &*it.name).collect();
    let refusals = config.refusals_in_words().into_iter().map(|it| Level::Failure.of("config", it));
    let delays = config.delays_in_words().into_iter().map(|it| Level::Warning.of("config", it));
    refusals.chain(delays).chain(upkeep.checks(&with_nodes)).collect()
}

pub(super) async fn test_notice(aggregator: &AggregatorArg, globals: &Globals) -> Vec<Check> {
    let fail = |why: String| Level::Failure.of("notice", why);
    let answer = match aggregator.ask(globals, Queries::send_a_test_notice).await {
        Ok(Ok(answer)) => answer,
        Ok(Err(why)) => return vec![fail(format!("None was sent: {why}."))],
        Err(error) => return vec![fail(format!("None was sent: {error:#}."))],
    };
    let delivered = answer
        .delivered
        .iter()
        .map(|it| Level::Ok.of("notice", format!("The receiver {it} took it.")));
    let mut checks: Vec<_> = delivered.chain(answer.failures.into_iter().map(fail)).collect();
    if checks.is_empty() {
        checks
            .push(fail("None was sent, since the config has no receiver under notify.".to_owned()));
    }
    checks
}

/// Autoscalers, and DaemonSets that the hard taint keeps out.
async fn of_other_workloads(
    checks: &mut Checks,
    cluster: &Cluster,
    config: &Config,
    nodes: &[Node],
    survey: Option<PodSurvey>,
    daemons: Option<Vec<Daemons>>,
) {
    let class = &config.placeholders.priority_class;
    let priority = if config.makes_room() {
        checks.with("placeholders", cluster.priority_of(class).await)
    } else {
        None
    };
    if priority == Some(None) {
        let message = format!("There is no PriorityClass {class}.");
        checks.0.push(Level::Failure.of("placeholders", message));
    }
    if let Some(survey) = survey {
        let (autoscalers, selecting) = (&survey.autoscalers, &survey.selecting_by_verdict);
        checks.0.extend(checkup::autoscaling(nodes, autoscalers, selecting, priority.flatten()));
    }
    if let Some(daemons) = daemons {
        let templates: Vec<_> = daemons.iter().map(|it| &it.template).collect();
        checks.0.push(checkup::daemon_sets(&templates));
    }
}

fn of_the_aggregator(answer: &Result<Overview>) -> Check {
    match answer {
        Ok(Overview { mode, pools, .. }) => {
            let pools = count(pools.len(), "pool");
            Level::Ok.of("aggregator", format!("It answers, in mode {mode}, for {pools}."))
        }
        Err(error) => Level::Failure.of("aggregator", format!("{error:#}")),
    }
}
