use std::{path::PathBuf, pin::pin, time::Duration};

use anyhow::{Context, Result};

use super::{args::HostArg, stop};
use crate::{
    config::{Config, parse_duration},
    host::{LiveHost, Sampler, Ticker, recording::Recorder},
    model::text::count,
};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// JSON Lines; compressed if the name ends in .gz
    file: PathBuf,
    /// Stop after this long, such as 10m [default: on Ctrl-C]
    #[arg(long = "for", value_name = "DURATION", value_parser = parse_duration)]
    limit: Option<Duration>,
    #[command(flatten)]
    host: HostArg,
}

pub(super) async fn run(args: Args, config: &Config) -> Result<()> {
    let mut stop = pin!(stop::requested(args.limit)?);
    let host = LiveHost::new(&args.host.host_root)?;
    let failed = || format!("cannot record to {}", args.file.display());
    let mut recorder = Recorder::create(host, &args.file).with_context(failed)?;
    let mut sampler = Sampler::new(config);
    let mut ticker = Ticker::every(config.sample_interval)?;
    if args.limit.is_none() {
        eprintln!("Recording to {}. Ctrl-C ends it.", args.file.display());
    }
    let mut samples = 0;
    loop {
        let now = tokio::select! {
            now = ticker.tick() => now,
            () = &mut stop => break,
        };
        // Pods in every sample, since a replay may want them in any.
        sampler.sample_all(&mut recorder, now);
        recorder.end_sample(now, jiff::Timestamp::now()).with_context(failed)?;
        samples += 1;
    }
    recorder.finish().with_context(failed)?;
    eprintln!("Wrote {} to {}.", count(samples, "sample"), args.file.display());
    Ok(())
}
