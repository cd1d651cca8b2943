//! Names that go into a URL or a selector.

pub(super) fn of_object(text: &str) -> Result<String, &'static str> {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || matches!(c, '-' | '.');
    let is_valid =
        text.len() <= 253 && text.starts_with(char::is_alphanumeric) && text.chars().all(allowed);
    is_valid.then(|| text.to_owned()).ok_or("a name has up to 253 of a-z, 0-9, '-' and '.'")
}

/// Also as `kubectl get -o name` prints it.
pub(super) fn of_node(text: &str) -> Result<String, &'static str> {
    of_object(["node/", "nodes/"].iter().find_map(|kind| text.strip_prefix(kind)).unwrap_or(text))
}
