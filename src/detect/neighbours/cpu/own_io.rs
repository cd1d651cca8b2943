//! A hypervisor that moves the node's data on the node's own cores books that work as steal. It would
//! follow the work to any other node.

use crate::{
    detect::{
        neighbours::disk::{DiskRates, IoWork},
        window::Window,
    },
    model::Moment,
};

const BYTES_FOR_A_CPU: f64 = 500e6;
const REQUESTS_FOR_A_CPU: f64 = 500e3;
const MOST_CPUS: f64 = 0.5;

/// Twice the usual window, since writeback comes in waves.
#[derive(Debug, Default)]
pub(super) struct OwnIo(Window<IoWork, 10>);

impl OwnIo {
    /// Returns how many CPUs of steal the node's own I/O can explain.
    pub(super) fn observe(&mut self, now: Moment, disks: &[DiskRates]) -> f64 {
        let works = disks.iter().filter_map(|disk| disk.work);
        self.0.advance(now, works.reduce(|all, one| IoWork { span: one.span, ..all + one }));
        self.0.sum().map_or(0.0, |work| {
            let bytes = work.read_bytes + work.write_bytes;
            ((bytes / BYTES_FOR_A_CPU + work.requests() / REQUESTS_FOR_A_CPU) / work.span)
                .min(MOST_CPUS)
        })
    }
}
