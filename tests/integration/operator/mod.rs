//! What an operator sees: the command line, the page, the alerts and the backtest.

mod alerts;
mod backtest;
mod commands;
mod hosted_prometheus;
mod page;

/// Harmless only where it stays text.
const MARKUP: &str = "<img src=x onerror=alert(1)><script>alert(2)</script>";
