//! A controller that the control plane lacks, played by a loop until it is dropped.

use std::{
    sync::mpsc::{self, RecvTimeoutError, Sender},
    thread::{self, JoinHandle},
    time::Duration,
};

use super::api::Api;

pub(crate) struct StandIn(Option<(Sender<()>, JoinHandle<()>)>);

impl StandIn {
    pub(crate) fn start(api: &Api, mut reconcile: impl FnMut(&Api) + Send + 'static) -> Self {
        let (api, (stop, stopped)) = (api.clone(), mpsc::channel());
        let thread = thread::spawn(move || {
            while stopped.recv_timeout(Duration::from_millis(300)) == Err(RecvTimeoutError::Timeout)
            {
                reconcile(&api);
            }
        });
        Self(Some((stop, thread)))
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        let (stop, thread) = self.0.take().unwrap();
        drop(stop);
        assert!(thread.join().is_ok() || thread::panicking(), "a stand-in has failed");
    }
}
