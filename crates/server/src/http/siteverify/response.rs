//! The response of `siteverify`.

use gaptcha_store::{StoreError, Timestamp};
use serde::Serialize;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use crate::token::{Method, Token};
use crate::wire::Vendor;

#[derive(Serialize)]
pub(crate) struct VerifyResponse {
    pub success: bool,
    #[serde(rename = "error-codes")]
    error_codes: Vec<&'static str>,
    #[serde(flatten)]
    details: Option<TokenDetails>,
}

#[derive(Serialize)]
pub(super) struct TokenDetails {
    challenge_ts: String,
    hostname: String,
    action: String,
    cdata: String,
    method: Option<Method>,
    score: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum VerifyError {
    MissingInputSecret,
    InvalidInputSecret,
    MissingInputResponse,
    InvalidInputResponse,
    BadRequest,
    TimeoutOrDuplicate,
    InternalError,
}

impl VerifyResponse {
    pub(super) fn new(result: Result<TokenDetails, VerifyError>) -> Self {
        Self {
            success: result.is_ok(),
            error_codes: Vec::from_iter(result.as_ref().err().map(<&str>::from)),
            details: result.ok(),
        }
    }
}

impl TokenDetails {
    /// The details that an always-pass secret gives for a response that is not a token.
    pub(super) fn for_test_secret(now: Timestamp, vendor: Option<Vendor>) -> Self {
        Self {
            challenge_ts: format_timestamp(now),
            hostname: "localhost".into(),
            action: String::new(),
            cdata: String::new(),
            method: None,
            score: get_score(Method::Gesture, vendor),
        }
    }
}

impl From<Token> for TokenDetails {
    fn from(Token { claims, issued_at, .. }: Token) -> Self {
        Self {
            challenge_ts: format_timestamp(issued_at),
            hostname: claims.hostname,
            action: claims.metadata.action.unwrap_or_default(),
            cdata: claims.metadata.cdata.unwrap_or_default(),
            method: Some(claims.method),
            score: get_score(claims.method, claims.metadata.vendor),
        }
    }
}

impl From<StoreError> for VerifyError {
    fn from(error: StoreError) -> Self {
        tracing::error!(%error, "store operation failed");
        Self::InternalError
    }
}

/// Every method passes the usual threshold of 0.5, so that a library's default rejects none. A
/// client that claims the wrong vendor gets a worse score on either scale.
fn get_score(method: Method, vendor: Option<Vendor>) -> f64 {
    match (method, vendor) {
        (Method::Gesture | Method::PassCode, None) => 0.9,
        (Method::ProofOfWork, None) => 0.7,
        (Method::Gesture | Method::PassCode, Some(Vendor::Hcaptcha)) => 0.1,
        (Method::ProofOfWork, Some(Vendor::Hcaptcha)) => 0.3,
    }
}

fn format_timestamp(timestamp: Timestamp) -> String {
    let seconds = timestamp.duration_since(Timestamp(0)).as_secs() as i64;
    let time = OffsetDateTime::from_unix_timestamp(seconds).ok();
    time.and_then(|time| time.format(&Rfc3339).ok()).unwrap_or_default()
}
