//! What the status page and the backtest's report share. `maud` escapes every text that it is given.

use maud::{Markup, html};

use crate::model::text::printable;

pub(crate) const STYLE: &str = include_str!("page/page.css");

/// Text from the cluster, which cannot reorder what is around it either.
pub(crate) fn text(text: &str) -> Markup {
    html! { (printable(text)) }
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
                tbody { @for row in shown { tr { @for cell in row { td { (cell) } } } } }
            }
        }
        @if more > 0 { p.muted { "And " (more) " more." } }
    }
}
