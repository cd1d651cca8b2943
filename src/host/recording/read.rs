use std::{
    fs::File,
    io::{BufRead, BufReader, ErrorKind, Read},
    path::Path,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs_io::DecodeReaderBytes;
use flate2::read::MultiGzDecoder;
use serde::Deserialize;

use super::{
    Files,
    format::{Line, VERSION, is_gzip},
};
use crate::{detect::Lateness, model::Moment};

const LONGEST_LINE: usize = 32 << 20;
const MOST_FILE_BYTES: usize = 128 << 20;
/// Of blank lines and comments in a row, which compress to almost nothing.
const LONGEST_GAP: usize = 1 << 20;

/// Steps through a recording, in memory that does not grow with its length.
pub(crate) struct Playback {
    input: Box<dyn BufRead>,
    line: Vec<u8>,
    line_number: u64,
    latest: Option<Moment>,
    cut_off: bool,
    pub files: Files,
}

impl Playback {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        Ok(if is_gzip(path) { Self::new(MultiGzDecoder::new(file)) } else { Self::new(file) })
    }

    pub(crate) fn new(input: impl Read + 'static) -> Self {
        Self {
            input: Box::new(BufReader::new(DecodeReaderBytes::new(input))),
            line: Vec::new(),
            line_number: 0,
            latest: None,
            cut_off: false,
            files: Files::default(),
        }
    }

    /// The line at which the recording was cut off, as it is when its recorder is killed.
    pub(crate) fn cut_off_at(&self) -> Option<u64> {
        self.cut_off.then_some(self.line_number)
    }

    /// Brings `files` to the next sample, and returns its time.
    pub(crate) fn advance(&mut self) -> Result<Option<Moment>> {
        let next = self.next_line().and_then(|line| line.map(|line| self.apply(line)).transpose());
        let next = next.with_context(|| format!("line {}", self.line_number))?;
        ensure!(self.latest.is_some(), "it holds no whole sample");
        Ok(next)
    }

    fn next_line(&mut self) -> Result<Option<Line>> {
        let mut gap = 0;
        while !self.cut_off {
            self.line.clear();
            self.line_number += 1;
            let mut input = self.input.by_ref().take(LONGEST_LINE as u64 + 1);
            match input.read_until(b'\n', &mut self.line) {
                Ok(0) => break,
                Ok(length) => ensure!(length <= LONGEST_LINE, "it is longer than 32 MiB"),
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => self.cut_off = true,
                Err(error) => bail!(error),
            }
            let text = self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line);
            let text = text.trim_ascii();
            if text.is_empty() || text.starts_with(b"#") {
                gap += self.line.len();
                ensure!(gap <= LONGEST_GAP, "over 1 MiB of blank lines and comments in a row");
                continue;
            }
            match serde_json::from_slice::<Line>(text) {
                Ok(line) => return check_version(line.version).map(|()| Some(line)),
                Err(error) if error.is_eof() && self.is_at_end() => self.cut_off = true,
                Err(error) => return Err(self.explain(&error)),
            }
        }
        Ok(None)
    }

    fn is_at_end(&mut self) -> bool {
        self.input.fill_buf().map_or(true, |rest| rest.trim_ascii().is_empty())
    }

    fn explain(&self, error: &serde_json::Error) -> anyhow::Error {
        #[derive(Deserialize)]
        struct AnyVersion {
            version: Option<u32>,
        }
        let version = serde_json::from_slice::<AnyVersion>(&self.line).ok().and_then(|v| v.version);
        check_version(version).err().unwrap_or_else(|| {
            // The parser sees one line at a time, so its own line number is always 1.
            anyhow!("not a sample: {}", error.to_string().replace("at line 1 column", "at column"))
        })
    }

    fn apply(&mut self, line: Line) -> Result<Moment> {
        let Ok(now) = Duration::try_from_secs_f64(line.t).map(|t| Moment::START + t) else {
            bail!("t is {}, which is not a time in seconds", line.t);
        };
        if let Some(latest) = self.latest.replace(now).filter(|latest| now < *latest) {
            bail!("t goes back from {} to {}; it must be monotonic", latest.seconds(), line.t);
        }
        let probe = line.probe.filter(|probe| probe.late_ms >= 0.0);
        self.files.probe = probe
            .map(|probe| Lateness { wakeups: probe.wakeups.into(), seconds: probe.late_ms / 1e3 });
        self.files.loops = line.loops;
        self.files.delay = line.delay_ms.map(|ms| std::time::Duration::from_millis(ms.into()));
        for (path, text) in line.files {
            self.files.set(&path, text);
        }
        ensure!(self.files.bytes() <= MOST_FILE_BYTES, "one sample's files exceed 128 MiB");
        Ok(now)
    }
}

fn check_version(version: Option<u32>) -> Result<()> {
    let version = version.unwrap_or(1);
    ensure!(
        version <= VERSION,
        "the recording is version {version} and this release reads up to {VERSION}; \
         upgrade partywall"
    );
    Ok(())
}
