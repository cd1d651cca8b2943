//! What an operator sees: the command line, the page, the history, notices, the alerts and the backtest.

mod alerts;
mod backtest;
mod commands;
mod dashboard;
mod history;
mod hosted_prometheus;
mod notices;
mod on_call;
mod orders;
mod owners;
mod page;
mod stream;

/// Harmless only where it stays text.
const MARKUP: &str = "<img src=x onerror=alert(1)><script>alert(2)</script>";

#[track_caller]
fn expect(printed: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(printed.contains(part), "no {part:?} in {printed}"));
}
