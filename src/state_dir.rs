//! Where a role keeps its state without Kubernetes. A file is always replaced whole, so a kill or a
//! full disk leaves the old one or the new one.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Serialize, de::DeserializeOwned};
use tokio::{sync::Mutex, task::spawn_blocking, time::timeout};

use crate::model::versioned::{self, LaterRelease};

/// The disk may be the very one that hangs.
const ONE_WRITE: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub(crate) struct StateDir {
    path: PathBuf,
    lock: Arc<File>,
}

#[derive(Debug)]
pub(crate) struct StateFile {
    path: PathBuf,
    /// What it is known to hold. It is locked during a write, so a late one cannot undo a newer.
    written: Arc<Mutex<Option<Vec<u8>>>>,
    _lock_of_the_directory: Arc<File>,
}

impl StateDir {
    /// No second process of that role can open it.
    pub(crate) fn open(path: &Path, role: &str) -> Result<Self> {
        let open = || {
            fs::create_dir_all(path)?;
            let lock = File::options()
                .append(true)
                .create(true)
                .open(path.join(format!("{role}.lock")))?;
            match lock.try_lock() {
                Ok(()) => Ok(Self { path: path.to_owned(), lock: Arc::new(lock) }),
                Err(TryLockError::WouldBlock) => bail!("another {role} is using it"),
                Err(TryLockError::Error(error)) => bail!(error),
            }
        };
        open().with_context(|| format!("cannot use {} (--state-dir)", path.display()))
    }

    pub(crate) fn file(&self, name: &str) -> StateFile {
        StateFile {
            path: self.path.join(name),
            written: Arc::default(),
            _lock_of_the_directory: Arc::clone(&self.lock),
        }
    }
}

impl StateFile {
    /// `None` if there is no such file.
    pub(crate) fn read<T>(&self, parse: impl FnOnce(Vec<u8>) -> Result<T>) -> Result<Option<T>> {
        let contents = match fs::read(&self.path) {
            Ok(bytes) => parse(bytes).map(Some).map_err(|error| {
                if error.is::<LaterRelease>() {
                    return anyhow!("{error}; upgrade");
                }
                error.context("it is damaged; restore it, or move it away to start without it")
            }),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error.into()),
        };
        contents.with_context(|| format!("cannot read {}", self.path.display()))
    }

    pub(crate) fn read_json<T: DeserializeOwned + Default>(&self, version: u32) -> Result<T> {
        let parse = |bytes: Vec<u8>| {
            let text = String::from_utf8(bytes)?;
            let found = versioned::version_of(&text)?;
            ensure!(found <= version, LaterRelease(found));
            versioned::parse(&text, version).context("a field is missing or wrong")
        };
        Ok(self.read(parse)?.unwrap_or_default())
    }

    /// Notes that it no longer says what is so. An empty file does that, since a full disk takes one.
    pub(crate) async fn mark_as_stale(&self) {
        let mark = self.stale_mark();
        let _ = timeout(ONE_WRITE, spawn_blocking(move || File::create(mark)?.sync_all())).await;
    }

    pub(crate) fn is_stale(&self) -> bool {
        self.stale_mark().exists()
    }

    fn stale_mark(&self) -> PathBuf {
        self.path.with_added_extension("stale")
    }

    /// `contents` is read at once, and not when the future is awaited.
    pub(crate) fn replace_json<T: Serialize>(
        &self,
        contents: &T,
        version: u32,
    ) -> impl Future<Output = Result<()>> + use<'_, T> {
        self.replace(versioned::to_json(contents, version).into())
    }

    /// After an error it may have been replaced all the same.
    pub(crate) async fn replace(&self, bytes: Vec<u8>) -> Result<()> {
        let write = async {
            let (mut written, path) =
                (Arc::clone(&self.written).lock_owned().await, self.path.clone());
            if written.as_ref() == Some(&bytes) {
                return Ok(());
            }
            let mark = self.stale_mark();
            let write = move || {
                *written = None;
                write_whole(&path, &bytes)?;
                // There is seldom one.
                let _ = fs::remove_file(mark);
                *written = Some(bytes);
                Ok(())
            };
            spawn_blocking(write).await?
        };
        let hangs = |_| Err(anyhow!("the disk has not answered in {ONE_WRITE:?}"));
        let result = timeout(ONE_WRITE, write).await.unwrap_or_else(hangs);
        result.with_context(|| format!("cannot write {}", self.path.display()))
    }
}

fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let draft = path.with_added_extension("new");
    let mut file = File::create(&draft)?;
    if let Err(error) = file.write_all(bytes).and_then(|()| file.sync_all()) {
        // What was written of it would keep room from the other files.
        fs::remove_file(&draft)?;
        return Err(error);
    }
    fs::rename(draft, path)?;
    // Or the rename could be lost with the power.
    path.parent().map_or(Ok(()), |directory| File::open(directory)?.sync_all())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    type Counts = BTreeMap<String, u32>;

    #[tokio::test]
    async fn a_write_that_fails_leaves_the_old_file_and_is_not_taken_for_done() {
        let directory = tempfile::tempdir().unwrap();
        let file = StateDir::open(directory.path(), "agent").unwrap().file("a.json");
        let [old, new] = [1, 2].map(|count| Counts::from([("n".into(), count)]));
        file.replace_json(&old, 1).await.unwrap();
        std::os::unix::fs::symlink("/dev/full", directory.path().join("a.json.new")).unwrap();
        let error = format!("{:#}", file.replace_json(&new, 1).await.unwrap_err());
        assert!(error.contains("a.json") && error.contains("No space"), "{error}");
        assert_eq!(file.read_json::<Counts>(1).unwrap(), old);
        file.replace_json(&new, 1).await.unwrap();
        assert_eq!(file.read_json::<Counts>(1).unwrap(), new);
    }

    #[test]
    fn a_second_process_a_later_version_and_damage_are_refused() {
        let directory = tempfile::tempdir().unwrap();
        let file = StateDir::open(directory.path(), "agent").unwrap().file("a.json");
        let error = StateDir::open(directory.path(), "agent").unwrap_err();
        assert!(format!("{error:#}").contains("another agent"));
        StateDir::open(directory.path(), "aggregator").unwrap();
        for (text, words) in [(r#"{"version":2}"#, "later release"), ("{", "damaged")] {
            fs::write(directory.path().join("a.json"), text).unwrap();
            assert!(format!("{:#}", file.read_json::<Counts>(1).unwrap_err()).contains(words));
        }
    }
}
