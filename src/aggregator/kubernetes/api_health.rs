//! Asks the API server whether it is there. A watch that has gone quiet does not tell.

use std::{convert::Infallible, time::Duration};

use tokio::time::{sleep, timeout};

use crate::aggregator::Hub;
use crate::{cluster::Cluster, rebalance::view::ApiOutage};

const BETWEEN_PROBES: Duration = Duration::from_secs(3);
const ONE_PROBE: Duration = Duration::from_secs(5);

pub(crate) async fn keep_probing(hub: &Hub, cluster: &Cluster) -> Infallible {
    let (mut since, mut failures) = (hub.now(), 0);
    loop {
        let error = match timeout(ONE_PROBE, cluster.probe()).await {
            Ok(Ok(date)) => {
                // Orders are dated by its clock, so that is the one to end them by.
                if let Some(date) = date {
                    hub.clock.follow(date);
                }
                None
            }
            Ok(Err(error)) => Some(error.root_cause().to_string()),
            Err(_) => Some(format!("no answer in {ONE_PROBE:?}")),
        };
        if let Some(error) = error {
            failures += 1;
            // One failure may be a connection that was closed.
            if failures > 1 {
                hub.update_api_outage(Some(ApiOutage { since, error }));
            }
        } else {
            (since, failures) = (hub.now(), 0);
            hub.update_api_outage(None);
        }
        sleep(BETWEEN_PROBES).await;
    }
}
