//! An agent's latest report, as the aggregator keeps it.

use prost::Message;

use crate::{model::Moment, rpc::v1};

#[derive(Debug)]
pub(super) struct LatestReport {
    pub at: Moment,
    pub without_signals: v1::Report,
    /// All that it rests on was measured since its agent last came back.
    pub is_all_new: bool,
    pub steal_ratio: Option<f64>,
    /// Encoded, since they are most of a report and are seldom asked for.
    signals: Option<Box<[u8]>>,
}

impl LatestReport {
    pub(super) fn new(at: Moment, mut report: v1::Report, is_all_new: bool) -> Self {
        let signals = report.signals.take();
        Self {
            at,
            is_all_new,
            without_signals: report,
            steal_ratio: signals.as_ref().and_then(|signals| signals.cpu_steal_ratio),
            signals: signals.map(|signals| signals.encode_to_vec().into()),
        }
    }

    pub(super) fn whole(&self) -> v1::Report {
        let signals = self.signals.as_deref().and_then(|bytes| v1::Signals::decode(bytes).ok());
        v1::Report { signals, ..self.without_signals.clone() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_comes_back_as_it_was_sent() {
        let disks = vec![v1::Disk { read_iops: Some(0.0), ..v1::Disk::default() }];
        let full = v1::Signals { cpu_steal_ratio: Some(0.1), disks, ..v1::Signals::default() };
        for signals in [None, Some(v1::Signals::default()), Some(full)] {
            let report = v1::Report { state: v1::State::Ok.into(), signals, ..<_>::default() };
            assert_eq!(LatestReport::new(Moment::START, report.clone(), true).whole(), report);
        }
    }
}
