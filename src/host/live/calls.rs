//! Each call that can hang runs on a thread of its own, so it holds up neither sampling nor the
//! other calls. One that does not come back is not made again, and its answer goes stale.

use std::{
    collections::HashMap,
    fs::{self, File},
    io,
    path::Path,
    thread::{self, JoinHandle},
    time::Instant,
};

use nix::sys::statvfs::statvfs;

use super::{ethtool, nvme};
use crate::detect::Call;

/// In multiples of the time between calls.
const STALE_AFTER: u32 = 3;
const FORGET_AFTER: u32 = 20;
/// Holds every field that we read of any page.
const PAGE_BYTES_KEPT: usize = 256;

#[derive(Debug, Default)]
pub(super) struct Calls(HashMap<Call, Slot>);

#[derive(Debug)]
struct Slot {
    started: Instant,
    running: Option<JoinHandle<io::Result<String>>>,
    answer: Option<(Instant, String)>,
    has_failed: bool,
}

impl Calls {
    /// Never waits.
    pub(super) fn latest(&mut self, root: &Path, call: &Call, now: Instant) -> Option<&str> {
        let start = || {
            let (root, call) = (root.to_owned(), call.clone());
            thread::Builder::new().name("call".to_owned()).spawn(move || answer(&root, &call)).ok()
        };
        if !self.0.contains_key(call) {
            self.0.retain(|call, slot| {
                let hangs = slot.running.as_ref().is_some_and(|thread| !thread.is_finished());
                hangs || now - slot.started < FORGET_AFTER * call.repeat_every()
            });
            self.0.insert(
                call.clone(),
                Slot { started: now, running: start(), answer: None, has_failed: false },
            );
        }
        let slot = self.0.get_mut(call)?;
        if let Some(Ok(result)) =
            slot.running.take_if(|thread| thread.is_finished()).map(JoinHandle::join)
        {
            if let Err(error) = &result
                && !slot.has_failed
                && matches!(call, Call::LogPage(_) | Call::Space(_))
            {
                tracing::warn!(call = call.path(), %error, "a configured signal cannot be read");
            }
            slot.has_failed = result.is_err();
            slot.answer = result.ok().map(|text| (slot.started, text));
        }
        if slot.running.is_none() && now - slot.started >= call.repeat_every() {
            (slot.started, slot.running) = (now, start());
        }
        let (asked, text) = slot.answer.as_ref()?;
        (now - *asked < STALE_AFTER * call.repeat_every()).then_some(text)
    }
}

fn answer(root: &Path, call: &Call) -> io::Result<String> {
    match call {
        Call::File(path, _) => fs::read_to_string(root.join(path)),
        Call::Ethtool(interface) => {
            let all = ethtool::statistics(interface)?.into_iter();
            // A card has some for each queue, which would fill a recording.
            let kept = all.filter(|(name, _)| !name.starts_with("queue_"));
            Ok(kept.map(|(name, value)| format!("{name} {value}")).collect::<Vec<_>>().join("\n"))
        }
        Call::LogPage(page) => {
            let mut data = nvme::log_page(&File::open(root.join("dev").join(&page.device))?, page)?;
            data.truncate(PAGE_BYTES_KEPT);
            Ok(hex::encode(data))
        }
        Call::Space(mount) => {
            let fs = statvfs(&root.join(mount.strip_prefix("/").unwrap_or(mount)))?;
            let bytes = |blocks| u128::from(blocks) * u128::from(fs.fragment_size());
            let (size, free) = (bytes(fs.blocks()), bytes(fs.blocks_available()));
            Ok(format!("{size} {free} {} {}", fs.files(), fs.files_available()))
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use nix::{sys::stat::Mode, unistd::mkfifo};

    use super::*;

    fn awaited(calls: &mut Calls, root: &Path, call: &Call, now: Instant) -> String {
        loop {
            if let Some(answer) = calls.latest(root, call, now) {
                return answer.to_owned();
            }
            thread::sleep(Duration::from_millis(5));
        }
    }

    #[test]
    fn a_call_that_hangs_goes_stale_and_holds_up_nothing() {
        let directory = tempfile::tempdir().unwrap();
        let (root, sensor) = (directory.path(), directory.path().join("temp"));
        let (mut calls, call, start) =
            (Calls::default(), Call::File("temp".into(), Duration::from_secs(15)), Instant::now());
        fs::write(&sensor, "41000").unwrap();
        assert_eq!(awaited(&mut calls, root, &call, start), "41000");

        // Opening a FIFO waits for a writer.
        fs::remove_file(&sensor).unwrap();
        mkfifo(&sensor, Mode::S_IRWXU).unwrap();
        let after = |seconds| start + Duration::from_secs(seconds);
        assert_eq!(calls.latest(root, &call, after(20)), Some("41000"));
        assert_eq!(calls.latest(root, &call, after(50)), None);
        assert_eq!(
            awaited(&mut calls, root, &Call::Space("/".into()), after(900)).split(' ').count(),
            4
        );
        assert_eq!(calls.latest(root, &call, after(901)), None);
        assert_eq!(calls.0[&call].started, after(20), "the call was made again");
    }
}
