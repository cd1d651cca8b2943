//! Figures and foreign text, as people should read them.

use std::time::Duration;

/// A control character, or one that reorders the text around it.
pub(crate) fn can_steer(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}')
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Escapes such characters, so that text from a host or a cluster cannot steer a terminal.
pub(crate) fn printable(text: &str) -> String {
    let mut clean = String::with_capacity(text.len());
    for c in text.chars() {
        if can_steer(c) {
            clean.extend(c.escape_default());
        } else {
            clean.push(c);
        }
    }
    clean
}

pub(crate) fn percent(ratio: f64) -> String {
    let decimals = usize::from(ratio < 0.0995);
    format!("{:.decimals$}%", ratio * 100.0)
}

pub(crate) fn millis(seconds: f64) -> String {
    let ms = seconds * 1e3;
    let decimals = usize::from(ms < 9.95) + usize::from(ms < 0.995);
    format!("{ms:.decimals$} ms")
}

pub(crate) fn nanos(seconds: f64) -> String {
    let ns = seconds * 1e9;
    let decimals = 2 * usize::from(ns < 9.995);
    format!("{ns:.decimals$} ns")
}

/// In the units in which links are sold.
pub(crate) fn bit_rate(bytes_per_second: f64) -> String {
    let (scaled, unit) = match 8.0 * bytes_per_second {
        bits @ ..999.5e3 => (bits / 1e3, "kbit/s"),
        bits @ ..999.5e6 => (bits / 1e6, "Mbit/s"),
        bits => (bits / 1e9, "Gbit/s"),
    };
    let decimals = usize::from(scaled < 9.95);
    format!("{scaled:.decimals$} {unit}")
}

pub(crate) fn bytes(amount: f64) -> String {
    let mut scaled = amount;
    for unit in ["B", "KiB", "MiB", "GiB"] {
        if scaled < 1000.0 {
            let decimals = usize::from(scaled < 9.95 && unit != "B");
            return format!("{scaled:.decimals$} {unit}");
        }
        scaled /= 1024.0;
    }
    format!("{scaled:.1} TiB")
}

/// Whole seconds, spelled as the config spells them: `90s` is `1m 30s`.
pub(crate) fn duration(span: Duration) -> String {
    let seconds = span.as_secs_f64().round() as i64;
    format!("{:#}", jiff::SignedDuration::from_secs(seconds))
}

/// Rounded to one unit, for a sentence: `45 seconds`, `6 minutes`, `3 hours`.
pub(crate) fn spelled_out(seconds: f64) -> String {
    let (length, unit) = match seconds {
        ..100.0 => (1.0, "second"),
        ..6000.0 => (60.0, "minute"),
        ..172_800.0 => (3600.0, "hour"),
        _ => (86_400.0, "day"),
    };
    count((seconds / length).round() as usize, unit)
}

/// Its two largest units, as kubectl gives an age: `45s`, `3m 20s`, `2h 5m`, `14d 6h`.
pub(crate) fn age(seconds: i64) -> String {
    let seconds = seconds.max(0);
    let parts = [seconds / 86_400, seconds / 3600 % 24, seconds / 60 % 60, seconds % 60];
    let largest = parts.iter().position(|part| *part > 0).unwrap_or(3);
    let two = parts.iter().zip(["d", "h", "m", "s"]).skip(largest).take(2);
    let shown = two.filter(|(part, _)| **part > 0 || seconds == 0);
    shown.map(|(part, unit)| format!("{part}{unit}")).collect::<Vec<_>>().join(" ")
}

/// In UTC, by a `strftime` pattern.
pub(crate) fn clock(unix_seconds: i64, pattern: &str) -> String {
    let epoch = jiff::civil::date(1970, 1, 1).at(0, 0, 0, 0);
    epoch
        .saturating_add(jiff::SignedDuration::from_secs(unix_seconds))
        .strftime(pattern)
        .to_string()
}

/// Such as `2026-03-01 14:00:00 UTC`.
pub(crate) fn utc(unix_seconds: i64) -> String {
    clock(unix_seconds, "%Y-%m-%d %H:%M:%S UTC")
}

/// A finding's message without the advice that ends it.
pub(crate) fn first_sentence(text: &str) -> &str {
    text.split_inclusive(". ").next().unwrap_or_default().trim_end()
}

/// Up to three, and how many more there are.
pub(crate) fn some_of(names: &[impl AsRef<str>]) -> String {
    let first = names.iter().take(3).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    match names.len().saturating_sub(3) {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

/// `1 node`, `2 nodes`.
pub(crate) fn count(amount: usize, noun: &str) -> String {
    format!("{amount} {noun}{}", if amount == 1 { "" } else { "s" })
}

/// With a container's id cut to twelve digits, as Docker shows it.
pub(crate) fn short_name(name: &str) -> String {
    let mut words = name.split(|c: char| !c.is_ascii_hexdigit());
    match words.find(|word| word.len() == 64) {
        Some(id) => name.replace(id, &id[..12]),
        None => name.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_become_visible_text() {
        assert_eq!(printable("a\x1b[2J\nb\u{202e}é"), "a\\u{1b}[2J\\nb\\u{202e}é");
    }

    #[test]
    fn figures_keep_two_significant_digits() {
        assert_eq!([0.0312, 0.53].map(percent), ["3.1%", "53%"]);
        assert_eq!([0.000_12, 0.004_66, 0.401].map(millis), ["0.12 ms", "4.7 ms", "401 ms"]);
        assert_eq!([512.0, 4096.0, 6.3e7].map(bytes), ["512 B", "4.0 KiB", "60 MiB"]);
        assert_eq!(duration(Duration::from_secs(90)), "1m 30s");
        assert_eq!([61.0, 370.0, 9000.0].map(spelled_out), ["61 seconds", "6 minutes", "3 hours"]);
        assert_eq!([0, 60, 7505, 90_000].map(age), ["0s", "1m", "2h 5m", "1d 1h"]);
    }
}
