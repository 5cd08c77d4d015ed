//! `GET /`: all sites, with those that need attention first.

use std::cmp::Reverse;
use std::sync::Arc;

use askama::Template;
use axum::extract::State;
use axum::http::Uri;
use axum::response::{Html, Response};
use gaptcha_store::{Site, Timestamp};

use super::counters::{REPORT_PERIODS, SiteCounters};
use super::error::AdminError;
use super::findings::{LimitRejections, SiteFinding};
use super::layout::{DisplayCount, PageLayout};
use crate::state::AppState;

/// Counters are read only for the sites on the page, so this bounds the page's cost.
const SITES_PER_PAGE: usize = 50;

#[derive(Template)]
#[template(path = "admin/overview.html")]
struct OverviewPage<'a> {
    layout: PageLayout,
    site_count: DisplayCount,
    /// Of all sites, whether or not they match `search_text`.
    attention_count: DisplayCount,
    search_text: String,
    /// From 1.
    page_number: usize,
    page_count: usize,
    rows: Vec<(RankedSite<'a>, SiteCounters)>,
}

struct RankedSite<'a> {
    site: &'a Arc<Site>,
    allowance_usage: f64,
    findings: Vec<SiteFinding>,
}

pub(super) async fn show_overview(
    State(state): State<Arc<AppState>>,
    uri: Uri,
) -> Result<Html<String>, Response> {
    let page = render_overview(&state, uri.query().unwrap_or_default()).await;
    page.map(Html).map_err(|error| error.render(&uri))
}

async fn render_overview(state: &AppState, query: &str) -> Result<String, AdminError> {
    let get_parameter = |name| {
        let mut pairs = form_urlencoded::parse(query.as_bytes());
        pairs.find(|(key, _)| key == name).map(|(_, value)| value.trim().to_owned())
    };
    let (period, now) = (&REPORT_PERIODS[0], Timestamp::now());
    state.metrics.flush_counters(&state.store).await;
    let snapshot = state.sites.get_snapshot().await?;
    let sites = snapshot.list_sites();
    let usages = state.admission.get_allowance_usage(&sites, now).await?;
    let rejections = LimitRejections::load(&state.store, period.compute_hours(now)).await?;
    let ranked = sites.iter().zip(usages).map(|(&site, allowance_usage)| RankedSite {
        findings: rejections.list_findings(site, allowance_usage),
        site,
        allowance_usage,
    });
    let mut ranked: Vec<_> = ranked.collect();
    let attention_count = ranked.iter().filter(|row| !row.findings.is_empty()).count();

    let search_text = get_parameter("q").unwrap_or_default();
    let lowercase_search = search_text.to_lowercase();
    ranked.retain(|row| search_text.is_empty() || matches_search(row.site, &lowercase_search));
    // The sort is stable, so sites without findings stay in name order.
    ranked.sort_by_key(|row| Reverse(row.findings.first().map(SiteFinding::compute_priority)));
    let page_count = ranked.len().div_ceil(SITES_PER_PAGE).max(1);
    let requested_page = get_parameter("page").and_then(|text| text.parse().ok());
    let page_number = requested_page.unwrap_or(1_usize).clamp(1, page_count);
    ranked.drain(..(page_number - 1) * SITES_PER_PAGE);
    ranked.truncate(SITES_PER_PAGE);

    let shown_sites: Vec<_> = ranked.iter().map(|row| row.site).collect();
    let counters = SiteCounters::load_all(&state.store, &shown_sites, period, now).await?;
    let page = OverviewPage {
        layout: PageLayout::new(state),
        site_count: DisplayCount(sites.len() as u64),
        attention_count: DisplayCount(attention_count as u64),
        rows: ranked.into_iter().zip(counters).collect(),
        search_text,
        page_number,
        page_count,
    };
    Ok(page.to_string())
}

fn matches_search(site: &Site, lowercase_search: &str) -> bool {
    let hosts = site.hosts.iter().map(ToString::to_string);
    let mut texts = [site.name.to_lowercase(), site.key.to_lowercase()].into_iter().chain(hosts);
    texts.any(|text| text.contains(lowercase_search))
}

impl OverviewPage<'_> {
    fn format_page_url(&self, page_number: usize) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        format!("?{}&page={page_number}", query.append_pair("q", &self.search_text).finish())
    }
}
