//! The gate's signed cookie, and the request budget of each one.

use std::collections::HashMap;
use std::time::Duration;

use gaptcha_store::{Site, Timestamp};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::rules::GateRequest;
use crate::token::{KeyPurpose, Method, SignedPayload, Signer};

/// The site key follows, so that two sites can share a host.
const NAME_PREFIX: &str = "gaptcha-gate-";
/// A page load is challenged once this fraction of the budget or the lifetime is left. The rest
/// lets the open page load its resources and submit its form.
const RESERVE_DIVISOR: u32 = 10;
/// Bounds the signature checks per request. A browser holds one cookie per name and domain.
const MAX_COOKIES_CHECKED: usize = 3;

#[derive(Serialize, Deserialize)]
pub(crate) struct GateCookie {
    id: u128,
    sitekey: String,
    host: String,
    pub(super) method: Method,
    issued_at: Timestamp,
    expires_at: Timestamp,
}

/// This node's count of the requests that each unexpired cookie has made.
#[derive(Default)]
pub(crate) struct RequestBudgets(Mutex<HashMap<u128, BudgetUsage>>);

struct BudgetUsage {
    request_count: u32,
    expires_at: Timestamp,
}

impl SignedPayload for GateCookie {
    const KEY_PURPOSE: KeyPurpose = KeyPurpose::GateCookie;
}

impl GateCookie {
    pub(crate) fn new(site: &Site, host: String, method: Method, now: Timestamp) -> Self {
        let (sitekey, expires_at) = (site.key.clone(), now + get_lifetime(site));
        Self { id: rand::random(), sitekey, host, method, issued_at: now, expires_at }
    }

    /// The value of a `Set-Cookie` header. Without `Domain`, a browser sends it to one host only.
    pub(crate) fn format_header(&self, signer: &Signer, is_https: bool) -> String {
        let (sitekey, value) = (&self.sitekey, signer.sign(self));
        let max_age = self.expires_at.duration_since(self.issued_at).as_secs();
        let secure = if is_https { "; Secure" } else { "" };
        format!(
            "{NAME_PREFIX}{sitekey}={value}; Max-Age={max_age}; Path=/; HttpOnly; SameSite=Lax{secure}"
        )
    }

    /// The cookies of `request` that were signed for `site` and the request's host, and have not
    /// expired.
    pub(super) fn find_valid<'a>(
        site: &'a Site,
        request: &'a GateRequest<'_>,
        signer: &'a Signer,
        now: Timestamp,
    ) -> impl Iterator<Item = Self> + 'a {
        // Bytes, because the application's own cookies need not be ASCII.
        let pairs =
            request.cookie_headers.iter().flat_map(|header| header.split(|&byte| byte == b';'));
        let values = pairs.filter_map(|pair| {
            let rest = pair.trim_ascii().strip_prefix(NAME_PREFIX.as_bytes())?;
            str::from_utf8(rest.strip_prefix(site.key.as_bytes())?.strip_prefix(b"=")?).ok()
        });
        (values.take(MAX_COOKIES_CHECKED))
            .filter_map(move |value| signer.verify_and_decode::<Self>(value, now))
            .filter(move |cookie| {
                cookie.sitekey == site.key
                    && request.host.as_ref() == Some(&cookie.host)
                    && site.hosts.iter().any(|pattern| pattern.matches(&cookie.host))
                    && now < cookie.get_expiry(site)
            })
    }

    /// Lowering the site's lifetime also shortens the cookies that are in use.
    fn get_expiry(&self, site: &Site) -> Timestamp {
        self.expires_at.min(self.issued_at + get_lifetime(site))
    }
}

impl RequestBudgets {
    /// Counts one request of `cookie`, unless its budget is exhausted.
    pub(super) fn try_charge(
        &self,
        cookie: &GateCookie,
        site: &Site,
        is_page_load: bool,
        now: Timestamp,
    ) -> bool {
        let mut budget = site.gate_requests;
        if is_page_load {
            let expiry = cookie.get_expiry(site);
            if now + expiry.duration_since(cookie.issued_at) / RESERVE_DIVISOR >= expiry {
                return false;
            }
            budget -= budget / RESERVE_DIVISOR;
        }
        let mut usages = self.0.lock();
        let unused = BudgetUsage { request_count: 0, expires_at: cookie.expires_at };
        let usage = usages.entry(cookie.id).or_insert(unused);
        let is_within_budget = usage.request_count < budget;
        usage.request_count += u32::from(is_within_budget);
        is_within_budget
    }

    pub(crate) fn remove_expired(&self, now: Timestamp) {
        self.0.lock().retain(|_, usage| now < usage.expires_at);
    }
}

fn get_lifetime(site: &Site) -> Duration {
    Duration::from_mins(site.gate_minutes.into())
}

#[cfg(test)]
mod tests {
    use gaptcha_store::Epoch;

    use super::*;

    #[test]
    fn a_cookie_expires_and_a_page_load_renews_it_early() {
        let signer = Signer::from_master_keys([(&[1; 32], None)], Epoch(0));
        let mut site = Site::new("site", vec!["shop.example".parse().unwrap()]);
        site.gate_minutes = 10;
        let cookie = GateCookie::new(&site, "shop.example".into(), Method::Gesture, Timestamp(0));
        let header = cookie.format_header(&signer, true);
        assert!(header.ends_with("; Max-Age=600; Path=/; HttpOnly; SameSite=Lax; Secure"));
        for (gate_minutes, seconds, is_page_load, expected) in [
            (10, 539, true, true),
            (10, 540, true, false),
            (10, 599, false, true),
            (10, 600, false, false),
            (20, 600, false, false),
            (5, 300, false, false),
        ] {
            site.gate_minutes = gate_minutes;
            let request = GateRequest {
                ip: [192, 0, 2, 1].into(),
                host: Some("shop.example".into()),
                method: None,
                uri: None,
                user_agent: b"",
                cookie_headers: vec![b"name=\xff", header.as_bytes()],
                is_page_load,
            };
            let now = Timestamp(0).plus_seconds(seconds);
            let passes = GateCookie::find_valid(&site, &request, &signer, now).any(|cookie| {
                RequestBudgets::default().try_charge(&cookie, &site, is_page_load, now)
            });
            assert_eq!(passes, expected, "{gate_minutes} minutes, after {seconds} s");
        }
    }
}
