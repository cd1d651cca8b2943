//! The whole machine's stalls. They name no cause, but others are judged by them.

use crate::{
    detect::{
        Assessment, ByResource, Window,
        detector::{Detector, Sample},
        stall::StallTime,
    },
    model::{Gauge, Reading, Resource, Signal},
};

const GAUGES: ByResource<Gauge> = [Gauge::CpuPressure, Gauge::IoPressure, Gauge::MemoryPressure];

#[derive(Debug, Default)]
pub(super) struct PressureDetector(ByResource<Window<StallTime>>);

impl Detector for PressureDetector {
    fn observe(&mut self, &Sample { now, rates, .. }: &Sample, seen: &mut Assessment) {
        for (at, &resource) in Resource::WITH_PRESSURE.iter().enumerate() {
            self.0[at].advance(now, rates.pressure[at]);
            let Some(time) = self.0[at].sum() else { continue };
            seen.signals.pressure.push(time.of_the_machine(resource));
            seen.signals.readings.push(Reading::of(GAUGES[at], time.some_ratio()));
            if resource == Resource::Io {
                // One task that waits all the time shows as one CPU's part of the machine's pressure.
                let least = 0.25 / rates.cpu.each.len().max(1) as f64;
                seen.masks.nothing_waits_for_io = time.some_ratio() < least;
            }
        }
        seen.note_signal(Signal::Pressure, !seen.signals.pressure.is_empty());
    }
}
