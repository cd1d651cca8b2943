use std::{
    borrow::Cow, collections::BTreeSet, fs::File, io::Write, mem, path::Path, time::Duration,
};

use anyhow::{Result, ensure};
use flate2::{Compression, write::GzEncoder};

use super::{
    Files,
    format::{Line, RecordedProbe, VERSION, is_gzip},
};
use crate::{
    detect::{Call, Lateness, LoopTimes},
    host::{cgroups::MOUNT as CGROUPS, source::Source},
    model::Moment,
};

/// Passes reads on to a source, and writes down what changed.
pub(crate) struct Recorder<S> {
    source: S,
    log: Log,
    output: Output,
}

struct Log {
    known: Files,
    line: Line,
    /// Directory entries seen in this sample, which a replay must see too.
    listed: Vec<String>,
}

enum Output {
    Plain(File),
    Gzip(GzEncoder<File>),
}

impl<S: Source> Recorder<S> {
    pub(crate) fn create(source: S, path: &Path) -> Result<Self> {
        let file = File::options().append(true).create(true).open(path)?;
        ensure!(file.metadata()?.len() == 0, "it exists already; remove it or choose another name");
        let output = if is_gzip(path) {
            Output::Gzip(GzEncoder::new(file, Compression::default()))
        } else {
            Output::Plain(file)
        };
        let line = Line { version: Some(VERSION), ..Line::default() };
        Ok(Self { source, output, log: Log { known: Files::default(), line, listed: Vec::new() } })
    }

    /// Writes what was read since the last call, and flushes it so that a kill loses nothing.
    pub(crate) fn end_sample(&mut self, now: Moment, time: jiff::Timestamp) -> Result<()> {
        for entry in mem::take(&mut self.log.listed) {
            if self.log.known.get(&entry).is_none() && self.log.known.below(&entry).next().is_none()
            {
                self.log.note(&entry, Some(""));
            }
        }
        let line = Line { t: now.seconds(), time: Some(time), ..mem::take(&mut self.log.line) };
        let mut json = serde_json::to_vec(&line)?;
        json.push(b'\n');
        let output: &mut dyn Write = match &mut self.output {
            Output::Plain(file) => file,
            Output::Gzip(encoder) => encoder,
        };
        output.write_all(&json)?;
        Ok(output.flush()?)
    }

    pub(crate) fn finish(self) -> Result<()> {
        if let Output::Gzip(encoder) = self.output {
            encoder.finish()?;
        }
        Ok(())
    }
}

impl Log {
    fn note(&mut self, path: &str, text: Option<&str>) {
        if self.known.get(path) != text {
            let text = text.map(str::to_owned);
            self.known.set(path, text.clone());
            self.line.files.insert(path.to_owned(), text);
        }
    }

    /// With all that is below it. A cgroup of v1 is listed in one hierarchy, and read in several.
    fn forget(&mut self, entry: &str) {
        let mut entries = BTreeSet::from([entry.to_owned()]);
        let in_cgroups = entry.strip_prefix(CGROUPS).and_then(|it| it.strip_prefix('/'));
        if let Some((_, cgroup)) = in_cgroups.and_then(|it| it.split_once('/')) {
            let hierarchies: BTreeSet<_> =
                self.known.below(CGROUPS).map(|(name, _)| name).collect();
            entries.extend(hierarchies.iter().map(|name| format!("{CGROUPS}/{name}/{cgroup}")));
        }
        for entry in entries {
            let below: Vec<_> = self.known.below(&entry).map(|(_, path)| path.to_owned()).collect();
            below.iter().chain([&entry]).for_each(|path| self.note(path, None));
        }
    }
}

impl<S: Source> Source for Recorder<S> {
    fn read(&mut self, path: &str) -> Option<Cow<'_, str>> {
        let text = self.source.read(path);
        self.log.note(path, text.as_deref());
        text
    }

    fn poll(&mut self, path: &str) -> Option<Cow<'_, str>> {
        let text = self.source.poll(path);
        self.log.note(path, text.as_deref());
        text
    }

    fn list(&mut self, directory: &str, wanted: fn(&str) -> bool) -> Vec<String> {
        let names = self.source.list(directory, wanted);
        let is_gone = |name: &str| {
            wanted(name) && names.binary_search_by(|it| it.as_str().cmp(name)).is_err()
        };
        let known = self.log.known.below(directory).map(|(name, _)| name);
        let gone: BTreeSet<_> = known.filter(|name| is_gone(name)).map(str::to_owned).collect();
        for name in gone {
            self.log.forget(&format!("{directory}/{name}"));
        }
        self.log.listed.extend(names.iter().map(|name| format!("{directory}/{name}")));
        names
    }

    fn call(&mut self, call: &Call) -> Option<Cow<'_, str>> {
        let answer = self.source.call(call);
        self.log.note(&call.path(), answer.as_deref());
        answer
    }

    fn probe(&mut self, wanted: bool) -> Option<Lateness> {
        let probe = self.source.probe(wanted)?;
        let late_ms = (probe.seconds * 1e6).round() / 1e3;
        self.log.line.probe = Some(RecordedProbe { wakeups: probe.wakeups as u32, late_ms });
        Some(probe)
    }

    fn loops(&mut self) -> Option<LoopTimes> {
        self.log.line.loops = self.source.loops();
        self.log.line.loops
    }

    fn delay(&mut self, interval: Duration) -> Option<Duration> {
        let delay = self.source.delay(interval)?;
        self.log.line.delay_ms = delay.as_millis().try_into().ok();
        Some(delay)
    }
}
