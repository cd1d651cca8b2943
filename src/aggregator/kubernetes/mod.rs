//! What the aggregator does only on Kubernetes.

mod api_health;
mod breach_events;
pub(crate) mod events;
pub(crate) mod leader;
pub(crate) mod watches;

pub(crate) use breach_events::{Breach, BreachEvents};
pub(crate) use watches::keep_watching;
