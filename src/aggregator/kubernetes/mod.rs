//! What the aggregator does only on Kubernetes.

mod event_queue;
pub(crate) mod events;
pub(crate) mod leader;
mod loss_events;
mod pod_marks;
pub(crate) mod watches;

pub(crate) use event_queue::EventQueue;
pub(crate) use watches::keep_watching;
