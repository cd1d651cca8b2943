//! Keeps the history and the notices, and shares them between replicas.

mod incidents;
mod keeper;
mod notice_keeper;
mod notices;

pub(crate) use keeper::HistoryKeeper;
pub(crate) use notice_keeper::{NoticeKeeper, StoredOutbox};
