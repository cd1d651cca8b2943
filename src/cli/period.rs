//! Times on the command line, and the flags that narrow the history.

use std::str::FromStr;

use anyhow::{Result, ensure};
use jiff::{
    Timestamp,
    civil::{Date, DateTime},
    tz::Offset,
};

use crate::{
    config::parse_duration,
    history::Period,
    model::{DAY, name, text::utc},
};

#[derive(Debug, clap::Args)]
pub(super) struct PeriodArgs {
    /// Leave out what ended earlier: a time ago such as 12h, a date such as 2027-01-31, or a time such
    /// as 2027-01-31T22:00, in UTC unless it has an offset [default: 7d before --until]
    #[arg(long, value_name = "TIME")]
    since: Option<Time>,
    /// Leave out what began later; a date counts to its end [default: now]
    #[arg(long, value_name = "TIME")]
    until: Option<Time>,
    /// Only the nodes of this pool
    #[arg(long, value_name = "NAME", value_parser = name::of_pool)]
    pub pool: Option<String>,
}

/// In seconds.
#[derive(Clone, Copy, Debug)]
pub(super) enum Time {
    /// From now, back or ahead.
    Away(i64),
    At(i64),
    /// With its start.
    Day(i64),
}

impl FromStr for Time {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const HINT: &str = "write it like 12h, 7d, 2027-01-31 or 2027-01-31T22:00";
        let in_utc = |time| Offset::UTC.to_timestamp(time).map(Timestamp::as_second).or(Err(HINT));
        if let Ok(time) = text.parse::<Timestamp>() {
            Ok(Self::At(time.as_second()))
        } else if let Ok(date) = Date::strptime("%Y-%m-%d", text)
            && text.find('-') == Some(4)
        {
            in_utc(date.into()).map(Self::Day)
        } else if let Ok(time) = text.parse::<DateTime>() {
            in_utc(time).map(Self::At)
        } else {
            parse_duration(text).map(|it| Self::Away(it.as_secs().cast_signed())).or(Err(HINT))
        }
    }
}

impl Time {
    pub(super) fn ahead_of(self, now: i64) -> i64 {
        match self {
            Self::Away(seconds) => now + seconds,
            Self::At(time) | Self::Day(time) => time,
        }
    }
}

impl PeriodArgs {
    pub(super) fn has_a_time(&self) -> bool {
        self.since.is_some() || self.until.is_some()
    }

    pub(super) fn period(&self, now: i64) -> Result<Period> {
        let resolve = |time: Time, into_the_day: i64| match time {
            Time::Away(seconds) => now - seconds,
            Time::At(time) => time,
            Time::Day(start) => start + into_the_day,
        };
        let until = self.until.map(|it| resolve(it, DAY));
        let end = until.map_or(now, |until| until.min(now));
        let since = self.since.map_or(end - 7 * DAY, |it| resolve(it, 0));
        ensure!(
            since <= end,
            "the period would begin at {}, after its end at {}",
            utc(since),
            utc(end)
        );
        Ok(Period { since: Some(since), until })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_a_duration_a_date_or_a_time_and_a_last_date_counts_whole() {
        let hours = |since: &str, until: &str| {
            let [since, until] = [since, until].map(|it| it.parse().ok());
            let period = PeriodArgs { since, until, pool: None }.period(10 * DAY).ok()?;
            Some([period.since?, period.end(10 * DAY)].map(|it| it / 3600))
        };
        assert_eq!(hours("", ""), Some([72, 240]));
        assert_eq!(hours("12h", "1h"), Some([228, 239]));
        assert_eq!(hours("1970-01-02", "1970-01-02"), Some([24, 48]));
        assert_eq!(hours("1970-01-02 03:00", "1970-01-02T07:00+02:00"), Some([27, 29]));
        assert_eq!(hours("", "1970-01-08"), Some([24, 192]));
        assert_eq!([hours("1h", "2h"), hours("1971-01-01", "")], [None, None]);
        assert!(
            ["1970-02-30", "27-01-04", "yesterday", "5"]
                .iter()
                .all(|it| it.parse::<Time>().is_err())
        );
    }
}
