use std::{
    borrow::Cow,
    collections::BTreeSet,
    mem,
    ops::Bound::{Excluded, Included},
    sync::Arc,
    time::Duration,
};

use crate::{
    detect::{Call, Lateness, LoopTimes},
    host::source::Source,
    model::FastMap,
};

/// A host's files in memory. Directories exist as prefixes.
#[derive(Debug, Default)]
pub(crate) struct Files {
    texts: FastMap<Arc<str>, String>,
    /// The same paths in order, for listing. Those of cgroups begin too much alike to be looked up so.
    paths: BTreeSet<Arc<str>>,
    /// The entries of the directories that have been listed since a file last came or went.
    listings: FastMap<String, Vec<String>>,
    bytes: usize,
    pub(super) probe: Option<Lateness>,
    pub(super) loops: Option<LoopTimes>,
    pub(super) delay: Option<Duration>,
}

impl Files {
    #[cfg(test)]
    pub(crate) fn of(texts: &[(&str, &str)]) -> Self {
        let mut files = Self::default();
        texts.iter().for_each(|(path, text)| files.set(path, Some((*text).to_owned())));
        files
    }

    pub(crate) fn set(&mut self, path: &str, text: Option<String>) {
        const ENTRY_BYTES: usize = 64;
        let size = |text: &String| ENTRY_BYTES + path.len() + text.len();
        self.bytes += text.as_ref().map_or(0, size);
        let earlier = match (self.texts.get_mut(path), text) {
            (Some(known), Some(text)) => Some(mem::replace(known, text)),
            (None, Some(text)) => {
                let path = Arc::from(path);
                self.paths.insert(Arc::clone(&path));
                self.listings.clear();
                self.texts.insert(path, text)
            }
            (Some(_), None) => {
                self.paths.remove(path);
                self.listings.clear();
                self.texts.remove(path)
            }
            (None, None) => None,
        };
        self.bytes -= earlier.as_ref().map_or(0, size);
    }

    pub(super) fn get(&self, path: &str) -> Option<&str> {
        self.texts.get(path).map(String::as_str)
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Each file below `directory`, as the entry of `directory` that holds it and its whole path.
    pub(super) fn below(&self, directory: &str) -> impl Iterator<Item = (&str, &str)> {
        // A zero is the character after the slash.
        let [from, to] = ["/", "0"].map(|end| [directory, end].concat());
        let paths = self.paths.range::<str, _>((Included(&*from), Excluded(&*to)));
        paths.map(move |path| {
            let rest = &path[from.len()..];
            (rest.split_once('/').map_or(rest, |(entry, _)| entry), &**path)
        })
    }
}

impl Source for Files {
    fn read(&mut self, path: &str) -> Option<Cow<'_, str>> {
        self.get(path).map(Cow::Borrowed)
    }

    fn list(&mut self, directory: &str, wanted: fn(&str) -> bool) -> Vec<String> {
        if !self.listings.contains_key(directory) {
            let names: BTreeSet<_> = self.below(directory).map(|(name, _)| name).collect();
            // A recording can name any number of directories that it does not have.
            if names.is_empty() {
                return Vec::new();
            }
            let names = names.into_iter().map(str::to_owned).collect();
            self.listings.insert(directory.to_owned(), names);
        }
        self.listings[directory].iter().filter(|name| wanted(name)).cloned().collect()
    }

    fn call(&mut self, call: &Call) -> Option<Cow<'_, str>> {
        self.read(&call.path())
    }

    fn probe(&mut self, wanted: bool) -> Option<Lateness> {
        if wanted { self.probe } else { None }
    }

    fn loops(&mut self) -> Option<LoopTimes> {
        self.loops
    }

    fn delay(&mut self, _: Duration) -> Option<Duration> {
        self.delay
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_follows_the_files_that_come_and_go() {
        let mut files = Files::of(&[("a/b/1", ""), ("a/b.c", ""), ("a/b/2", ""), ("a0/d", "")]);
        assert_eq!(files.list("a", |_| true), ["b", "b.c"]);
        assert_eq!(files.list("a", |name| name != "b"), ["b.c"]);
        files.set("a/e/1", Some(String::new()));
        assert_eq!(files.list("a", |_| true), ["b", "b.c", "e"]);
        ["a/b/1", "a/b.c"].into_iter().for_each(|path| files.set(path, None));
        assert_eq!(files.list("a", |_| true), ["b", "e"]);
    }
}
