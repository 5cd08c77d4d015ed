//! The token that a visitor earns and a site verifies.

use std::time::Duration;

use gaptcha_store::{SingleUseId, Timestamp};
use serde::{Deserialize, Serialize};

use super::signer::{KeyPurpose, SignedPayload, Signer};
use crate::api_error::round_up_to_seconds;
use crate::wire::{ApiError, ErrorCode, TokenMetadata, TokenResponse};

/// How long after its challenge a token can be renewed: enough to fill in a long form.
const MAX_TOKEN_LIFETIME: Duration = Duration::from_mins(30);
const MAX_ACTION_LENGTH: usize = 100;
const MAX_CDATA_LENGTH: usize = 255;

/// How a token was earned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
pub enum Method {
    /// A camera challenge.
    #[serde(rename = "gesture")]
    #[strum(serialize = "gesture")]
    Gesture,
    /// Proof of work.
    #[serde(rename = "work")]
    #[strum(serialize = "work")]
    ProofOfWork,
    /// A one-time code from the site's owner.
    #[serde(rename = "pass")]
    #[strum(serialize = "pass")]
    PassCode,
}

/// What a token states about its challenge.
#[derive(Serialize, Deserialize)]
pub struct TokenClaims {
    /// The host of the page that held the widget.
    pub hostname: String,
    /// How the token was earned.
    pub method: Method,
    /// The page's own values.
    pub metadata: TokenMetadata,
}

/// A token and its renewals share one `id`, so only one of them verifies.
#[derive(Serialize, Deserialize)]
pub(crate) struct Token {
    pub id: SingleUseId,
    pub sitekey: String,
    pub claims: TokenClaims,
    pub issued_at: Timestamp,
    pub expires_at: Timestamp,
}

impl SignedPayload for Token {
    const KEY_PURPOSE: KeyPurpose = KeyPurpose::Token;
}

impl Token {
    pub(crate) fn new(signer: &Signer, sitekey: &str, claims: TokenClaims, now: Timestamp) -> Self {
        let id = signer.create_single_use_id(now + MAX_TOKEN_LIFETIME);
        Self { id, sitekey: sitekey.into(), claims, issued_at: now, expires_at: now }
    }

    /// Signs the token to expire `ttl` after `now`, or at the end of its lifetime if that is sooner.
    pub(crate) fn sign(mut self, signer: &Signer, now: Timestamp, ttl: Duration) -> TokenResponse {
        self.expires_at = (now + ttl).min(self.id.expires_at);
        TokenResponse {
            token: signer.sign(&self),
            expires_in: round_up_to_seconds(self.expires_at.duration_since(now)),
            renewable: self.expires_at < self.id.expires_at,
        }
    }
}

impl TokenMetadata {
    /// Enforces the lengths that keep a token short enough for every client library.
    pub(crate) fn validate(&self) -> Result<(), ApiError> {
        for (name, value, max_length) in
            [("action", &self.action, MAX_ACTION_LENGTH), ("cdata", &self.cdata, MAX_CDATA_LENGTH)]
        {
            let value = value.as_deref().unwrap_or_default();
            if value.len() > max_length || !value.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
                return Err(ErrorCode::BadRequest.with_message(format!(
                    "{name} must be at most {max_length} printable ASCII characters"
                )));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use gaptcha_store::Epoch;

    use super::*;

    #[test]
    fn renewal_never_extends_past_30_minutes() {
        let signer = Signer::from_master_keys([(&[1; 32], None)], Epoch(0));
        let issued_at = Timestamp(0);
        for (age_seconds, expected) in [(0, (300, true)), (1499, (300, true)), (1700, (100, false))]
        {
            let claims = TokenClaims {
                hostname: "shop.example".into(),
                method: Method::Gesture,
                metadata: TokenMetadata::default(),
            };
            let now = issued_at.plus_seconds(age_seconds);
            let token = Token::new(&signer, "key", claims, issued_at);
            let response = token.sign(&signer, now, Duration::from_secs(300));
            assert_eq!((response.expires_in, response.renewable), expected);
            let decoded = signer.verify_and_decode::<Token>(&response.token, now).unwrap();
            assert_eq!(decoded.expires_at, now.plus_seconds(expected.0));
        }
    }
}
