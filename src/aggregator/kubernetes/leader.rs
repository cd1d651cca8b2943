//! Contends for the Lease. It has a thread and a connection of its own, so that no flood of
//! reports or pods can make it late.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use tokio::{
    runtime,
    sync::oneshot,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::aggregator::Hub;
use crate::{
    cluster::{Cluster, Locator, WriteError},
    rebalance::election::Election,
};

/// Leaves time for another try before the holder's deadline.
const ONE_TRY: Duration = Duration::from_secs(4);

/// Ends after `stop`, once the Lease is given up.
pub(crate) async fn contend(
    hub: Arc<Hub>,
    locator: Locator,
    stop: CancellationToken,
) -> Result<()> {
    let (finish, finished) = oneshot::channel();
    let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
    let contend = async move {
        let cluster = Cluster::connect(&locator).await?;
        let host = sysinfo::System::host_name().unwrap_or_default();
        let name = format!("{host}_{:016x}", fastrand::u64(..));
        let mut election = Election::new(name, hub.policy().mode);
        tracing::info!(identity = election.identity, "contending for the Lease");
        stop.run_until_cancelled(keep_trying(&hub, &cluster, &mut election)).await;
        let _ = timeout(ONE_TRY, resign(&cluster, &election.identity)).await;
        Ok(())
    };
    let thread = std::thread::Builder::new().name("lease".to_owned());
    thread.spawn(move || finish.send(runtime.block_on(contend)))?;
    finished.await.context("the thread that holds the Lease has failed")?
}

async fn keep_trying(hub: &Hub, cluster: &Cluster, election: &mut Election) {
    // One that cannot see the cluster should leave the Lease to one that can.
    hub.first_plan().await;
    let mut led = false;
    hub.leadership.note_a_renewal(hub.now());
    loop {
        election.follow(hub.policy().mode);
        match timeout(ONE_TRY, try_once(hub, cluster, election)).await {
            Ok(Ok(()) | Err(WriteError::Conflict)) => {}
            Ok(Err(WriteError::Failed(error))) => {
                tracing::warn!("cannot take the Lease: {error:#}");
            }
            Err(_) => tracing::warn!("cannot take the Lease: no answer in {ONE_TRY:?}"),
        }
        hub.leadership.hold_until(election.leads_until());
        let leads = hub.leads();
        if leads && !led {
            tracing::info!("this replica now leads");
            hub.plan_is_stale.notify_one();
        } else if led && !leads {
            tracing::warn!("this replica no longer leads");
        }
        led = leads;
        sleep(election.rest(hub.now())).await;
    }
}

async fn try_once(hub: &Hub, cluster: &Cluster, election: &mut Election) -> Result<(), WriteError> {
    let read = cluster.read_lease().await?;
    let now = hub.now();
    if election.may_claim(now, read.lease().as_ref()) {
        cluster.write_lease(read, Some(&election.identity)).await?;
        election.claimed(now);
        hub.leadership.note_a_renewal(now);
    } else if let Some(renewed) = election.renewed_by_another() {
        hub.leadership.note_a_renewal(renewed);
    }
    Ok(())
}

async fn resign(cluster: &Cluster, identity: &str) -> Result<(), WriteError> {
    let read = cluster.read_lease().await?;
    let holds = read.lease().is_some_and(|lease| lease.holder.as_deref() == Some(identity));
    if holds { cluster.write_lease(read, None).await } else { Ok(()) }
}
