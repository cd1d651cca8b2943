//! The scores, as tables in Markdown.

use super::{
    programs::Kind,
    schedule::{Pool, Schedule},
    score::{Score, quantile},
    site::Approach,
};

pub(super) fn print(schedule: &Schedule, scores: &[(Approach, Score)]) {
    let names: Vec<_> = scores.iter().map(|(approach, _)| approach.name()).collect();
    println!("\n| | {} |\n|---|---|---|---|---|", names.join(" | "));
    let row = |name: &str, cell: &dyn Fn(&Score) -> String| {
        let cells: Vec<_> = scores.iter().map(|(_, score)| cell(score)).collect();
        println!("| {name} | {} |", cells.join(" | "));
    };
    for (at, episode) in schedule.episodes.iter().enumerate() {
        row(episode.trouble.name(), &|it| {
            let lost = it.lost_by_episode.get(&at).unwrap_or(&0.0);
            format!("{lost:.0} s ({})", it.evictions_by_episode.get(&at).unwrap_or(&0))
        });
    }
    let evictions = |it: &Score| it.evictions_by_episode.values().sum::<usize>();
    row("**Time lost (evictions)**", &|it| format!("**{:.0} s ({})**", it.lost(), evictions(it)));
    row("Needless evictions", &|it| it.needless_evictions.to_string());
    row("Late ticks", &|it| it.late_ticks().to_string());
    row("The service's p99", &|it| {
        format!("{:.1} ms", 1e3 * quantile(&it.times[&Kind::Service], 0.99))
    });
    row("A build, on average", &|it| {
        let steps = &it.times[&Kind::Build];
        format!("{:.0} ms", 20e3 * steps.iter().sum::<f64>() / steps.len() as f64)
    });
    row("Pods missing", &|it| format!("{:.0} s", it.availability.pods_missing));
    row("A workload short of several pods", &|it| {
        format!("{:.0} s", it.availability.short_of_several)
    });
    row("A workload with no Ready pod", &|it| format!("{:.0} s", it.availability.down));
    row("A pod's stay under steady steal", &|it| format!("{:.0} s, of {}", it.stay.1, it.stay.0));

    println!("\n| Mode | Node | Cause | The history | Any program | The worst program |");
    println!("|---|---|---|---|---|---|");
    for (approach, score) in scores {
        for it in &score.harms {
            let seconds = [it.in_the_history, it.of_any_program, it.of_the_worst_program];
            let seconds = seconds.map(|it| format!("{it:.0} s")).join(" | ");
            println!("| {} | {} | {} | {seconds} |", approach.name(), it.node, it.cause);
        }
    }

    let of = |approach| &scores.iter().find(|(it, _)| *it == approach).unwrap().1;
    let ratio = |figure: &dyn Fn(&Score) -> f64| {
        figure(of(Approach::Rebalance)) / figure(of(Approach::Recipe))
    };
    println!("\nMode rebalance against the recipe:");
    println!("time lost: {:.2}", ratio(&Score::lost));
    for pool in [Pool::Games, Pool::Ci] {
        let in_it = |(at, _): &(&usize, &f64)| schedule.episodes[**at].pool == pool;
        let lost = |it: &Score| it.lost_by_episode.iter().filter(in_it).map(|(_, lost)| lost).sum();
        println!("in pool {}: {:.2}", pool.name(), ratio(&lost));
    }
    println!("with the pods missing: {:.2}", ratio(&|it| it.lost() + it.availability.pods_missing));
    println!("stay under steady steal: {:.2}", ratio(&|it| it.stay.1));
}
