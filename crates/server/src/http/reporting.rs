//! Records admission's decisions in the metrics and the log, and converts them for the client.

use gaptcha_store::Site;

use crate::admission::{AdmissionError, Rejection, RejectionReason, WorkTerms};
use crate::metrics::AttemptOutcome;
use crate::state::AppState;
use crate::wire::{ApiError, ErrorCode};

/// `site` is `None` for a limit that applies before the site is known.
pub(super) fn report_rejection(
    state: &AppState,
    site: Option<&Site>,
    rejection: Rejection,
) -> ApiError {
    match site {
        Some(site) => {
            state.metrics.record_outcome(site, AttemptOutcome::Rejected(rejection.reason))
        }
        None => state.metrics.record_node_rejection(rejection.reason),
    }
    state.warnings.log_rejection(site, rejection.reason);
    rejection.to_api_error(site)
}

pub(super) fn report_admission_error(
    state: &AppState,
    site: &Site,
    error: AdmissionError,
) -> ApiError {
    match error {
        AdmissionError::Rejected(rejection) => report_rejection(state, Some(site), rejection),
        AdmissionError::TicketConsumed => ErrorCode::BadAnswer.with_message(error),
        AdmissionError::InvalidPassCode => ErrorCode::BadCode.with_message(error),
        AdmissionError::NotRenewable => ErrorCode::BadToken.with_message(error),
        AdmissionError::Store(error) => error.into(),
    }
}

/// Warns the owner of `site` if `terms` show that its allowance is nearly or entirely used.
pub(super) fn report_allowance_usage(
    state: &AppState,
    site: &Site,
    terms: &Result<WorkTerms, AdmissionError>,
) {
    let is_low = match terms {
        Ok(terms) => terms.is_allowance_low(),
        Err(AdmissionError::Rejected(rejection)) => {
            rejection.reason == RejectionReason::AllowanceEmpty && site.allowance > 0
        }
        Err(_) => false,
    };
    if is_low {
        state.warnings.log_low_allowance(site);
    }
}
