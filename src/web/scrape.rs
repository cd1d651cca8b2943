use std::sync::Arc;

use prometheus::{
    TextEncoder,
    proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType},
};

use crate::model::{ConfigState, text::printable};

/// One scrape's metrics, built from present state. No registry is kept, so a series that is
/// unknown, or whose disk or pod has gone, is simply not there.
#[derive(Debug, Default)]
pub(crate) struct Scrape {
    families: Vec<MetricFamily>,
    /// As `name{labels}`, with those that have no series now.
    #[cfg(test)]
    declared: std::collections::BTreeSet<String>,
}

impl Scrape {
    pub(crate) fn of(roles: &[Arc<dyn Exposed>]) -> Self {
        let mut scrape = Self::default();
        let version = [([env!("CARGO_PKG_VERSION")], 1.0)];
        scrape.gauges("build_info", "Always 1; the label is the release.", ["version"], version);
        roles.iter().for_each(|role| role.describe(&mut scrape));
        scrape
    }

    pub(crate) fn gauge(&mut self, name: &str, help: &str, value: impl Into<Option<f64>>) {
        self.gauges::<&str, 0>(name, help, [], value.into().map(|value| ([], value)));
    }

    /// With its first and its last second.
    pub(crate) fn certificate(&mut self, validity: Option<[i64; 2]>) {
        self.gauge(
            "certificate_expiry_timestamp_seconds",
            "When its own certificate or the CA expires, whichever is first.",
            validity.map(|[_, until]| until as f64),
        );
        self.gauge(
            "certificate_start_timestamp_seconds",
            "When that certificate became valid.",
            validity.map(|[from, _]| from as f64),
        );
    }

    pub(crate) fn config(&mut self, ConfigState { digest, refusal }: &ConfigState) {
        let help = "Always 1; the label is a digest of the config that is in force.";
        // `local` has both roles, and reloads nothing.
        let digest = Some(digest).filter(|digest| !digest.is_empty());
        self.gauges("config_info", help, ["digest"], digest.map(|it| ([it], 1.0)));
        let help = "1 while the config file is refused, and the last good one stays.";
        self.gauge("config_refused", help, digest.map(|_| f64::from(refusal.is_some())));
    }

    pub(crate) fn gauges<S: AsRef<str>, const N: usize>(
        &mut self,
        name: &str,
        help: &str,
        labels: [&str; N],
        series: impl IntoIterator<Item = ([S; N], f64)>,
    ) {
        self.add(MetricType::GAUGE, name, help, labels, series);
    }

    pub(crate) fn counter(&mut self, name: &str, help: &str, value: f64) {
        self.counters::<&str, 0>(name, help, [], [([], value)]);
    }

    pub(crate) fn counters<S: AsRef<str>, const N: usize>(
        &mut self,
        name: &str,
        help: &str,
        labels: [&str; N],
        series: impl IntoIterator<Item = ([S; N], f64)>,
    ) {
        self.add(MetricType::COUNTER, name, help, labels, series);
    }

    pub(super) fn text(&self) -> prometheus::Result<String> {
        TextEncoder::new().encode_to_string(&self.families)
    }

    fn add<S: AsRef<str>, const N: usize>(
        &mut self,
        kind: MetricType,
        name: &str,
        help: &str,
        labels: [&str; N],
        series: impl IntoIterator<Item = ([S; N], f64)>,
    ) {
        #[cfg(test)]
        self.declared.insert(format!("{name}{{{}}}", labels.join(",")).replace("{}", ""));
        let metrics = series.into_iter().map(|(values, value)| {
            let mut metric = Metric::default();
            metric
                .set_label(labels.iter().zip(values).map(|(k, v)| label(k, v.as_ref())).collect());
            if kind == MetricType::COUNTER {
                let mut counter = Counter::default();
                counter.set_value(value);
                metric.set_counter(counter);
            } else {
                let mut gauge = Gauge::default();
                gauge.set_value(value);
                metric.set_gauge(gauge);
            }
            metric
        });
        let metrics: Vec<_> = metrics.collect();
        if !metrics.is_empty() {
            let mut family = MetricFamily::default();
            family.set_name(format!("partywall_{name}"));
            family.set_help(help.to_owned());
            family.set_field_type(kind);
            family.set_metric(metrics);
            self.families.push(family);
        }
    }
}

fn label(name: &str, value: &str) -> LabelPair {
    let mut pair = LabelPair::default();
    pair.set_name(name.to_owned());
    pair.set_value(printable(value));
    pair
}

/// A role that can be scraped and probed.
pub(crate) trait Exposed: Send + Sync {
    fn describe(&self, scrape: &mut Scrape);

    /// What it is waiting for, until it is ready.
    fn awaited(&self) -> Option<&'static str>;
}

#[cfg(test)]
impl Scrape {
    /// The table under `heading` in the reference must name each metric of `role`, and no other.
    pub(crate) fn assert_documented(role: &dyn Exposed, heading: &str) {
        let mut scrape = Self::default();
        role.describe(&mut scrape);
        let section = include_str!("../../docs/reference/interfaces.md")
            .split("\n## ")
            .find(|it| it.starts_with(heading))
            .unwrap();
        let cells =
            section.lines().filter_map(|line| Some(line.strip_prefix("| `")?.split_once("` |")?.0));
        assert_eq!(
            scrape.declared,
            cells.flat_map(|cell| cell.split("`, `")).map(str::to_owned).collect()
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn label_values_stay_text_and_the_unknown_is_left_out() {
        let mut scrape = Scrape::default();
        scrape.gauge("unknown", "Not known.", None);
        scrape.gauges("x", "An x.", ["pool"], [(["a\"} 9\nb\u{202e}"], 1.0)]);
        let expected = "# HELP partywall_x An x.\n# TYPE partywall_x gauge\n\
                        partywall_x{pool=\"a\\\"} 9\\\\nb\\\\u{202e}\"} 1\n";
        assert_eq!(scrape.text().unwrap(), expected);
    }
}
