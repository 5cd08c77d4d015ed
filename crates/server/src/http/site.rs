//! `POST v1/site`: what the widget should offer this visitor.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use gaptcha_store::{Mode, Requirement};

use super::body::JsonBody;
use super::context::RequestContext;
use super::reporting::{report_allowance_usage, report_rejection};
use crate::admission::AdmissionError;
use crate::metrics::FunnelStage;
use crate::sites::{ResolvedSite, SiteKind};
use crate::state::AppState;
use crate::wire::{ApiError, SiteInfo, SiteRequest};

pub(super) async fn describe_site(
    State(state): State<Arc<AppState>>,
    context: RequestContext,
    JsonBody(body): JsonBody<SiteRequest>,
) -> Result<Json<SiteInfo>, ApiError> {
    let ResolvedSite { site, kind } = context.resolve_site(&state, &body.sitekey)?;
    let request = context.to_admission_request(&site);
    (state.admission.check_cidr_rules(request))
        .map_err(|rejection| report_rejection(&state, Some(&site), rejection))?;
    if body.prefetch != Some(true) {
        state.metrics.record_stage(&site, FunnelStage::Opened);
    }

    let page_accepts_work =
        body.require != Some(Requirement::Gesture) || kind == SiteKind::GestureTest;
    let work = state.admission.offers_work(&site) && page_accepts_work;
    let mut invisible = false;
    if work && site.mode != Mode::Gesture {
        let terms = state.admission.get_work_terms(request).await;
        report_allowance_usage(&state, &site, &terms);
        invisible = match terms {
            Ok(terms) => terms.is_low_usage || site.mode == Mode::Work,
            Err(AdmissionError::Store(error)) => return Err(error.into()),
            Err(_) => false,
        };
    }
    Ok(Json(SiteInfo {
        camera: state.admission.offers_camera(&site),
        work,
        invisible,
        contact: site.contact.as_ref().map(|contact| contact.as_str().into()),
        test: kind.is_test(),
    }))
}
