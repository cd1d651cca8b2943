//! A screen, before it is text or HTML. All of its words are plain text, which each renderer escapes.

use std::ops::Range;

use super::Attention;
use crate::model::Series;

#[derive(Debug, Default)]
pub(crate) struct Document {
    /// Those with nothing to say are left out.
    pub blocks: Vec<Block>,
    /// What to do. It stands where it is seen first: at the end in a terminal, and early on a page.
    pub next: Vec<String>,
}

#[derive(Debug)]
pub(crate) enum Block {
    Headline(Headline),
    Banner(Tone, String),
    Paragraph(String),
    /// Each with its title.
    Facts(Vec<(&'static str, Vec<String>)>),
    /// A page shows no more than so many of the rows.
    Table(usize, Vec<Row>),
    Plots(Vec<Plot>),
    Section {
        title: String,
        note: String,
        blocks: Vec<Block>,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Tone {
    #[default]
    Plain,
    Strong,
    Warning,
    Alarm,
}

#[derive(Debug, Default)]
pub(crate) struct Headline {
    pub attention: Option<Attention>,
    pub words: String,
    /// It goes on from the words, such as `for 3m`.
    pub note: String,
    pub subtitle: String,
    pub link: Option<Link>,
}

#[derive(Debug, Default)]
pub(crate) struct Row {
    /// It stays the same while the figures change, so that a page that refreshes finds it again.
    pub key: String,
    /// A terminal shows the tone, and a page the badge.
    pub tone: Tone,
    pub badge: Option<Attention>,
    pub cells: Vec<Cell>,
}

#[derive(Debug)]
pub(crate) struct Cell {
    pub column: &'static str,
    /// Empty if it has nothing to say.
    pub text: String,
    pub link: Option<Link>,
}

/// To another view of the status page.
#[derive(Clone, Debug)]
pub(crate) enum Link {
    Node(String),
    Pool(String),
    /// As `KIND/NAMESPACE/NAME`.
    Workload(String),
    Incident {
        node: String,
        id: String,
    },
}

/// Times are Unix seconds.
#[derive(Debug)]
pub(crate) struct Plot {
    pub series: Series,
    pub span: Range<i64>,
    /// Points that are further apart are not joined.
    pub gap: i64,
    pub shaded: Vec<Range<i64>>,
}

impl Document {
    pub(crate) fn of(blocks: impl IntoIterator<Item = Block>) -> Self {
        Self { blocks: blocks.into_iter().collect(), next: Vec::new() }
    }
}

impl Block {
    pub(crate) fn section(title: impl Into<String>, note: impl Into<String>, block: Self) -> Self {
        Self::Section { title: title.into(), note: note.into(), blocks: vec![block] }
    }

    pub(crate) fn table(most_rows: usize, rows: impl IntoIterator<Item = Row>) -> Self {
        Self::Table(most_rows, rows.into_iter().collect())
    }

    pub(super) fn has_content(&self) -> bool {
        match self {
            Self::Headline(_) => true,
            Self::Banner(_, words) | Self::Paragraph(words) => !words.is_empty(),
            Self::Facts(facts) => facts.iter().any(|(_, lines)| !lines.is_empty()),
            Self::Table(_, rows) => !rows.is_empty(),
            Self::Plots(plots) => !plots.is_empty(),
            Self::Section { blocks, .. } => blocks.iter().any(Self::has_content),
        }
    }
}

/// One of `Block::Facts`.
pub(crate) fn fact(
    title: &'static str,
    lines: impl IntoIterator<Item = impl ToString>,
) -> (&'static str, Vec<String>) {
    let lines = lines.into_iter().map(|line| line.to_string());
    (title, lines.filter(|line| !line.is_empty()).collect())
}

impl Row {
    pub(crate) fn new<const N: usize>(
        key: impl Into<String>,
        cells: [(&'static str, String); N],
    ) -> Self {
        let cells = cells.map(|(column, text)| Cell { column, text, link: None }).into();
        Self { key: key.into(), cells, ..Self::default() }
    }

    /// The cell in that column names what it links to.
    #[must_use]
    pub(crate) fn linking(mut self, column: &str, to: impl FnOnce(String) -> Link) -> Self {
        if let Some(cell) =
            self.cells.iter_mut().find(|it| it.column == column && !it.text.is_empty())
        {
            cell.link = Some(to(cell.text.clone()));
        }
        self
    }
}
