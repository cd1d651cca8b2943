//! Kubernetes quantities, in integers: a float would get the last bytes of a large one wrong.

/// The value times ten to the `scale`, rounded up as the scheduler rounds it, and saturating.
pub(crate) fn parse_quantity(text: &str, scale: i32) -> Option<u64> {
    const MOST_DIGITS: usize = 38;
    let text = text.trim();
    let text = text.strip_prefix('+').unwrap_or(text);
    let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let (number, suffix) = text.split_at(end);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits = Some(format!("{whole}{fraction}")).filter(|digits| digits.len() <= MOST_DIGITS)?;

    let position = |among: &[&str]| among.iter().position(|known| *known == suffix);
    let (twos, tens) = if let Some(at) = position(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]) {
        (10 * (at + 1), 0)
    } else if let Some(at) = position(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]) {
        (0, 3 * i32::try_from(at).ok()? - 9)
    } else {
        (0, i32::from(suffix.strip_prefix(['e', 'E'])?.parse::<i16>().ok()?))
    };
    let value = digits.parse::<u128>().ok()?.saturating_mul(1 << twos);
    let tens = tens + scale - i32::try_from(fraction.len()).ok()?;
    let power = 10_u128.saturating_pow(tens.unsigned_abs());
    let scaled = if tens >= 0 { value.saturating_mul(power) } else { value.div_ceil(power) };
    Some(u64::try_from(scaled).unwrap_or(u64::MAX))
}

#[cfg(test)]
mod tests {
    use super::parse_quantity as parse;

    #[test]
    fn every_spelling_is_read_exactly() {
        for (text, millis) in
            [("2", 2000), ("+1.5", 1500), (".25", 250), ("1.", 1000), ("100m", 100)]
        {
            assert_eq!(parse(text, 3), Some(millis), "{text}");
        }
        for (text, units) in [
            ("1.5Gi", 3 << 29),
            ("129M", 129_000_000),
            ("129e6", 129_000_000),
            ("1E3", 1000),
            ("1E", 10_u64.pow(18)),
            ("9007199254740993", (1 << 53) + 1),
            ("0e999", 0),
            ("1e999", u64::MAX),
        ] {
            assert_eq!(parse(text, 0), Some(units), "{text}");
        }
    }

    #[test]
    fn a_fraction_of_the_unit_rounds_up() {
        assert_eq!(parse("100001n", 3), Some(1));
        assert_eq!(parse("1288490188800m", 0), Some(1_288_490_189));
        assert_eq!(parse("1e-999", 0), Some(1));
    }

    #[test]
    fn what_is_not_a_quantity_is_refused() {
        for text in ["", ".", "Gi", "-1", "1.2.3", "1K", "1GB", "1 Gi", "1e", "1e1.5"] {
            assert_eq!(parse(text, 0), None, "{text}");
        }
    }
}
