//! Keeps the history and the notices, and shares them between replicas.

mod incidents;
mod keeper;
mod notice_keeper;
mod notices;
mod stores;

pub(crate) use stores::{NoticeStore, Store, StoredOutbox};
