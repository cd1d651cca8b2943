//! Recordings: JSON Lines, plain or gzip, one line a sample.
//! `docs/reference/interfaces.md` has the format.

mod files;
mod format;
mod read;
mod write;

pub(crate) use files::Files;
pub(crate) use read::Playback;
pub(crate) use write::Recorder;

#[cfg(test)]
mod tests;
