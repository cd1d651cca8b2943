//! Names that go into a URL, a selector or a shell.

/// As Kubernetes has them for Nodes.
pub(crate) fn of_object(text: &str) -> Result<String, &'static str> {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || matches!(c, '-' | '.');
    let fits =
        text.len() <= 253 && text.starts_with(char::is_alphanumeric) && text.chars().all(allowed);
    fits.then(|| text.to_owned()).ok_or("a name has up to 253 of a-z, 0-9, '-' and '.'")
}

/// It takes any label's value, and any node pool of Nomad.
pub(crate) fn of_pool(text: &str) -> Result<String, &'static str> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '.' | '_');
    let fits = (1..=128).contains(&text.len()) && text.chars().all(allowed);
    fits.then(|| text.to_owned()).ok_or("a name has up to 128 letters, digits, '-', '_' and '.'")
}

/// Also as `kubectl get -o name` prints it.
pub(crate) fn of_node(text: &str) -> Result<String, &'static str> {
    of_object(["node/", "nodes/"].iter().find_map(|kind| text.strip_prefix(kind)).unwrap_or(text))
}
