//! How the two roles, which run for months, use the allocator that `main` has chosen.

/// By default it keeps freed pages for some seconds. An agent then takes up to 3 MiB more. In the aggregator,
/// a new connection's buffers get the pages that the last round has used, and keep them resident.
pub(super) fn return_freed_pages_at_once() {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
}
