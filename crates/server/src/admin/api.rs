//! The management API. Each handler calls the store operation that the command line calls.

use std::sync::Arc;

use axum::extract::rejection::{JsonRejection, PathRejection};
use axum::extract::{Path, State};
use axum::http::Method;
use axum::middleware::from_fn_with_state;
use axum::routing::get;
use axum::{Json, Router};
use gaptcha_store::{IssuedPassCode, SiteChange, SiteView, SiteWithSecret, StoreError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::auth::{AdminToken, require_admin_token};
use super::openapi::{ApiBuilder, ApiOperation, ApiResult};
use crate::state::AppState;

const SITES_PATH: &str = "/api/v1/sites";
const SITE_PATH: &str = "/api/v1/sites/{site}";

type SitePath = Result<Path<String>, PathRejection>;
type JsonBody<T> = Result<Json<T>, JsonRejection>;

/// A site to add. `hosts` is required, and other settings have their defaults.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = json!({ "name": "blog", "hosts": ["blog.example"] }))]
struct NewSite {
    /// A unique name.
    name: String,
    #[serde(flatten)]
    settings: SiteChange,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct SecretRotation {
    /// Minutes for which older secrets stay valid; 0 after a leak.
    overlap_minutes: u16,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct PassCodeRequest {
    /// Days for which the code is valid.
    #[schemars(range(min = 1, max = 365))]
    days: u32,
}

impl Default for SecretRotation {
    fn default() -> Self {
        Self { overlap_minutes: 60 }
    }
}

impl Default for PassCodeRequest {
    fn default() -> Self {
        Self { days: 7 }
    }
}

pub(super) fn build_router(admin_token: Option<AdminToken>) -> Router<Arc<AppState>> {
    macro_rules! add_operations {
        ($($method:ident $path:expr, $handler:ident($body:ty) -> $output:ty, $summary:literal;)*) => {
            ApiBuilder::new()$(.add_operation::<$body, $output, _>(
                ApiOperation { id: stringify!($handler), summary: $summary, method: Method::$method, path: $path },
                $handler,
            ))*
        };
    }
    let builder = add_operations! {
        GET SITES_PATH, list_sites(()) -> Vec<SiteView>, "List all sites";
        POST SITES_PATH, create_site(NewSite) -> SiteWithSecret, "Add a site";
        GET SITE_PATH, get_site(()) -> SiteView, "Get a site";
        PATCH SITE_PATH, change_site(SiteChange) -> SiteView, "Change a site's settings";
        DELETE SITE_PATH, remove_site(()) -> SiteView, "Remove a site";
        POST "/api/v1/sites/{site}/secrets", rotate_secret(SecretRotation) -> SiteWithSecret, "Rotate a site's secret";
        POST "/api/v1/sites/{site}/pass-codes", issue_pass_code(PassCodeRequest) -> IssuedPassCode, "Issue a pass code";
    };
    let (router, document) = builder.build();
    router
        .route_layer(from_fn_with_state(admin_token, require_admin_token))
        .route("/api/v1/openapi.json", get(Json(document)))
}

async fn list_sites(State(state): State<Arc<AppState>>) -> ApiResult<Vec<SiteView>> {
    let catalog = state.store.get_catalog().await?;
    Ok(Json(catalog.list_sites().into_iter().map(|site| SiteView::from(&**site)).collect()))
}

async fn create_site(
    State(state): State<Arc<AppState>>,
    body: JsonBody<NewSite>,
) -> ApiResult<SiteWithSecret> {
    let NewSite { name, settings } = body?.0;
    let created = state.store.create_site(&name, &settings).await?;
    log_change("create_site", &created.site.name, &created.site.sitekey, "");
    Ok(Json(created))
}

async fn get_site(State(state): State<Arc<AppState>>, site: SitePath) -> ApiResult<SiteView> {
    Ok(Json(find_site(&state, &site?).await?))
}

async fn change_site(
    State(state): State<Arc<AppState>>,
    site: SitePath,
    body: JsonBody<SiteChange>,
) -> ApiResult<SiteView> {
    let before = find_site(&state, &site?).await?;
    let after = state.store.change_site(&before.sitekey, &body?.0).await?;
    log_change("change_site", &after.name, &after.sitekey, &describe_changes(&before, &after));
    Ok(Json(after))
}

async fn remove_site(State(state): State<Arc<AppState>>, site: SitePath) -> ApiResult<SiteView> {
    let removed = state.store.remove_site(&site?).await?;
    log_change("remove_site", &removed.name, &removed.key, "");
    Ok(Json(SiteView::from(&removed)))
}

async fn rotate_secret(
    State(state): State<Arc<AppState>>,
    site: SitePath,
    body: JsonBody<SecretRotation>,
) -> ApiResult<SiteWithSecret> {
    let SecretRotation { overlap_minutes } = body?.0;
    let rotated = state.store.rotate_site_secret(&site?, overlap_minutes).await?;
    let detail = format!("overlap_minutes={overlap_minutes}");
    log_change("rotate_secret", &rotated.site.name, &rotated.site.sitekey, &detail);
    Ok(Json(rotated))
}

async fn issue_pass_code(
    State(state): State<Arc<AppState>>,
    site: SitePath,
    body: JsonBody<PassCodeRequest>,
) -> ApiResult<IssuedPassCode> {
    let PassCodeRequest { days } = body?.0;
    let issued = state.store.issue_pass_code(&site?, days).await?;
    log_change("issue_pass_code", &issued.name, &issued.sitekey, &format!("days={days}"));
    Ok(Json(issued))
}

async fn find_site(state: &AppState, name_or_key: &str) -> Result<SiteView, StoreError> {
    Ok(SiteView::from(&**state.store.get_catalog().await?.find_site(name_or_key)?))
}

fn log_change(operation: &str, site: &str, sitekey: &str, detail: &str) {
    tracing::info!(operation, site, sitekey, detail, "management API change");
}

/// The changed fields with their new values, except those that can hold IP or email addresses.
fn describe_changes(before: &SiteView, after: &SiteView) -> String {
    let (before, after) = (json!(before), json!(after));
    let fields = after.as_object().into_iter().flatten();
    let changed = fields.filter(|&(field, value)| before[field] != *value);
    let descriptions = changed.map(|(field, value)| match field.as_str() {
        "cidr_rules" | "gate_rules" | "contact" => field.clone(),
        _ => format!("{field}={value}"),
    });
    descriptions.collect::<Vec<_>>().join(" ")
}
