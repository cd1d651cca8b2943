//! What the views of the cluster and of a node share.

use maud::{Markup, html};

use crate::{
    rebalance::{Step, overview::Attention},
    web::html::{table, text},
};

const MOST_STEPS: usize = 100;

pub(super) fn link(key: &str, name: &str) -> String {
    format!("?{key}={}", form_urlencoded::byte_serialize(name.as_bytes()).collect::<String>())
}

pub(super) fn named(key: &str, name: Option<&str>) -> Markup {
    html! { @if let Some(name) = name { a href=(link(key, name)) { (text(name)) } } }
}

/// By this an element is found again after a refresh, wherever it has moved.
pub(super) fn element_id(list: &str, name: &str) -> String {
    format!("{list}-{}", hex::encode(name))
}

/// A term of a description list. Nothing if it has no lines.
pub(super) fn entry(title: &str, lines: impl IntoIterator<Item = impl AsRef<str>>) -> Markup {
    let lines: Vec<_> = lines.into_iter().collect();
    html! {
        @if !lines.is_empty() {
            div id=(element_id("term", title)) { dt { (title) } dd { @for line in lines { p { (text(line.as_ref())) } } } }
        }
    }
}

/// So that no standing is told by its colour alone.
pub(super) fn glyph(standing: Attention) -> &'static str {
    match standing {
        Attention::Breached => "!",
        Attention::Quarantined => "Q",
        Attention::Recovering => "R",
        Attention::Silent => "S",
        Attention::Unknown => "?",
        Attention::Unmeasured => "–",
        Attention::Finding => "F",
        Attention::Warm => "~",
        Attention::Ok => "",
    }
}

pub(super) fn badge(standing: Attention) -> Markup {
    html! { span class={ "tile " (standing) } aria-hidden="true" { (glyph(standing)) } }
}

/// Nothing if there are none.
pub(super) fn steps<'a>(title: &str, steps: impl IntoIterator<Item = &'a Step>) -> Markup {
    let row = |step: &Step| {
        let identity =
            format!("{} {} {:?}", step.action, step.code, [&step.pool, &step.node, &step.pod]);
        [
            html! { span id=(element_id(title, &identity)) { (step.action) } },
            named("node", step.node.as_deref()),
            html! {
                (text(step.pod.as_deref().unwrap_or_default()))
                @if step.to.is_some() { " → " (named("node", step.to.as_deref())) }
            },
            named("pool", step.pool.as_deref()),
            html! { code { (text(&step.code.to_string())) } },
            text(&step.sentence()),
        ]
    };
    let steps: Vec<_> = steps.into_iter().collect();
    html! {
        @if !steps.is_empty() {
            section id=(title.to_lowercase()) {
                h2 { (title) " " span.muted { (steps.len()) } }
                (table(["Action", "Node", "Pod", "Pool", "Code", "Reason"], steps.into_iter().map(row), MOST_STEPS))
            }
        }
    }
}
