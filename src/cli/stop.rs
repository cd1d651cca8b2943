use std::time::Duration;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};

/// Ends on SIGTERM or SIGINT, or after `limit`. The handlers are in place once this returns.
pub(super) fn requested(limit: Option<Duration>) -> Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    // The sample that falls due at the limit is still taken.
    let limit = limit.unwrap_or(Duration::MAX).saturating_add(Duration::from_millis(50));
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => tracing::info!("stopping on SIGTERM"),
            _ = interrupt.recv() => tracing::info!("stopping on SIGINT"),
            () = tokio::time::sleep(limit) => {}
        }
    })
}
