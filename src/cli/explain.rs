use std::{process::ExitCode, slice};

use anyhow::{Context, Result};

use super::{
    args::{ExitCodeArg, Globals, OutputArg},
    ask::AggregatorArg,
    name,
    output::{Tone, demo_banner, or_dash, table, titled},
};
use crate::{
    model::{
        Point, Series, State,
        text::{age, count, printable},
    },
    rebalance::{
        Step,
        overview::{Explanation, PastAction},
    },
    rpc::client::Queries,
};

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const MOST_BARS: i64 = 40;
const LEAST_BAR_SECONDS: i64 = 12;
/// Points can be this many seconds apart with no report missed.
const USUAL_GAP: i64 = 21;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The Node's name
    #[arg(value_parser = name::of_node)]
    node: String,
    #[command(flatten)]
    exit_code: ExitCodeArg,
    #[command(flatten)]
    aggregator: AggregatorArg,
    #[command(flatten)]
    output: OutputArg,
}

pub(super) async fn run(args: Args, globals: &Globals) -> Result<ExitCode> {
    let found = args.aggregator.ask(globals, async |it: &mut Queries| it.explain(&args.node).await);
    let explanation = found.await?.with_context(|| {
        format!("there is no Node {0}; if there was, try partywall history {0}", args.node)
    })?;
    let now = jiff::Timestamp::now().as_second();
    args.output
        .print(&explanation, || demo_banner(explanation.demo) + &render(&explanation, now))?;
    Ok(args.exit_code.of(slice::from_ref(&explanation.node), &explanation.blockers))
}

pub(super) fn render(explanation: &Explanation, now: i64) -> String {
    let Explanation { node, mode, done, refused, blind_spots, next, .. } = explanation;
    let cause = node.cause.map(|cause| format!(": {cause}")).unwrap_or_default();
    let relapses = (node.relapses > 0)
        .then(|| format!(", after {}", count(node.relapses as usize, "relapse")));
    // Its time counts from the breach.
    let span = if node.state == State::Probation { "in an episode of" } else { "for" };
    let headline = format!(
        "{} is {}{cause}, {span} {}{}.",
        node.name,
        node.state_in_words(),
        age(now - node.since),
        relapses.unwrap_or_default()
    );
    let zone = node.zone.as_ref().map(|zone| format!(", zone {zone}")).unwrap_or_default();
    let host = explanation.host.as_ref().map(|host| format!(" {host}.")).unwrap_or_default();
    let place = format!("Pool {}{zone}, mode {mode}.{host}", node.pool);
    let action = |PastAction { t, outcome, step, .. }: &PastAction| {
        format!("{} ago, {outcome}: {}", age(now - t), sentence(step))
    };
    let paragraphs = [
        format!(
            "{}\n{}\n",
            Tone::of(node.standing()).paint(&printable(&headline)),
            printable(&place)
        ),
        titled("By hand", node.order.as_ref().map(|order| order.with_time_left(now)))
            + &titled("Harm", explanation.harm())
            + &titled("Why", explanation.reasons())
            + &titled("Offender", explanation.offenders())
            + &titled("Victims", explanation.victims()),
        titled("Signals", signals(&explanation.history).lines()),
        titled("Done", [explanation.marks().to_owned()].into_iter().chain(done.iter().map(action)))
            + &titled("Planned", explanation.planned().map(sentence))
            + &titled("Refused", refused.iter().map(sentence))
            + &titled("Policy", &explanation.pool_rules),
        titled("Blind to", blind_spots.iter().map(|it| format!("{}: {}", it.signal, it.remedy))),
        Tone::Strong.paint(&titled("Next", next)),
    ];
    paragraphs.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join("\n")
}

/// Such as `move shop/web-1 to b (cpu-steal): ...`.
pub(super) fn sentence(step: &Step) -> String {
    let pod = step.pod.as_ref().map(|pod| format!(" {pod}")).unwrap_or_default();
    let to = step.to.as_ref().map(|to| format!(" to {to}")).unwrap_or_default();
    format!("{}{pod}{to} ({}): {}", step.action, step.code, step.sentence())
}

fn signals(history: &[Series]) -> String {
    let times = || history.iter().flat_map(|series| &series.points).map(|point| point.t);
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
    table("", ["NAME", &span, "LAST", "PEAK", "AGAINST"], history.iter().map(row))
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
    use crate::model::Unit;

    #[test]
    fn a_sparkline_is_scaled_to_the_limit_and_shows_a_gap() {
        let line = |values: &[(i64, f64)]| {
            let points =
                values.iter().map(|&(t, value)| Point { t, value, baseline: None }).collect();
            let (signal, unit) = (String::new(), Unit::Ratio);
            sparkline(&Series { signal, subject: None, unit, limit: Some(0.1), points }, 0, 48)
        };
        assert_eq!(line(&[(0, 0.001), (12, 0.002), (48, 0.001)]), "▁▁  ▁");
        assert_eq!(line(&[(0, 0.001), (11, 0.002), (30, 0.1), (48, 0.001)]), "▁▁▅▅▁");
        assert_eq!(line(&[(0, 0.0), (12, 0.0), (24, 0.25), (30, 0.1), (48, 0.5)]), "▁▁▅▂█");
    }
}
