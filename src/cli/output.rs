//! What every command's printing shares.

use std::{
    fs,
    io::{self, Write},
    path::Path,
};

use serde::Serialize;

use crate::model::text::{can_steer, printable};

/// It has colour only on a terminal, and heeds `NO_COLOR` and `CLICOLOR_FORCE`.
pub(super) fn stdout() -> impl Write {
    anstream::stdout()
}

/// A reader that has left changes neither what a command goes on to do, nor its exit code.
pub(super) fn print(text: &str) -> anyhow::Result<()> {
    let written = stdout().write_all(text.as_bytes()).map_err(anyhow::Error::from);
    written.or_else(|error| if reader_left(&error) { Ok(()) } else { Err(error) })
}

/// An earlier file is kept until the new one is whole.
pub(super) fn save(path: &Path, page: &str) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    // Such as a pipe, which must not be replaced.
    if path.exists() && !path.is_file() {
        return fs::write(path, page);
    }
    let draft = path.with_added_extension("part");
    let saved = fs::write(&draft, page).and_then(|()| fs::rename(&draft, path));
    saved.inspect_err(|_| _ = fs::remove_file(draft))
}

pub(super) fn warn(text: &str) {
    eprintln!("warning: {}", printable(text));
}

pub(super) fn json_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    out.write_all(json(value)?.as_bytes())
}

/// One line. What could steer a terminal is spelled as an escape, which parses to the same text.
pub(super) fn json(value: &impl Serialize) -> io::Result<String> {
    let mut line = serde_json::to_string(value)?;
    while let Some(c) = line.chars().find(|c| can_steer(*c)) {
        line = line.replace(c, &format!("\\u{:04x}", u32::from(c)));
    }
    Ok(line + "\n")
}

/// A pipe into `head` closes early, and that is no failure.
pub(super) fn reader_left(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|io| io.kind() == io::ErrorKind::BrokenPipe)
}
