//! Reads the table of profiles that version 1 of the verdict annotation can hold for a slow disk.

use serde::{Deserialize, Serialize};

use super::{
    learned::Baseline,
    saved::{SavedDisk, SavedDisks},
    sustained::SustainedLoad,
    usual_load::OtherDisks,
};
use crate::detect::neighbours::disk::{counters::DiskIdentity, rates::IoWork};

const WINDOW_SECONDS: f64 = 5.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct DiskProfiles {
    name: String,
    /// As `model/serial/sectors`.
    identity: String,
    /// The most recently used first.
    profiles: Vec<Profile>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Profile {
    windows: u32,
    deep: bool,
    shape: Shape,
    iops: f64,
    busy: f64,
    latency: Latency,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Shape {
    request_bytes: f64,
    write_share: f64,
    flush_share: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Latency {
    /// The natural logarithm of seconds.
    typical: f64,
}

impl DiskProfiles {
    /// Learns each profile as the work that it stands for.
    pub(crate) fn to_baselines(&self) -> SavedDisks {
        let mut baseline = Baseline::default();
        for profile in self.profiles.iter().rev() {
            let work = profile.work();
            baseline.ceiling.note_delivery(&work, Some(&work));
            if profile.deep {
                baseline.sustained = SustainedLoad::of(Some(work));
            } else {
                baseline.cost.learn(&work, 1.0);
                baseline.ceiling.learn(&work);
                baseline.usual.learn(&work, OtherDisks::default());
                baseline.sustained.learn(&work);
            }
        }
        baseline.cost.refit();
        let saved = SavedDisk::of(&self.disk_identity(), &baseline);
        let disks = saved.map(|saved| (self.name.clone(), saved)).into_iter().collect();
        SavedDisks { disks }
    }

    fn disk_identity(&self) -> DiskIdentity<'_> {
        let (rest, sectors) = self.identity.rsplit_once('/').unwrap_or_default();
        let (model, serial) = rest.rsplit_once('/').unwrap_or_default();
        let known = |text| Some(text).filter(|text: &&str| !text.is_empty());
        DiskIdentity { model: known(model), serial: known(serial), sectors: sectors.parse().ok() }
    }
}

impl Profile {
    fn work(&self) -> IoWork {
        let span = f64::from(self.windows) * WINDOW_SECONDS;
        let requests = self.iops * span;
        let writes = requests * self.shape.write_share;
        let (reads, latency) = (requests - writes, self.latency.typical.exp());
        IoWork {
            span,
            reads,
            read_bytes: reads * self.shape.request_bytes,
            read_time: reads * latency,
            writes,
            write_bytes: writes * self.shape.request_bytes,
            write_time: writes * latency,
            flushes: requests * self.shape.flush_share,
            busy_time: self.busy * span,
            ..IoWork::default()
        }
    }
}
