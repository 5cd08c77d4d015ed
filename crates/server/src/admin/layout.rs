//! What every dashboard page shares: its header, and the formatting of counts.

use std::fmt;

use axum::http::Uri;

use crate::state::AppState;

pub(super) struct PageLayout {
    /// The overview's URL, relative to the page, so that a proxy may add a path prefix.
    pub root_url: String,
    pub node_status: String,
    pub is_editable: bool,
}

/// A count that is displayed with thousands separators.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct DisplayCount(pub u64);

impl PageLayout {
    pub(super) fn new(state: &AppState) -> Self {
        let (active, capacity) = (state.admission.active_stream_count(), state.stream_capacity());
        Self {
            root_url: "./".into(),
            node_status: match state.inference_pool {
                Some(_) => format!("This node: {active} of {capacity} camera streams"),
                None => "This node has no hand models".into(),
            },
            is_editable: state.config.admin_token_file.is_some(),
        }
    }

    pub(super) fn for_error(uri: &Uri) -> Self {
        let depth = uri.path().matches('/').count().saturating_sub(1);
        let root_url = format!("./{}", "../".repeat(depth));
        Self { root_url, node_status: String::new(), is_editable: false }
    }
}

impl fmt::Display for DisplayCount {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            count @ ..1000 => write!(formatter, "{count}"),
            count => write!(formatter, "{},{:03}", Self(count / 1000), count % 1000),
        }
    }
}

/// `part` as a whole percentage of `total`, at most 100.
pub(super) fn compute_percent(part: u64, total: u64) -> u64 {
    ((part * 100 + total / 2) / total.max(1)).min(100)
}
