//! The config of a running role, which follows its file.

use std::{
    convert::Infallible,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use tokio::{sync::watch, task::spawn_blocking, time::sleep};

use super::{Config, Policy, load};
use crate::model::ConfigState;

const LOOK_EVERY: Duration = Duration::from_secs(5);
/// A file that is written in place is empty or cut short for a moment, and that can be a valid config.
const SETTLES_IN: Duration = Duration::from_secs(1);
const LONGEST_REFUSAL: usize = 1000;

#[derive(Clone, Debug, Default)]
pub(crate) struct LiveConfig {
    loaded: watch::Sender<Loaded>,
    /// With its text at the start.
    file: Option<(PathBuf, Arc<str>)>,
    at_the_start: Arc<Config>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Loaded {
    pub config: Arc<Config>,
    pub policy: Arc<Policy>,
    pub state: ConfigState,
}

impl Loaded {
    fn of(config: Config, digest: String) -> Self {
        let policy = Arc::new(Policy::resolve(&config));
        Self { config: Arc::new(config), policy, state: ConfigState { digest, refusal: None } }
    }
}

impl LiveConfig {
    /// With no `path`, every key has its default.
    pub(crate) fn open(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else { return Ok(Self::of(load::parse_with_digest("")?)) };
        let text = load::read(path)?;
        let live = Self::of(load::in_file(path, load::parse_with_digest(&text))?);
        // A pipe would be empty the second time.
        Ok(Self { file: path.is_file().then(|| (path.to_owned(), text.into())), ..live })
    }

    /// It never changes.
    pub(crate) fn fixed(config: &Config) -> Self {
        Self::of((config.clone(), String::new()))
    }

    fn of((config, digest): (Config, String)) -> Self {
        let loaded = Loaded::of(config, digest);
        Self {
            at_the_start: Arc::clone(&loaded.config),
            loaded: watch::Sender::new(loaded),
            file: None,
        }
    }

    pub(crate) fn config(&self) -> Arc<Config> {
        Arc::clone(&self.loaded.borrow().config)
    }

    pub(crate) fn policy(&self) -> Arc<Policy> {
        Arc::clone(&self.loaded.borrow().policy)
    }

    pub(crate) fn state(&self) -> ConfigState {
        self.loaded.borrow().state.clone()
    }

    pub(crate) fn changes(&self) -> watch::Receiver<Loaded> {
        self.loaded.subscribe()
    }

    /// Those that the aggregator reads only at its start, and that have changed since.
    pub(crate) fn keys_awaiting_a_restart(&self) -> Vec<String> {
        let (old, new) = (&self.at_the_start, self.config());
        let keys = [
            ("notify", old.notify != new.notify),
            ("clusterName", old.cluster_name != new.cluster_name),
            ("nomad", old.nomad != new.nomad),
        ];
        keys.into_iter()
            .filter(|(_, has_changed)| *has_changed)
            .map(|(key, _)| key.to_owned())
            .collect()
    }

    pub(crate) async fn keep_reloading(&self, is_standalone: bool) -> Infallible {
        let Some((path, text)) = &self.file else { return std::future::pending().await };
        let mut judged = Ok(text.to_string());
        loop {
            sleep(LOOK_EVERY).await;
            let text = read_aside(path).await;
            if text != judged {
                sleep(SETTLES_IN).await;
                if text == read_aside(path).await {
                    self.take_up(text.as_deref(), is_standalone);
                    judged = text;
                }
            }
        }
    }

    fn take_up(&self, text: Result<&str, &String>, is_standalone: bool) {
        let parsed = text.map_err(String::clone).and_then(|text| {
            // As a failed render or a full disk leaves it.
            if text.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#')) {
                return Err("the file is empty; for all the defaults, write {}".to_owned());
            }
            let (config, digest) = load::parse_with_digest(text).map_err(|it| format!("{it:#}"))?;
            config.check_platform(is_standalone).map_err(|it| it.to_string())?;
            Ok((config, digest))
        });
        match parsed {
            Ok((config, digest)) => {
                tracing::info!(digest, mode = %config.mode, "the config is reloaded");
                self.loaded.send_replace(Loaded::of(config, digest));
            }
            Err(mut why) => {
                why.truncate(why.floor_char_boundary(LONGEST_REFUSAL));
                tracing::error!(error = why, "the config is refused, and the last good one stays");
                self.loaded.send_modify(|loaded| loaded.state.refusal = Some(why));
            }
        }
    }
}

/// The disk may be the one that hangs.
async fn read_aside(path: &Path) -> Result<String, String> {
    let path = path.to_owned();
    let read = spawn_blocking(move || load::read(&path).map_err(|it| format!("{it:#}")));
    read.await.map_err(|it| it.to_string())?
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Mode;

    #[test]
    fn a_bad_file_changes_nothing_until_a_good_one_comes() {
        let live = LiveConfig::open(None).unwrap();
        let digest_of = |text| {
            live.take_up(Ok(text), false);
            live.state().digest
        };
        let good = digest_of("mode: rebalance");
        for bad in
            ["", "# ours\n", "mode: [", "mode: evict", "nomad: {address: 'http://127.0.0.1:1'}"]
        {
            assert_eq!((digest_of(bad), live.policy().mode), (good.clone(), Mode::Rebalance));
            assert!(live.state().refusal.is_some());
        }
        live.take_up(Err(&"it is gone".to_owned()), false);
        assert_eq!(live.config().mode, Mode::Rebalance);

        // Agents do not get these keys, and are not behind for that.
        assert_eq!(digest_of("# ours\r\nclusterName: eu\r\nmode: rebalance\r\n"), good);
        assert_eq!(
            (live.state().refusal, live.keys_awaiting_a_restart()),
            (None, vec!["clusterName".into()])
        );
        assert_ne!(digest_of("mode: taint"), good);
    }
}
