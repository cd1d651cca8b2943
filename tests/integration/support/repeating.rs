use std::{
    sync::mpsc::{self, RecvTimeoutError},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use super::api::Api;

/// Work that repeats on a thread of its own, until this is dropped.
pub(crate) struct Repeating(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl Repeating {
    pub(crate) fn every(period: Duration, mut work: impl FnMut() + Send + 'static) -> Self {
        let (alive, dropped) = mpsc::channel();
        let thread = thread::spawn(move || {
            let mut due = Instant::now();
            while dropped.recv_timeout(due - Instant::now()) == Err(RecvTimeoutError::Timeout) {
                work();
                due += period;
            }
        });
        Self(Some((alive, thread)))
    }
}

impl Drop for Repeating {
    fn drop(&mut self) {
        let (alive, thread) = self.0.take().unwrap();
        drop(alive);
        assert!(thread.join().is_ok() || thread::panicking(), "work in the background has failed");
    }
}

impl Api {
    /// One that the control plane lacks.
    pub(crate) fn play_a_controller(
        &self,
        mut reconcile: impl FnMut(&Self) + Send + 'static,
    ) -> Repeating {
        let api = self.clone();
        Repeating::every(Duration::ZERO, move || {
            thread::sleep(Duration::from_millis(300));
            reconcile(&api);
        })
    }
}
