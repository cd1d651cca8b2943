use arrayvec::ArrayString;
use serde::{Deserialize, Serialize};

const LONGEST: usize = 32;

/// A name from a later release, such as that of a cause. It is kept and shown, but never acted on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize, derive_more::Display)]
#[serde(from = "String")]
pub(crate) struct Word(ArrayString<LONGEST>);

/// It keeps only what a name of ours can hold, so that it is safe wherever those are.
impl From<&str> for Word {
    fn from(text: &str) -> Self {
        let is_allowed = |c: &char| matches!(c, 'a'..='z' | '0'..='9' | '-' | ' ');
        let mut word = ArrayString::new();
        text.chars().filter(is_allowed).take(LONGEST).for_each(|c| word.push(c));
        Self(word)
    }
}

impl From<String> for Word {
    fn from(text: String) -> Self {
        Self::from(&*text)
    }
}

impl AsRef<str> for Word {
    fn as_ref(&self) -> &str {
        &self.0
    }
}
