//! The labels of a node, pod or namespace. A map of strings would take four times the memory.

use std::{collections::BTreeMap, fmt};

/// Sorted by key.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Labels {
    /// Each key, followed by its value.
    text: Box<str>,
    places: Box<[Place]>,
}

/// Where a label's key begins, where its value begins, and where that ends.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Place(u32, u32, u32);

impl Labels {
    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        // Lengths rule out most keys without a look at their text.
        let alike = self.places.iter().filter(|place| (place.1 - place.0) as usize == key.len());
        alike.map(|place| self.at(*place)).find(|(own, _)| *own == key).map(|(_, value)| value)
    }

    pub(crate) fn contains_key(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.places.iter().map(|place| self.at(*place))
    }

    #[must_use]
    pub(crate) fn with<'a>(&'a self, more: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        self.iter().chain(more).collect()
    }

    #[must_use]
    pub(crate) fn without(&self, is_unwanted: impl Fn(&str) -> bool) -> Self {
        self.iter().filter(|(key, _)| !is_unwanted(key)).collect()
    }

    fn at(&self, Place(key, value, end): Place) -> (&str, &str) {
        self.text[key as usize..end as usize].split_at((value - key) as usize)
    }
}

/// Of two values for one key, the later counts.
impl<'a> FromIterator<(&'a str, &'a str)> for Labels {
    fn from_iter<I: IntoIterator<Item = (&'a str, &'a str)>>(labels: I) -> Self {
        let sorted = BTreeMap::from_iter(labels);
        let length = sorted.iter().map(|(key, value)| key.len() + value.len()).sum();
        let mut text = String::with_capacity(length);
        let places = sorted.into_iter().map(|(key, value)| {
            let start = text.len();
            text.extend([key, value]);
            Place(start as u32, (start + key.len()) as u32, text.len() as u32)
        });
        Self { places: places.collect(), text: text.into() }
    }
}

impl From<&BTreeMap<String, String>> for Labels {
    fn from(labels: &BTreeMap<String, String>) -> Self {
        labels.iter().map(|(key, value)| (&**key, &**value)).collect()
    }
}

impl fmt::Debug for Labels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_and_values_stay_apart_however_their_text_runs_together() {
        let labels = Labels::from_iter([("ab", "c"), ("é", ""), ("a", "old"), ("a", "bc")]);
        assert_eq!(labels.iter().collect::<Vec<_>>(), [("a", "bc"), ("ab", "c"), ("é", "")]);
        let found = ["a", "ab", "abc", "é", ""].map(|key| labels.get(key));
        assert_eq!(found, [Some("bc"), Some("c"), None, Some(""), None]);
        assert_ne!(Labels::from_iter([("a", "bc")]), Labels::from_iter([("ab", "c")]));
        let changed = labels.without(|key| key != "ab").with([("ab", "d"), ("0", "1")]);
        assert_eq!(changed, Labels::from_iter([("0", "1"), ("ab", "d")]));
    }
}
