//! What `pause`, `quarantine`, `drain` and `freeze` share.

use std::time::Duration;

use super::order_target::OrderTarget;
use crate::{
    config::parse_duration,
    model::{Order, OrderKind},
};

const LONGEST: Duration = Duration::from_hours(365 * 24);

#[derive(Debug, Default, clap::Args)]
pub(super) struct OrderArgs {
    /// End by itself after this long, such as 2h [default: never]
    #[arg(long = "for", value_name = "DURATION", value_parser = length)]
    length: Option<Duration>,
    /// Why, for whoever finds it
    #[arg(long, value_name = "TEXT", value_parser = reason)]
    reason: Option<String>,
}

impl OrderArgs {
    pub(super) async fn order(&self, action: OrderKind, target: &OrderTarget) -> Order {
        let by = target.user().await.map(|name| name.chars().take(Order::LONGEST_TEXT).collect());
        let now = target.now().await;
        let until = self.length.map(|length| now + length.as_secs().cast_signed());
        Order { action, by, reason: self.reason.clone(), since: Some(now), until }
    }
}

fn length(text: &str) -> Result<Duration, String> {
    let length = parse_duration(text)?;
    let is_within = (Duration::from_secs(1)..=LONGEST).contains(&length);
    is_within.then_some(length).ok_or_else(|| "it must be between 1s and 365d".to_owned())
}

fn reason(text: &str) -> Result<String, String> {
    let is_within = (1..=Order::LONGEST_TEXT).contains(&text.trim().chars().count());
    let limit = || format!("it must have from 1 to {} characters", Order::LONGEST_TEXT);
    is_within.then(|| text.trim().to_owned()).ok_or_else(limit)
}
