use super::{Labels, Node};

/// Of one label's value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Requirement {
    In(Vec<String>),
    NotIn(Vec<String>),
    Exists,
    Absent,
    Above(i64),
    Below(i64),
}

impl Requirement {
    pub(crate) fn passes(&self, value: Option<&str>) -> bool {
        let number = || value.and_then(|value| value.parse::<i64>().ok());
        let is_among = |values: &[String]| values.iter().any(|it| Some(&**it) == value);
        match self {
            Self::In(values) => is_among(values),
            Self::NotIn(values) => !is_among(values),
            Self::Exists => value.is_some(),
            Self::Absent => value.is_none(),
            Self::Above(limit) => number().is_some_and(|number| number > *limit),
            Self::Below(limit) => number().is_some_and(|number| number < *limit),
        }
    }
}

/// Tests by label key, of which all must pass. With none it matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Selector(pub Vec<(String, Requirement)>);

impl Selector {
    pub(crate) fn nothing() -> Self {
        Self(vec![(String::new(), Requirement::In(Vec::new()))])
    }

    pub(crate) fn exactly<'a>(labels: impl IntoIterator<Item = (&'a String, &'a String)>) -> Self {
        let test =
            |(key, value): (&String, &String)| (key.clone(), Requirement::In(vec![value.clone()]));
        Self(labels.into_iter().map(test).collect())
    }

    pub(crate) fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|(key, test)| test.passes(labels.get(key)))
    }

    /// A key with values of which every match has one, so that matches can be looked up.
    pub(crate) fn anchor(&self) -> Option<(&str, &[String])> {
        self.0.iter().find_map(|(key, test)| match test {
            Requirement::In(values) => Some((key.as_str(), values.as_slice())),
            _ => None,
        })
    }
}

/// Terms of which one must hold.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct NodeAffinity(pub Vec<NodeTerm>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct NodeTerm {
    pub labels: Selector,
    pub name: Vec<Requirement>,
}

impl NodeAffinity {
    pub(crate) fn admits(&self, node: &Node) -> bool {
        self.0.iter().any(|term| term.admits(node))
    }

    #[must_use]
    pub(crate) fn and(&self, other: &Self) -> Self {
        let both = |a: &NodeTerm, b: &NodeTerm| NodeTerm {
            labels: Selector([&a.labels.0[..], &b.labels.0].concat()),
            name: [&a.name[..], &b.name].concat(),
        };
        let others = || other.0.iter().filter(|term| !term.is_empty());
        Self(self.0.iter().flat_map(|a| others().map(move |b| both(a, b))).collect())
    }
}

impl NodeTerm {
    /// Unlike an empty selector, an empty term matches nothing.
    pub(crate) fn admits(&self, node: &Node) -> bool {
        !self.is_empty()
            && self.labels.matches(&node.labels)
            && self.name.iter().all(|test| test.passes(Some(&node.name)))
    }

    fn is_empty(&self) -> bool {
        self.labels.0.is_empty() && self.name.is_empty()
    }
}
