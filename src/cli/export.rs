//! One incident for a provider's ticket. It names the machine, and no pod, workload or person.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use maud::{Markup, html};

use super::{
    args::Globals,
    ask::AggregatorArg,
    history, name,
    output::{print, save, titled},
};
use crate::{
    history::{Incident, Query},
    model::{
        Cause,
        text::{printable, utc},
    },
    web::{
        html::{standalone, text},
        plot::incident_plots,
    },
};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The Node's name; it need not exist any more
    #[arg(value_parser = name::of_node)]
    node: String,
    /// As `history NODE` names it [default: the latest in which the host was at fault]
    #[arg(long, value_name = "ID")]
    incident: Option<String>,
    /// Where to write the page with the plots [default: NODE-ID.html]
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    aggregator: AggregatorArg,
}

pub(super) async fn run(args: Args, globals: &Globals) -> Result<()> {
    let Args { node, incident: id, .. } = &args;
    let query = Query { node: Some(node.clone()), since: Some(0), with_signals: true };
    let excerpt = history::fetch(&args.aggregator, globals, query).await?;
    ensure!(!excerpt.is_of_an_unknown_name(), history::unknown_name(node, &excerpt));
    let mut of_the_host =
        excerpt.incidents.iter().filter(|it| it.cause.is_some_and(Cause::is_host));
    let incident = of_the_host.find(|it| id.as_ref().is_none_or(|id| *id == it.id));
    let incident = incident.with_context(|| {
        let id = id.as_ref().map(|id| format!(" {id}")).unwrap_or_default();
        let dropped = excerpt.dropped_in_words().unwrap_or_else(|| "See partywall history.".into());
        format!("{node} has no incident{id} on record in which the host was at fault. {dropped}")
    })?;

    let now = jiff::Timestamp::now().as_second();
    let facts = facts(incident, now);
    let id: String = incident.id.chars().filter(char::is_ascii_alphanumeric).collect();
    let path = args.html.clone().unwrap_or_else(|| format!("{node}-{id}.html").into());
    let page = page(incident, &facts, now).into_string();
    save(&path, &page).with_context(|| format!("cannot write {}", path.display()))?;
    print(&facts.iter().map(|(title, fact)| titled(title, [fact])).collect::<String>())?;
    eprintln!("The same, with plots, is in {}.", printable(&path.display().to_string()));
    Ok(())
}

fn facts(incident: &Incident, now: i64) -> Vec<(&'static str, String)> {
    let known = |fact: &Option<String>| fact.clone().unwrap_or_else(|| "not known".to_owned());
    let instance = incident.provider_id.as_ref().and_then(|id| id.rsplit('/').next());
    let fault = match incident.cause {
        Some(Cause::CpuSteal) => "CPU steal: the hypervisor withheld CPU time from this machine.",
        Some(Cause::FailingSsd) => "A local SSD is failing.",
        _ => "A disk took far longer than it usually does for the same work.",
    };
    let closed = match (incident.ended, incident.stopped()) {
        (None, _) => format!("not yet, as of {}", utc(now)),
        (Some(at), Some(_)) => format!("{}, once it had stayed well", utc(at)),
        (Some(at), None) => format!("{}, with no sign that the fault had ended", utc(at)),
    };
    let times = [
        incident.first_sign.map(|at| ("Began", format!("about {}", utc(at)))),
        Some(("Confirmed", format!("{}, once it had lasted", utc(incident.began)))),
        incident.stopped().map(|at| ("Gone by", format!("{}, after a calm", utc(at)))),
    ];
    let facts = [
        ("Instance", known(&instance.map(str::to_owned))),
        ("Full ID", known(&incident.provider_id)),
        ("Type", known(&incident.machine_type)),
        ("Zone", known(&incident.zone)),
        ("Node", incident.node.clone()),
        ("Fault", fault.to_owned()),
    ];
    let rest = [
        ("Closed", closed),
        ("Harm", known(&incident.harm.as_ref().map(ToString::to_string))),
        ("Evidence", known(&incident.evidence)),
        (
            "Method",
            "The guest kernel's own counters, such as /proc/stat and /proc/diskstats.".into(),
        ),
    ];
    facts.into_iter().chain(times.into_iter().flatten()).chain(rest).collect()
}

fn page(incident: &Incident, facts: &[(&str, String)], now: i64) -> Markup {
    let title = format!("{} on {}", incident.cause_in_words(), incident.node);
    let body = html! {
        h1 { (text(&title)) }
        dl { @for (title, fact) in facts { div { dt { (title) } dd { (text(fact)) } } } }
        h2 { "Signals " span.muted { "the incident is shaded" } }
        @if incident.signals.is_empty() { p { "They are no longer kept." } }
        (incident_plots(incident, now))
    };
    standalone(&title, &body)
}
