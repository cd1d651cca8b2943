//! Whether each role's service account may do what its mode asks of it.

use anyhow::Result;

use crate::{
    cluster::{Cluster, Release, Right},
    config::{Config, Mode},
    present::{Check, Level},
};

/// Verbs and resources, both with spaces between them, and the namespace and name that they are for.
type Rule<'a> = (&'a str, &'a str, Option<&'a str>, Option<&'a str>);

pub(super) async fn check(
    cluster: &Cluster,
    release: &Release,
    config: &Config,
) -> Result<Vec<Check>> {
    let (mut checks, mode) = (Vec::new(), config.mode);
    let accounts = [release.agent_account.clone(), cluster.aggregator_account(release).await?];
    for (account, rules) in accounts.iter().zip(needs(release, config)) {
        let mut lacking = Vec::new();
        for (_, (verbs, resources, namespace, name)) in
            rules.into_iter().filter(|(applies, _)| *applies)
        {
            for (verb, resource) in
                verbs.split(' ').flat_map(|verb| resources.split(' ').map(move |it| (verb, it)))
            {
                let right = Right { verb, resource, namespace, name };
                if !cluster.may(&release.namespace, account, right).await? {
                    lacking.push(format!("{verb} {resource}"));
                }
            }
        }
        if mode == Mode::Observe {
            checks.extend(left_over(cluster, release, account).await?);
        }
        let account = format!("{}/{account}", release.namespace);
        checks.push(if lacking.is_empty() {
            Level::Ok.of("rights", format!("{account} has those of mode {mode}."))
        } else {
            let lacking = lacking.join(", ");
            Level::Failure
                .of("rights", format!("{account} may not {lacking}, which its config needs."))
        });
    }
    Ok(checks)
}

/// `kubectl apply` deletes no role, so those of a higher mode can outlast it.
async fn left_over(cluster: &Cluster, release: &Release, account: &str) -> Result<Option<Check>> {
    let namespace = &release.namespace;
    for (verb, resource) in [("patch", "nodes"), ("create", "pods/eviction")] {
        let right = Right { verb, resource, namespace: None, name: None };
        if cluster.may(namespace, account, right).await? {
            let message = format!(
                "{namespace}/{account} may still {verb} {resource}, which mode observe does not need. \
                 Delete the roles of the mode from before."
            );
            return Ok(Some(Level::Warning.of("rights", message)));
        }
    }
    Ok(None)
}

/// Of the agent, and of the aggregator.
fn needs<'a>(release: &'a Release, config: &Config) -> [Vec<(bool, Rule<'a>)>; 2] {
    const LEASES: &str = "leases.coordination.k8s.io";
    const EVENTS: &str = "events.events.k8s.io";
    let (own, is_secure) = (Some(&*release.namespace), !release.is_plaintext);
    let (acts, moves) = (config.mode != Mode::Observe, config.mode == Mode::Rebalance);
    let remedies = config.remedies_anywhere();
    let replaces = remedies.replace_node.is_some();
    let replacers = "nodeclaims.karpenter.sh nodehealthchecks.remediation.medik8s.io";
    let catalogue =
        "pods namespaces persistentvolumes persistentvolumeclaims csinodes.storage.k8s.io";
    let workloads = "replicasets.apps statefulsets.apps jobs.batch replicationcontrollers poddisruptionbudgets.policy";
    let agones = "fleets.agones.dev gameserversets.agones.dev gameservers.agones.dev";
    let reviews = "tokenreviews.authentication.k8s.io subjectaccessreviews.authorization.k8s.io";
    let both = [
        (true, ("get list watch", "nodes", None, None)),
        (acts, ("patch", "nodes nodes/status", None, None)),
    ];
    let agent = [
        (true, ("list watch", "endpointslices.discovery.k8s.io", own, None)),
        (is_secure, ("create", "reports.partywall.io", None, None)),
        (acts, ("create", EVENTS, Some("default"), None)),
    ];
    let aggregator = [
        (true, ("list watch", catalogue, None, None)),
        (true, ("list watch", workloads, None, None)),
        (true, ("list watch", agones, None, None)),
        (acts, ("patch", "gameservers.agones.dev", None, None)),
        (is_secure, ("create", reviews, None, None)),
        (acts, ("create", EVENTS, None, None)),
        (true, ("create", "configmaps", own, None)),
        (acts, ("list watch update", "configmaps", own, Some("partywall-ledger"))),
        (true, ("list watch update", "configmaps", own, Some("partywall-history"))),
        (true, ("list watch update", "configmaps", own, Some("partywall-exposures"))),
        (true, ("list watch update", "configmaps", own, Some("partywall-notices"))),
        (true, ("list watch", "configmaps", own, Some("partywall-freeze"))),
        (true, ("create", LEASES, own, None)),
        (true, ("get update", LEASES, own, Some("partywall-aggregator"))),
        (config.marks_pods(), ("patch", "pods/status", None, None)),
        (moves, ("get", "pods", None, None)),
        (moves, ("create", "pods/eviction", None, None)),
        (moves, ("delete", "gameservers.agones.dev", None, None)),
        (config.makes_room(), ("create delete", "pods", own, None)),
        (remedies.surge, ("list watch", "deployments.apps", None, None)),
        (remedies.surge && moves, ("get patch", "deployments.apps", None, None)),
        (remedies.resize && moves, ("patch", "pods/resize", None, None)),
        (replaces, ("list watch", replacers, None, None)),
        (replaces && moves, ("get patch", "nodeclaims.karpenter.sh", None, None)),
        (replaces && moves, ("create", "replacements.partywall.io", None, None)),
    ];
    [[&both[..], &agent].concat(), [&both[..], &aggregator].concat()]
}
