use std::{borrow::Cow, collections::BTreeMap, mem};

use crate::{
    detect::counters::{Burst, Lateness},
    host::{Source, call::Call},
};

/// A host's files in memory. Directories exist as prefixes.
#[derive(Debug, Default)]
pub(crate) struct Files {
    texts: BTreeMap<String, String>,
    bytes: usize,
    pub(super) probe: Option<Lateness>,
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
        let earlier = match text {
            Some(text) => match self.texts.get_mut(path) {
                Some(known) => Some(mem::replace(known, text)),
                None => self.texts.insert(path.to_owned(), text),
            },
            None => self.texts.remove(path),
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
        let (skipped, mut entry) = (from.len(), "/");
        self.texts.range(from..to).map(move |(path, _)| {
            let rest = &path[skipped..];
            if !rest.strip_prefix(entry).is_some_and(|it| it.starts_with('/')) {
                entry = rest.split('/').next().unwrap_or(rest);
            }
            (entry, path.as_str())
        })
    }
}

impl Source for Files {
    fn read(&mut self, path: &str) -> Option<Cow<'_, str>> {
        self.get(path).map(Cow::Borrowed)
    }

    fn list(&mut self, directory: &str, wanted: fn(&str) -> bool) -> Vec<String> {
        let mut names: Vec<_> = self.below(directory).map(|(name, _)| name).collect();
        names.dedup();
        names.retain(|name| wanted(name));
        names.sort_unstable();
        names.dedup();
        names.into_iter().map(str::to_owned).collect()
    }

    fn call(&mut self, call: &Call) -> Option<Cow<'_, str>> {
        self.read(&call.path())
    }

    fn probe(&mut self, wanted: bool) -> Option<Lateness> {
        self.probe.filter(|_| wanted)
    }

    /// The past cannot be put to a test.
    fn burst(&mut self, _: bool) -> Option<Burst> {
        None
    }
}
