use std::{fs, path::Path};

use super::v1;
use crate::{
    config::Config,
    detect::Monitor,
    host::{Sampler, recording::Playback},
};

#[test]
fn every_report_from_every_recording_is_within_the_bounds() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    let folders = fs::read_dir(fixtures).unwrap().flatten().flat_map(|it| fs::read_dir(it.path()));
    let files = folders.flatten().flatten().map(|file| file.path());
    let (config, mut findings) = (Config::default(), 0);
    for file in files.filter(|file| file.to_string_lossy().contains(".jsonl")) {
        let mut playback = Playback::open(&file).unwrap();
        let (mut sampler, mut monitor) = (Sampler::new(&config), Monitor::new(&config, 0));
        while let Some(now) = playback.advance().unwrap() {
            let counters = sampler.sample(&mut playback.files, now, monitor.wanted(now));
            monitor.sample(counters);
            let report = v1::Report::of(&monitor.status().report);
            assert_eq!(report.check(), Ok(()), "{}: {report:?}", file.display());
            findings += report.findings.len();
        }
    }
    assert!(findings > 500);
}
