//! Forward authentication: the rules, the cookie and the interstitial page.

mod cookie;
mod page;
mod path;
mod rules;

use gaptcha_store::{GateAction, Requirement, Site, Timestamp};

pub(crate) use self::cookie::{GateCookie, RequestBudgets};
pub(crate) use self::page::{GatePage, PageKind, is_local_url};
pub(crate) use self::rules::{GateRequest, select_action};
use crate::admission::is_method_accepted;
use crate::token::Signer;

/// The gate's decision, and its `result` label in the counters and metrics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum GateResult {
    /// A rule allows the request without a cookie.
    Allowed,
    /// The request has a valid cookie.
    Passed,
    Challenged,
    Denied,
    /// A visitor exchanged a token or a pass code for a cookie.
    Issued,
}

/// Decides on `request`, and charges its cookie's budget if it passes. Performs no I/O.
pub(crate) fn authorize_request(
    site: &Site,
    request: &GateRequest<'_>,
    signer: &Signer,
    budgets: &RequestBudgets,
    now: Timestamp,
) -> GateResult {
    let requirement = match select_action(site, request) {
        GateAction::Allow => return GateResult::Allowed,
        GateAction::Deny => return GateResult::Denied,
        GateAction::Challenge => Requirement::Any,
        GateAction::Gesture => Requirement::Gesture,
    };
    let has_valid_cookie = GateCookie::find_valid(site, request, signer, now)
        .filter(|cookie| is_method_accepted(cookie.method, requirement))
        .any(|cookie| budgets.try_charge(&cookie, site, request.is_page_load, now));
    if has_valid_cookie { GateResult::Passed } else { GateResult::Challenged }
}
