//! `history KIND/NAMESPACE/NAME`, and the page's search for workloads.

use std::{cmp::Reverse, collections::BTreeMap};

use crate::{
    history::{Exposure, Exposures, WorkloadHistory, WorkloadName, WorkloadQuery},
    model::text::{age, clock, count, utc},
    present::{
        document::{Block, Document, Headline, Link, Row},
        exposures::time_lost,
    },
};

const MOST_ROWS: usize = 200;

impl WorkloadHistory {
    pub(crate) fn dropped_in_words(&self) -> Option<String> {
        let (until, most) = (utc(self.reach.dropped_until?), Exposures::MOST);
        Some(format!(
            "Harm that ended by {until} is no longer all kept: the history holds the latest {most} exposures, for 100 days."
        ))
    }
}

pub(crate) fn workload_screen(
    history: &WorkloadHistory,
    query: &WorkloadQuery,
    now: i64,
) -> Document {
    let WorkloadHistory { exposures, reach, .. } = history;
    let watched = reach.time_in_words(query.period, now);
    let mut screen = exposures_screen(history, query, &watched, now);
    let dropped = history.dropped_in_words();
    let unseen = exposures.is_empty().then(|| {
        "Harm goes unseen on a node with no agent, and to a pod that ends while no aggregator runs.".to_owned()
    });
    let is_unknown = exposures.is_empty() && history.running_pods == 0;
    let unknown = is_unknown.then(|| {
        "No pod of it runs now. A misspelt kind or name gets this same answer.".to_owned()
    });
    let unwatched = (history.unwatched_pods > 0).then(|| {
        let pods = count(history.unwatched_pods as usize, "pod");
        format!(
            "It has {pods} on nodes that are silent or unknown now, where harm could go unseen."
        )
    });
    screen
        .blocks
        .extend([dropped, unknown, unwatched, unseen].into_iter().flatten().map(Block::Paragraph));
    screen
}

/// `source` says what was looked at, such as `in the last 7d`.
pub(crate) fn exposures_screen(
    WorkloadHistory { exposures, lost_seconds, .. }: &WorkloadHistory,
    WorkloadQuery { workload, pool, .. }: &WorkloadQuery,
    source: &str,
    now: i64,
) -> Document {
    let pods = count(pods_in(exposures.iter()), "pod");
    let place = pool.as_ref().map(|pool| format!(" in pool {pool}")).unwrap_or_default();
    let words = match lost_seconds {
        _ if exposures.is_empty() => format!("No harm to {workload}{place} is on record, {source}"),
        Some(lost) => {
            format!("{workload} lost about {} in {pods}{place}, {source}", age(lost.round() as i64))
        }
        None => format!("{workload} had {pods} hurt{place}, {source}"),
    };
    let more = exposures.len().saturating_sub(MOST_ROWS);
    let more = (more > 0).then(|| format!("And {more} earlier ones, which --output csv lists."));
    Document::of([
        Block::Headline(Headline { words, ..Headline::default() }),
        Block::table(MOST_ROWS, exposures.iter().take(MOST_ROWS).map(|it| row(it, now))),
        Block::Paragraph(more.unwrap_or_default()),
    ])
}

fn row(exposure: &Exposure, now: i64) -> Row {
    let Exposure { pod, node, cause, began, until, lost_seconds, incident, done, .. } = exposure;
    let lost = match lost_seconds {
        Some(lost) => time_lost(*cause, *lost, exposure.seconds()),
        None => "not measured".to_owned(),
    };
    let cells = [
        ("From (UTC)", clock(*began, "%b %d %H:%M:%S")),
        (
            "Until",
            if exposure.goes_on(now) { "now".to_owned() } else { clock(*until, "%b %d %H:%M:%S") },
        ),
        ("Pod", pod.rsplit('/').next().unwrap_or_default().to_owned()),
        ("Node", node.clone()),
        ("Cause", cause.to_string()),
        ("Time lost", lost),
        ("Done", done.join(", ")),
    ];
    let row = Row::new(format!("{pod} {cause} {began}"), cells).linking("Node", Link::Node);
    match incident.clone() {
        Some(id) => row.linking("From (UTC)", |_| Link::Incident { node: node.clone(), id }),
        None => row,
    }
}

fn pods_in<'a>(exposures: impl Iterator<Item = &'a Exposure>) -> usize {
    let mut pods: Vec<_> = exposures.map(|it| (&it.pod, it.pod_created)).collect();
    pods.sort_unstable();
    pods.dedup();
    pods.len()
}

/// The workloads of these exposures, the one that was last hurt first.
pub(crate) fn workload_list(exposures: &[Exposure], most: usize) -> Block {
    let mut by_workload = BTreeMap::<_, Vec<_>>::new();
    exposures.iter().for_each(|it| by_workload.entry(&it.workload).or_default().push(it));
    let last_hurt = |all: &[&Exposure]| all.iter().map(|it| it.until).max().unwrap_or_default();
    let mut workloads: Vec<_> = by_workload.into_iter().collect();
    workloads.sort_by_cached_key(|(_, all)| Reverse(last_hurt(all) / 60));
    let rows = workloads.into_iter().map(|(workload, all)| {
        let lost = Exposure::lost_in_all(all.iter().copied());
        let cells = [
            ("Workload", workload.to_string()),
            ("Pods", pods_in(all.iter().copied()).to_string()),
            ("Time lost", lost.map_or("not measured".to_owned(), |it| age(it.round() as i64))),
            ("Last hurt (UTC)", clock(last_hurt(&all), "%b %d %H:%M")),
        ];
        let link = Link::Workload(WorkloadName::of(workload).to_string());
        Row::new(workload.to_string(), cells).linking("Workload", |_| link)
    });
    Block::table(most, rows)
}
