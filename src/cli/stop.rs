use std::time::Duration;

use anyhow::Result;

/// Ends on SIGTERM or Ctrl-C, or after `limit`. The handlers are in place once this returns.
pub(super) fn requested(limit: Option<Duration>) -> Result<impl Future<Output = ()>> {
    let signal = signal()?;
    // The sample that falls due at the limit is still taken.
    let limit = limit.unwrap_or(Duration::MAX).saturating_add(Duration::from_millis(50));
    Ok(async move {
        tokio::select! {
            name = signal => tracing::info!("stopping on {name}"),
            () = tokio::time::sleep(limit) => {}
        }
    })
}

#[cfg(unix)]
fn signal() -> Result<impl Future<Output = &'static str>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => "SIGTERM",
            _ = interrupt.recv() => "SIGINT",
        }
    })
}

#[cfg(windows)]
fn signal() -> Result<impl Future<Output = &'static str>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
        "Ctrl-C"
    })
}
