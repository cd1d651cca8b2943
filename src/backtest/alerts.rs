//! How often the alerts that people commonly set on `node_exporter` would have fired.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use crate::{
    detect::{CpuTime, IoWork, Rates, Window},
    model::Moment,
};

pub(crate) const RULES: &str = "The common alerts are: steal over 10% across 5m; a disk's reads or \
    writes over 100 ms for 2m; a disk busy over half of the time for 5m.";

#[derive(Debug, Default)]
pub(super) struct Alerts {
    cpu: (Window<CpuTime, 300>, Alert),
    disks: BTreeMap<Arc<str>, (Window<IoWork, 60>, [Alert; 3])>,
    pub steal_fired: usize,
    pub disk_fired: usize,
}

impl Alerts {
    pub(super) fn observe(&mut self, now: Moment, rates: &Rates) {
        let (recent, alert) = &mut self.cpu;
        recent.advance(now, rates.cpu.all);
        let time = recent.sum().unwrap_or_default();
        self.steal_fired += alert.fires(now, time.steal_ratio() > 0.1, Duration::ZERO);

        for disk in &rates.disks {
            let (recent, [reads, writes, busy]) =
                self.disks.entry(Arc::clone(&disk.disk.name)).or_default();
            recent.advance(now, disk.work);
            let work = recent.sum().unwrap_or_default();
            self.disk_fired +=
                reads.fires(now, work.read_await() > Some(0.1), Duration::from_mins(2))
                    + writes.fires(now, work.write_await() > Some(0.1), Duration::from_mins(2))
                    + busy.fires(now, work.busy_time > work.span / 2.0, Duration::from_mins(5));
        }
        if self.disks.len() > rates.disks.len() {
            self.disks.retain(|name, _| rates.disks.iter().any(|it| it.disk.name == *name));
        }
    }
}

#[derive(Debug, Default)]
struct Alert {
    pending_since: Option<Moment>,
    is_firing: bool,
}

impl Alert {
    /// 1 at the moment when it begins to fire.
    fn fires(&mut self, now: Moment, holds: bool, wait: Duration) -> usize {
        self.pending_since = holds.then(|| self.pending_since.unwrap_or(now));
        let is_firing = self.pending_since.is_some_and(|since| now.since(since) >= wait);
        usize::from(!std::mem::replace(&mut self.is_firing, is_firing) && is_firing)
    }
}
