//! A document as text, for a terminal.

use std::iter::once;

use anstyle::{AnsiColor, Style};
use comfy_table::presets;

use super::{Attention, Block, Document, Headline, Plot, Tone};
use crate::model::{
    Point, Series,
    text::{age, printable},
};

impl Document {
    /// With colour, which the command line takes out again where it is not wanted.
    pub(crate) fn text(&self) -> String {
        let blocks = self
            .blocks
            .iter()
            .filter(|block| block.has_content())
            .map(|block| block_as_text(block, ""));
        let next = (!self.next.is_empty()).then(|| Tone::Strong.paint(&titled("Next", &self.next)));
        blocks.chain(next).collect::<Vec<_>>().join("\n")
    }
}

pub(crate) fn block_as_text(block: &Block, indent: &str) -> String {
    let line = |tone: Tone, words: &str| format!("{indent}{}\n", tone.paint(&printable(words)));
    let with_note = |words: &str, note: &str| {
        if note.is_empty() { words.to_owned() } else { format!("{words}, {note}") }
    };
    match block {
        Block::Headline(Headline { attention, words, note, subtitle, .. }) => {
            let headline =
                line(attention.map_or(Tone::Strong, Tone::of), &(with_note(words, note) + "."));
            if subtitle.is_empty() { headline } else { headline + &line(Tone::Plain, subtitle) }
        }
        Block::Banner(tone, words) => line(*tone, words),
        Block::Paragraph(words) => line(Tone::Plain, words),
        Block::Facts(facts) => facts.iter().map(|(title, lines)| titled(title, lines)).collect(),
        Block::Table(_, rows) => {
            let header = rows.iter().take(1).flat_map(|row| &row.cells);
            let cells = rows.iter().map(|row| row.cells.iter().map(|it| or_dash(Some(&it.text))));
            let text = table(indent, header.map(|cell| cell.column.to_uppercase()), cells);
            let tones = once(Tone::Plain).chain(rows.iter().map(|row| row.tone));
            text.lines().zip(tones).map(|(line, tone)| tone.paint(line) + "\n").collect()
        }
        Block::Plots(plots) => signals(indent, plots),
        Block::Section { title, note, blocks } => {
            // Nothing is shaded in a sparkline, which is all that the note on plots tells of.
            let note = if matches!(blocks[..], [Block::Plots(_)]) { "" } else { note };
            let blocks = blocks
                .iter()
                .filter(|block| block.has_content())
                .map(|block| block_as_text(block, "  "));
            line(Tone::Plain, &with_note(title, note)) + &blocks.collect::<String>()
        }
    }
}

impl Tone {
    pub(crate) fn of(attention: Attention) -> Self {
        match attention {
            Attention::Breached | Attention::Quarantined => Self::Alarm,
            Attention::Warm | Attention::Ok => Self::Plain,
            _ => Self::Warning,
        }
    }

    pub(crate) fn paint(self, text: &str) -> String {
        let style = match self {
            Self::Plain => Style::new(),
            Self::Strong => Style::new().bold(),
            Self::Warning => AnsiColor::Yellow.on_default(),
            Self::Alarm => AnsiColor::Red.on_default(),
        };
        format!("{style}{text}{style:#}")
    }
}

/// Aligned columns, as kubectl prints them.
pub(crate) fn table(
    indent: &str,
    header: impl IntoIterator<Item = impl AsRef<str>>,
    rows: impl IntoIterator<Item = impl IntoIterator<Item = String>>,
) -> String {
    let mut table = comfy_table::Table::new();
    table
        .load_style(presets::NOTHING)
        .set_header(header.into_iter().map(|it| printable(it.as_ref())));
    table.add_rows(rows.into_iter().map(|row| row.into_iter().map(|cell| printable(&cell))));
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.lines().flat_map(|line| [indent, line.trim_end(), "\n"].map(str::to_owned)).collect()
}

/// Lines under one title, which stands before the first. Nothing if there are none.
pub(crate) fn titled(title: &str, lines: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let titles = once(title).chain(std::iter::repeat(""));
    let row =
        |(title, line): (&str, _)| format!("{title:<9} {}\n", printable(AsRef::as_ref(&line)));
    titles.zip(lines).map(row).collect()
}

/// A cell with nothing to say.
pub(crate) fn or_dash(text: Option<impl ToString>) -> String {
    text.map(|it| it.to_string()).filter(|it| !it.is_empty()).unwrap_or_else(|| "-".to_owned())
}

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

const MOST_BARS: i64 = 40;

const LEAST_BAR_SECONDS: i64 = 12;

/// Points can be this many seconds apart with no report missed.
const USUAL_GAP: i64 = 21;

fn signals(indent: &str, plots: &[Plot]) -> String {
    let history = || plots.iter().map(|plot| &plot.series);
    let times = || history().flat_map(|series| &series.points).map(|point| point.t);
    let Some((first, last)) = times().min().zip(times().max()) else { return String::new() };
    let row = |series: &Series| {
        [
            series.title(),
            sparkline(series, first, last),
            or_dash(series.points.last().map(|point| series.unit.show(point.value))),
            series.unit.show(series.peak()),
            or_dash(series.yardstick()),
        ]
    };
    let span = format!("OVER {}", age(last - first));
    table(indent, ["NAME", &span, "LAST", "PEAK", "AGAINST"], history().map(row))
}

/// Each bar is the peak of its time, and a space is unknown.
fn sparkline(series: &Series, first: i64, last: i64) -> String {
    let width = ((last - first) / MOST_BARS + 1).max(LEAST_BAR_SECONDS);
    let ceiling = series.ceiling();
    let bar = |back: i64| {
        let bars_back = |point: &Point| (last - point.t) / width;
        let within = series.points.iter().filter(|point| bars_back(point) == back);
        let around = series.points.array_windows().find(|[earlier, later]| {
            later.t - earlier.t <= USUAL_GAP
                && (bars_back(later)..bars_back(earlier)).contains(&back)
        });
        let peak = within.map(|point| point.value).reduce(f64::max);
        let peak = peak.or(around.map(|[_, later]| later.value));
        peak.map_or(' ', |peak| BARS[((peak / ceiling * 8.0) as usize).min(7)])
    };
    (0..=(last - first) / width).rev().map(bar).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Gauge, Unit};

    #[test]
    fn a_sparkline_is_scaled_to_the_limit_and_shows_a_gap() {
        let line = |values: &[(i64, f64)]| {
            let points =
                values.iter().map(|&(t, value)| Point { t, value, baseline: None }).collect();
            let (signal, unit) = (Gauge::Steal, Unit::Ratio);
            sparkline(&Series { signal, subject: None, unit, limit: Some(0.1), points }, 0, 48)
        };
        assert_eq!(line(&[(0, 0.001), (12, 0.002), (48, 0.001)]), "▁▁  ▁");
        assert_eq!(line(&[(0, 0.001), (11, 0.002), (30, 0.1), (48, 0.001)]), "▁▁▅▅▁");
        assert_eq!(line(&[(0, 0.0), (12, 0.0), (24, 0.25), (30, 0.1), (48, 0.5)]), "▁▁▅▂█");
    }
}
