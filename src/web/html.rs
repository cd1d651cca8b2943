//! What the status page and the reports share. `maud` escapes every text that it is given.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::model::text::printable;

pub(super) const STYLE: &str = include_str!("page/page.css");

/// Text from the cluster, which cannot reorder what is around it either.
pub(crate) fn text(text: &str) -> Markup {
    html! { (printable(text)) }
}

/// A page for a file, with no script and nothing from elsewhere.
pub(crate) fn standalone(title: &str, body: &Markup) -> Markup {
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

/// With a note of how many rows are left out.
pub(crate) fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [Markup; N]>,
    most: usize,
) -> Markup {
    let mut rows = rows.into_iter();
    let shown: Vec<_> = rows.by_ref().take(most).collect();
    let more = rows.count();
    html! {
        div.scrolls {
            table {
                thead { tr { @for title in header { th scope="col" { (title) } } } }
                // On a phone the rows stack, and each cell shows its own title.
                tbody {
                    @for row in shown {
                        tr { @for (title, cell) in header.iter().zip(row) { td data-title=(title) { (cell) } } }
                    }
                }
            }
        }
        @if more > 0 { p.muted { "And " (more) " more." } }
    }
}
