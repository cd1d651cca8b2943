//! Names that go into a URL or a selector.

use crate::model::text::{is_a_name, is_a_pool_name};

pub(super) fn of_object(text: &str) -> Result<String, &'static str> {
    is_a_name(text).then(|| text.to_owned()).ok_or("a name has up to 253 of a-z, 0-9, '-' and '.'")
}

pub(super) fn of_pool(text: &str) -> Result<String, &'static str> {
    let rule = "a name has up to 128 letters, digits, '-', '_' and '.'";
    is_a_pool_name(text).then(|| text.to_owned()).ok_or(rule)
}

/// Also as `kubectl get -o name` prints it.
pub(super) fn of_node(text: &str) -> Result<String, &'static str> {
    of_object(["node/", "nodes/"].iter().find_map(|kind| text.strip_prefix(kind)).unwrap_or(text))
}
