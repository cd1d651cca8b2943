//! A document as HTML. `maud` escapes every text that it is given.

use std::{
    collections::BTreeSet,
    hash::{DefaultHasher, Hash, Hasher},
};

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{
    Attention, Block, Document, Headline, Row,
    document::{Cell, Link},
    plot::figure,
};
use crate::model::text::printable;

pub(crate) const STYLE: &str = include_str!("style.css");

/// Text from the cluster, which cannot reorder what is around it either.
pub(crate) fn text(text: &str) -> Markup {
    html! { (printable(text)) }
}

impl Document {
    pub(crate) fn html(&self) -> Markup {
        let first_facts = self.blocks.iter().position(|block| matches!(block, Block::Facts(_)));
        html! {
            @for (at, block) in self.blocks.iter().enumerate() {
                (block_as_html(block, ""))
                @if Some(at) == first_facts && !self.next.is_empty() {
                    dl.next { (fact("Next", &self.next)) }
                }
            }
        }
    }

    /// A page for a file, with no script and nothing from elsewhere.
    pub(crate) fn html_file(&self, title: &str) -> String {
        file(title, &self.html()).into_string()
    }
}

/// `section` is the title of the one that it is in.
fn block_as_html(block: &Block, section: &str) -> Markup {
    if !block.has_content() {
        return html! {};
    }
    match block {
        Block::Headline(Headline { attention, words, note, subtitle, link }) => html! {
            h1 { @if let Some(attention) = attention { (badge(*attention)) } (text(words)) " " span.muted { (text(note)) } }
            @if !subtitle.is_empty() {
                p.muted { (text(subtitle)) @if let Some(link) = link { " " a href=(link.address()) { (link.label()) } } }
            }
        },
        Block::Banner(_, words) => {
            html! { p.banner id=(line_id("banner", words)) { (text(words)) } }
        }
        Block::Paragraph(words) => html! { p { (text(words)) } },
        Block::Facts(facts) => {
            html! { dl { @for (title, lines) in facts { (fact(title, lines)) } } }
        }
        Block::Table(most_rows, rows) => table(rows, *most_rows, section),
        Block::Plots(plots) => html! { div.plots { @for plot in plots { (figure(plot)) } } },
        Block::Section { title, note, blocks } => html! {
            section id=(element_id("section", title)) {
                h2 { (text(title)) " " span.muted { (text(note)) } }
                @for block in blocks { (block_as_html(block, title)) }
            }
        },
    }
}

fn fact(title: &str, lines: &[String]) -> Markup {
    let mut ids = BTreeSet::new();
    html! {
        @if !lines.is_empty() {
            div id=(element_id("term", title)) {
                dt { (title) }
                dd {
                    @for line in lines {
                        @let id = line_id(title, line);
                        p id=[ids.insert(id.clone()).then_some(id)] { (text(line)) }
                    }
                }
            }
        }
    }
}

/// It goes by a line's words, since its figures change.
fn line_id(list: &str, line: &str) -> String {
    let words = line.split(' ').filter(|word| !word.starts_with(|c: char| c.is_ascii_digit()));
    element_id("line", &words.fold(list.to_owned(), |id, word| id + word))
}

fn file(title: &str, body: &Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="content-security-policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (text(title)) }
                style { (PreEscaped(STYLE)) }
            }
            body { (body) }
        }
    }
}

pub(crate) fn table(rows: &[Row], most_rows: usize, section: &str) -> Markup {
    /// A longer cell may be wrapped.
    const SHORT: usize = 16;
    html! {
        div.scrolls {
            table {
                thead { tr { @for cell in &rows[0].cells { th scope="col" { (cell.column) } } } }
                tbody {
                    @for Row { key, badge: attention, cells, .. } in rows.iter().take(most_rows) {
                        tr id=(element_id("row", &format!("{section} {} {key}", cells[0].column))) {
                            @for (at, Cell { column, text: cell, link }) in cells.iter().enumerate() {
                                // On a phone the rows stack, and each cell shows its own title.
                                td.short[cell.len() <= SHORT] data-title=(column) {
                                    @if let (0, Some(attention)) = (at, attention) { (badge(*attention)) }
                                    @match link {
                                        Some(link) => a href=(link.address()) { (text(cell)) },
                                        None => (text(cell)),
                                    }
                                }
                            }
                        }
                    }
                }
            }
        }
        @if rows.len() > most_rows { p.muted { "And " (rows.len() - most_rows) " more." } }
    }
}

impl Link {
    pub(crate) fn address(&self) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        match self {
            Self::Node(name) => query.append_pair("node", name),
            Self::Pool(name) => query.append_pair("pool", name),
            Self::Workload(name) => query.append_pair("workload", name),
            Self::Incident { node, id } => {
                query.append_pair("node", node).append_pair("incident", id)
            }
        };
        format!("?{}", query.finish())
    }

    fn label(&self) -> &'static str {
        match self {
            Self::Node(_) => "See the node",
            Self::Pool(_) => "See the pool",
            Self::Workload(_) => "See the workload",
            Self::Incident { .. } => "See the incident",
        }
    }
}

/// By this an element is found again after a refresh, wherever it has moved.
pub(crate) fn element_id(list: &str, name: &str) -> String {
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    format!("{list}-{:x}", hasher.finish())
}

/// So that no attention is told by its colour alone.
pub(crate) fn glyph(attention: Attention) -> &'static str {
    match attention {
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

pub(crate) fn badge(attention: Attention) -> Markup {
    html! { span class={ "tile " (attention) } aria-hidden="true" { (glyph(attention)) } }
}
