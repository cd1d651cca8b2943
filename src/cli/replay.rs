use std::{
    collections::BTreeMap,
    io::{self, BufWriter, Write},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, Result, ensure};

use super::{
    args::{Format, OutputArg},
    output::json_line,
    sample::Sample,
};
use crate::{
    config::{Config, EVERY_POOL},
    detect::Monitor,
    host::{Sampler, recording::Playback},
    model::{
        Finding, Moment, Report, State,
        text::{count, duration, printable},
    },
};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// A recording, as `record` writes it
    file: PathBuf,
    /// Judge it by the config's settings for this pool
    #[arg(long, value_name = "POOL")]
    pool: Option<String>,
    #[command(flatten)]
    output: OutputArg,
}

pub(super) fn run(args: &Args, config: &Config) -> Result<()> {
    if let Some(pool) = &args.pool {
        ensure!(config.pool_names().any(|name| name == pool), "the config has no pool {pool}");
    }
    let config = &config.for_pool(args.pool.as_deref().unwrap_or(EVERY_POOL));
    let failed = || format!("recording {}", args.file.display());
    let mut playback = Playback::open(&args.file).with_context(failed)?;
    let mut sampler = Sampler::new(config);
    let mut monitor = Monitor::new(config, 0);
    let mut timeline = Timeline::default();
    let mut out = BufWriter::new(io::stdout().lock());
    while let Some(now) = playback.advance().with_context(failed)? {
        let rates = sampler.sample_for(&mut monitor, &mut playback.files, now);
        let report = &monitor.status().report;
        match args.output.output {
            Format::Json => json_line(&mut out, &Sample::new(now, &rates, report))?,
            Format::Text => timeline.add(&mut out, now, report)?,
        }
    }
    if args.output.output == Format::Text {
        timeline.sum_up(&mut out)?;
    }
    out.flush()?;
    if let Some(line) = playback.cut_off_at() {
        eprintln!("warning: {} is cut off at line {line}; all before it was read", failed());
    }
    Ok(())
}

/// Prints only what changes.
#[derive(Debug, Default)]
struct Timeline {
    latest: Option<(Moment, Report)>,
    samples: usize,
    time_in: BTreeMap<State, Duration>,
}

impl Timeline {
    fn add(&mut self, out: &mut impl Write, now: Moment, report: &Report) -> io::Result<()> {
        if self.latest.is_none() {
            writeln!(out, "{:>8}  {:<9}  EVENT", "SECOND", "STATE")?;
        }
        let (then, earlier) = self.latest.take().unwrap_or((now, Report::default()));
        let state = report.verdict.state;
        let mut say = |event: String| {
            writeln!(out, "{:>8.0}  {state:<9}  {}", now.seconds(), printable(&event))
        };
        for Finding { cause, subject, .. } in earlier.findings_not_in(report) {
            say(format!("{cause} on {subject} ends"))?;
        }
        for Finding { cause, subject, message, .. } in report.findings_not_in(&earlier) {
            say(format!("{cause} on {subject}: {message}"))?;
        }
        if report.verdict != earlier.verdict {
            say(change_of_verdict(&earlier, report))?;
        }
        self.samples += 1;
        *self.time_in.entry(earlier.verdict.state).or_default() += now.since(then);
        self.latest = Some((now, report.clone()));
        Ok(())
    }

    fn sum_up(&self, out: &mut impl Write) -> io::Result<()> {
        let times = self.time_in.iter().map(|(state, time)| format!("{state} {}", duration(*time)));
        let times = times.collect::<Vec<_>>().join(", ");
        writeln!(out, "\n{}: {times}.", count(self.samples, "sample"))?;
        let blind_spots = self.latest.iter().flat_map(|(_, report)| &report.blind_spots);
        let names: Vec<_> = blind_spots.map(ToString::to_string).collect();
        if !names.is_empty() {
            writeln!(out, "Blind spots at the end: {}.", names.join(", "))?;
        }
        Ok(())
    }
}

fn change_of_verdict(earlier: &Report, now: &Report) -> String {
    let Some(episode) = &now.verdict.episode else {
        let event = match now.verdict.state {
            _ if earlier.verdict.episode.is_some() => "released: the marks would go",
            State::Ok => "no breach in the signals on offer",
            _ => "no usable signal",
        };
        return event.to_owned();
    };
    let hold = duration(Duration::from_secs_f64(episode.hold_seconds));
    let (cause, harm) = (episode.cause, now.harm.as_ref().map(ToString::to_string));
    let harm = harm.unwrap_or_default();
    match (now.verdict.state, episode.relapses) {
        (State::Breached, 0) => format!("{cause} has lasted: the node would be marked. {harm}"),
        (State::Breached, relapses) => format!("{cause} is back: relapse {relapses}. {harm}"),
        (State::Probation, _) => {
            format!("the harm has ended: the marks would stay for {hold}. {harm}")
        }
        _ => format!("no evidence either way: the soft taint would stay for {hold}"),
    }
}
