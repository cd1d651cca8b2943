//! The history as CSV, for a spreadsheet. Times are RFC 3339 in UTC, and what is unknown is empty.

use super::screens::Prices;
use crate::{
    history::{Cost, Exposure, Incident},
    model::{
        Cause, Series,
        text::{clock, printable},
    },
};

pub(crate) fn of_incidents(incidents: &[Incident], prices: &Prices) -> String {
    table(incidents, |it| {
        let lost = it.harm.as_ref().and_then(|harm| harm.lost_seconds);
        let is_the_hosts = it.cause().is_some_and(Cause::is_host);
        let money = lost.filter(|_| is_the_hosts).and_then(|lost| prices.worth(&it.pool, lost));
        [
            ("incident", text(Some(&it.id))),
            ("node", text(Some(&it.node))),
            ("provider_id", text(it.provider_id.as_ref())),
            ("pool", text(Some(&it.pool))),
            ("zone", text(it.zone.as_ref())),
            ("machine_type", text(it.machine_type.as_ref())),
            ("cause", text(Some(it.cause_in_words()))),
            ("first_sign", time(it.first_sign)),
            ("began", time(Some(it.began))),
            ("ended", time(it.ended)),
            ("harm_over_seconds", figure(it.harm.as_ref().map(|harm| harm.over_seconds))),
            ("lost_seconds", figure(lost)),
            ("lost_cpu_hours", figure(it.lost_cpu_hours())),
            ("money_lost", figure(money)),
            ("pods_moved", it.hurt.moved.to_string()),
            ("done", it.what_was_done()),
        ]
    })
}

pub(crate) fn of_costs(costs: &[Cost], prices: &Prices) -> String {
    table(costs, |it| {
        let (has_steal, has_disks) = (it.cpu_seconds > 0.0, it.disk_observed_seconds > 0.0);
        let hours =
            |is_measured: bool, seconds: f64| figure(is_measured.then_some(seconds / 3600.0));
        [
            ("day", it.day.map(|day| clock(day, "%Y-%m-%d")).unwrap_or_default()),
            ("pool", text(Some(&it.place.pool))),
            ("zone", text(it.place.zone.as_ref())),
            ("machine_type", text(it.place.machine_type.as_ref())),
            ("node_hours", hours(true, it.node_seconds)),
            ("cpu_hours", hours(has_steal, it.cpu_seconds)),
            ("stolen_cpu_hours", hours(has_steal, it.stolen_cpu_seconds)),
            ("lost_disk_hours", hours(has_disks, it.lost_disk_seconds)),
            ("lost_node_hours", hours(true, it.lost_node_seconds())),
            ("money_lost", figure(prices.worth(&it.place.pool, it.lost_node_seconds()))),
        ]
    })
}

pub(crate) fn of_exposures(exposures: &[Exposure]) -> String {
    let header =
        "namespace,kind,workload,pod,node,pool,cause,began,until,lost_seconds,incident,done";
    let rows = exposures.iter().map(|it| {
        let [workload, pod] = [&it.workload.name, &it.pod].map(|it| text(it.rsplit('/').next()));
        vec![
            text(Some(it.namespace())),
            text(Some(&it.workload.kind)),
            workload,
            pod,
            text(Some(&it.node)),
            text(Some(&it.pool)),
            text(Some(it.cause)),
            time(Some(it.began)),
            time(Some(it.until)),
            figure(it.lost_seconds),
            text(it.incident.as_ref()),
            text(Some(it.done.join(", "))),
        ]
    });
    write(header.split(','), rows)
}

/// Every sample that these incidents have kept.
pub(crate) fn of_samples(incidents: &[Incident]) -> String {
    let header = "incident,provider_id,node,signal,subject,unit,time,value,baseline";
    let of_a_series = |incident: &Incident, series: &Series| {
        let rows = series.points.iter().map(|point| {
            vec![
                text(Some(&incident.id)),
                text(incident.provider_id.as_ref()),
                text(Some(&incident.node)),
                text(Some(series.signal)),
                text(series.subject.as_ref()),
                text(Some(series.unit)),
                time(Some(point.t)),
                point.value.to_string(),
                point.baseline.map(|it| it.to_string()).unwrap_or_default(),
            ]
        });
        rows.collect::<Vec<_>>()
    };
    let rows = incidents
        .iter()
        .flat_map(|it| it.signals.iter().flat_map(|series| of_a_series(it, series)));
    write(header.split(','), rows)
}

/// With no items it still has its header.
fn table<T: Default, const N: usize>(
    items: &[T],
    row: impl Fn(&T) -> [(&'static str, String); N],
) -> String {
    let header = row(&T::default()).map(|(column, _)| column);
    write(header, items.iter().map(|item| row(item).map(|(_, cell)| cell).into()))
}

fn write<'a>(
    header: impl IntoIterator<Item = &'a str>,
    rows: impl Iterator<Item = Vec<String>>,
) -> String {
    let mut bytes = Vec::new();
    let mut writer = csv::Writer::from_writer(&mut bytes);
    for row in [header.into_iter().map(str::to_owned).collect()].into_iter().chain(rows) {
        writer.write_record(row).expect("the rows are of one length, and memory takes them");
    }
    drop(writer);
    String::from_utf8_lossy(&bytes).into_owned()
}

/// A spreadsheet would run a cell that begins like a formula.
fn text(text: Option<impl ToString>) -> String {
    let text = text.map(|it| printable(&it.to_string())).unwrap_or_default();
    if text.starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}

fn time(unix_seconds: Option<i64>) -> String {
    unix_seconds.map(|it| clock(it, "%Y-%m-%dT%H:%M:%SZ")).unwrap_or_default()
}

fn figure(figure: Option<f64>) -> String {
    figure.map(|it| ((it * 1e4).round() / 1e4).to_string()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_cell_of_text_and_an_empty_table_has_its_header() {
        let incident = Incident { zone: Some("=1+1,\"x\"\n".into()), ..Incident::default() };
        let csv = of_incidents(&[incident], &Prices::default());
        assert!(csv.lines().count() == 2 && csv.contains(r#","'=1+1,""x""\n","#), "{csv}");
        assert!(of_costs(&[], &Prices::default()).starts_with("day,pool,"));
    }
}
