//! `GET /{sitekey}`: one site's findings, funnel, plots, settings and snippet.

use std::sync::Arc;

use askama::Template;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::{StatusCode, Uri};
use axum::response::{Html, Response};
use gaptcha_store::{Requirement, Site, Timestamp};
use strum::VariantNames;

use super::counters::{REPORT_PERIODS, ReportPeriod, SiteCounters};
use super::error::AdminError;
use super::findings::{LimitRejections, SiteFinding};
use super::funnel::{FunnelRow, build_funnel};
use super::layout::{DisplayCount, PageLayout};
use super::plot::{BarPlot, build_plots};
use super::reasons::{ReasonTable, build_reason_tables};
use crate::sites::{ResolvedSite, SiteKind};
use crate::state::AppState;

#[derive(Template)]
#[template(path = "admin/site.html")]
struct SitePage<'a> {
    layout: PageLayout,
    site: &'a Site,
    /// False for the demo, which is configured by flags.
    is_stored: bool,
    period: &'a ReportPeriod,
    base_url: &'a str,
    allowance: DisplayCount,
    /// From 0 to 1, at this moment.
    allowance_usage: f64,
    /// Each with the command that applies its suggestion.
    findings: Vec<(SiteFinding, Option<String>)>,
    funnel: Vec<FunnelRow>,
    reason_tables: [ReasonTable; 3],
    plots: [BarPlot; 4],
    counters: SiteCounters,
}

/// One value of a setting, and whether the site has it.
type FormOption = (&'static str, bool);

pub(super) async fn show_site(
    State(state): State<Arc<AppState>>,
    sitekey: Result<Path<String>, PathRejection>,
    uri: Uri,
) -> Result<Html<String>, Response> {
    let selected = REPORT_PERIODS.iter().find(|period| uri.query() == Some(period.name));
    let page =
        async { render_site(&state, &sitekey?, selected.unwrap_or(&REPORT_PERIODS[0])).await };
    page.await.map(Html).map_err(|error| error.render(&uri))
}

async fn render_site(
    state: &AppState,
    sitekey: &str,
    period: &ReportPeriod,
) -> Result<String, AdminError> {
    let snapshot = state.sites.get_snapshot().await?;
    let resolved = snapshot.find_site(sitekey).filter(|resolved| !resolved.kind.is_test());
    let ResolvedSite { site, kind } = resolved.ok_or_else(|| {
        AdminError::new(StatusCode::NOT_FOUND, format!("no site has the key {sitekey:?}"))
    })?;
    state.metrics.flush_counters(&state.store).await;
    let now = Timestamp::now();
    let allowance_usage = state.admission.get_allowance_usage(&[&site], now).await?[0];
    let counters = SiteCounters::load_all(&state.store, &[&site], period, now).await?.remove(0);
    let rejections = LimitRejections::load(&state.store, period.compute_hours(now)).await?;
    let findings = rejections.list_findings(&site, allowance_usage).into_iter().map(|finding| {
        let command = finding
            .suggestion
            .as_ref()
            .and_then(|suggestion| suggestion.format_command(&site, kind, &state.config.storage));
        (finding, command)
    });
    let public_url = state.config.public_url.as_ref();
    let page = SitePage {
        layout: PageLayout::new(state),
        site: &site,
        is_stored: kind == SiteKind::Stored,
        base_url: public_url.map_or(&state.info.url, |url| url.as_str().trim_end_matches('/')),
        allowance: DisplayCount(site.allowance.into()),
        findings: findings.collect(),
        funnel: build_funnel(&site, &counters),
        reason_tables: build_reason_tables(&counters),
        plots: build_plots(&site, &counters, period, now),
        period,
        allowance_usage,
        counters,
    };
    Ok(page.to_string())
}

impl SitePage<'_> {
    fn list_modes(&self) -> Vec<FormOption> {
        list_options(&[self.site.mode])
    }

    /// The legend, field name and options of each setting that is a set.
    fn list_checkbox_groups(&self) -> [(&'static str, &'static str, Vec<FormOption>); 2] {
        [
            ("Extra poses", "extra_poses", list_options(&self.site.extra_poses)),
            ("Movements", "movements", list_options(&self.site.movements)),
        ]
    }

    fn requires_gestures(&self) -> bool {
        self.site.require == Requirement::Gesture
    }
}

fn list_options<T: VariantNames + ToString>(selected: &[T]) -> Vec<FormOption> {
    let is_selected = |name| selected.iter().any(|value| value.to_string() == name);
    T::VARIANTS.iter().map(|&name| (name, is_selected(name))).collect()
}
