//! What every command's printing shares.

use std::{
    fs,
    io::{self, Write},
    path::Path,
};

use anstyle::{AnsiColor, Style};
use comfy_table::{Table, presets};
use serde::Serialize;

use crate::{
    model::text::{can_steer, printable},
    rebalance::overview::{Attention, MADE_UP},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tone {
    Plain,
    Strong,
    Warning,
    Alarm,
}

impl Tone {
    pub(super) fn of(standing: Attention) -> Self {
        match standing {
            Attention::Breached | Attention::Quarantined => Self::Alarm,
            Attention::Warm | Attention::Ok => Self::Plain,
            _ => Self::Warning,
        }
    }

    /// For [`stdout`], which takes the colour out again where it is not wanted.
    pub(super) fn paint(self, text: &str) -> String {
        let style = match self {
            Self::Plain => Style::new(),
            Self::Strong => Style::new().bold(),
            Self::Warning => AnsiColor::Yellow.on_default(),
            Self::Alarm => AnsiColor::Red.on_default(),
        };
        format!("{style}{text}{style:#}")
    }
}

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

/// Aligned columns, as kubectl prints them.
pub(super) fn table(
    indent: &str,
    header: impl IntoIterator<Item = impl AsRef<str>>,
    rows: impl IntoIterator<Item = impl IntoIterator<Item = String>>,
) -> String {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_header(header.into_iter().map(|it| printable(it.as_ref())));
    table.add_rows(rows.into_iter().map(|row| row.into_iter().map(|cell| printable(&cell))));
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.lines().flat_map(|line| [indent, line.trim_end(), "\n"].map(str::to_owned)).collect()
}

pub(super) fn toned_table<const N: usize>(
    indent: &str,
    header: [&str; N],
    rows: impl IntoIterator<Item = (Tone, [String; N])>,
) -> String {
    let (tones, rows): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    let tones = [Tone::Plain].into_iter().chain(tones);
    table(indent, header, rows)
        .lines()
        .zip(tones)
        .map(|(line, tone)| tone.paint(line) + "\n")
        .collect()
}

/// Lines under one title, which stands before the first. Nothing if there are none.
pub(super) fn titled(title: &str, lines: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let titles = std::iter::once(title).chain(std::iter::repeat(""));
    let row =
        |(title, line): (&str, _)| format!("{title:<9} {}\n", printable(AsRef::as_ref(&line)));
    titles.zip(lines).map(row).collect()
}

/// The first paragraph of what a demo shows.
pub(super) fn demo_banner(is_a_demo: bool) -> String {
    if is_a_demo { Tone::Warning.paint(MADE_UP) + "\n\n" } else { String::new() }
}

/// A cell with nothing to say.
pub(super) fn or_dash(text: Option<impl ToString>) -> String {
    text.map(|it| it.to_string()).filter(|it| !it.is_empty()).unwrap_or_else(|| "-".to_owned())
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
