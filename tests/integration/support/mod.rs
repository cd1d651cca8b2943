pub(crate) mod api;
pub(crate) mod browser;
pub(crate) mod cluster;
mod control_plane;
pub(crate) mod exporter;
pub(crate) mod grpc;
pub(crate) mod host;
pub(crate) mod kubelet;
pub(crate) mod link;
pub(crate) mod marked;
pub(crate) mod process;
pub(crate) mod prometheus;
pub(crate) mod repeating;
pub(crate) mod roles;
pub(crate) mod secure;
pub(crate) mod standalone;
pub(crate) mod web_server;
pub(crate) mod workloads;

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
    thread::sleep,
    time::{Duration, Instant},
};

use process::Finish;

/// Far longer than anything should take. It only keeps a broken test from hanging.
pub(crate) const PATIENCE: Duration = Duration::from_mins(2);

pub(crate) fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Empty for anything but a string.
pub(crate) fn text(value: &serde_json::Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// A program from `scripts/tools`, which installs it or fails.
pub(crate) fn tool(name: &str) -> Command {
    static PATH: LazyLock<String> =
        LazyLock::new(|| Command::new(in_repository("scripts/tools")).arg("all").succeeds());
    let mut command = Command::new(name);
    command.env("PATH", PATH.trim());
    command
}

#[track_caller]
pub(crate) fn eventually<T>(what: &str, look: impl FnMut() -> Option<T>) -> T {
    within(PATIENCE, what, look)
}

#[track_caller]
pub(crate) fn within<T>(patience: Duration, what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + patience;
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        sleep(Duration::from_millis(100));
    }
}

#[track_caller]
pub(crate) fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}
