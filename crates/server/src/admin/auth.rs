//! Authentication and CSRF protection of the management API.

use std::collections::HashSet;
use std::path::Path;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use ring::hmac;

use super::error::AdminError;

/// Attempts are not rate limited, so the token must be too long to guess.
const MIN_TOKEN_LENGTH: usize = 16;
/// Rejects placeholders such as a row of zeros. A random token of the minimum length passes.
const MIN_DISTINCT_CHARACTERS: usize = 5;

/// The admin token as an HMAC, so that comparing takes constant time whatever the lengths.
#[derive(Clone)]
pub(crate) struct AdminToken {
    key: hmac::Key,
    tag: hmac::Tag,
}

impl AdminToken {
    /// Reads the token, ignoring a byte order mark and surrounding whitespace. The error never
    /// quotes the file's content.
    pub(crate) fn read_from_file(path: &Path) -> Result<Self, String> {
        let bytes = std::fs::read(path).map_err(|error| error.to_string())?;
        let token = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
        if !token.iter().all(u8::is_ascii_graphic) {
            return Err("it must hold one token of printable ASCII characters without spaces, \
                        saved as UTF-8"
                .into());
        }
        let distinct_count = token.iter().collect::<HashSet<_>>().len();
        if token.len() < MIN_TOKEN_LENGTH || distinct_count < MIN_DISTINCT_CHARACTERS {
            return Err(format!(
                "the token has {} characters, {distinct_count} of them distinct, but needs at least \
                 {MIN_TOKEN_LENGTH} and {MIN_DISTINCT_CHARACTERS}; `openssl rand -hex 32` makes one",
                token.len()
            ));
        }
        let key = hmac::Key::new(hmac::HMAC_SHA256, &rand::random::<[u8; 32]>());
        Ok(Self { tag: hmac::sign(&key, token), key })
    }

    fn matches(&self, candidate: &str) -> bool {
        hmac::verify(&self.key, candidate.as_bytes(), self.tag.as_ref()).is_ok()
    }
}

/// Runs the handler only for a same-origin or non-browser request that has the bearer token.
pub(super) async fn require_admin_token(
    State(admin_token): State<Option<AdminToken>>,
    request: Request,
    next: Next,
) -> Result<Response, AdminError> {
    let admin_token = admin_token.ok_or_else(|| {
        let message = "the management API is off; start the server with --admin-token-file";
        AdminError::new(StatusCode::FORBIDDEN, message)
    })?;
    if is_cross_origin(request.headers()) {
        return Err(AdminError::new(
            StatusCode::FORBIDDEN,
            "cross-origin requests are not allowed",
        ));
    }
    if !get_bearer_token(request.headers()).is_some_and(|token| admin_token.matches(token)) {
        let message = "the header `Authorization: Bearer TOKEN` is missing, or its token is wrong";
        return Err(AdminError::new(StatusCode::UNAUTHORIZED, message));
    }
    // In its own task, so that a disconnect cannot cancel a change between its write and its log line.
    let response = tokio::spawn(next.run(request)).await;
    response.map_err(|error| AdminError::new(StatusCode::INTERNAL_SERVER_ERROR, error))
}

fn get_bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// Browsers send `Sec-Fetch-Site` only to https and loopback origins, so `Origin` is the fallback.
fn is_cross_origin(headers: &HeaderMap) -> bool {
    let get_header = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    match (get_header("sec-fetch-site"), get_header("origin")) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => {
            origin.split_once("://").is_none_or(|(_, host)| Some(host) != get_header("host"))
        }
        (None, None) => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOKEN: &str = "0123456789abcdef";

    fn read_token(content: impl AsRef<[u8]>) -> Result<AdminToken, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, content).unwrap();
        AdminToken::read_from_file(file.path())
    }

    #[test]
    fn line_endings_and_a_byte_order_mark_are_not_part_of_the_token() {
        for (prefix, suffix) in [("", ""), ("", "\n"), ("\u{feff}", "\r\n"), ("\n ", " \n\n")] {
            let token = read_token(format!("{prefix}{TOKEN}{suffix}")).unwrap();
            assert!(token.matches(TOKEN));
            assert!(!token.matches(&TOKEN[1..]) && !token.matches(&format!("{TOKEN}0")));
        }
    }

    #[test]
    fn a_weak_or_malformed_token_is_rejected_without_being_quoted() {
        let utf16: Vec<_> = TOKEN.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for (content, expected) in [
            (b"\n".to_vec(), "has 0 characters"),
            (TOKEN[1..].into(), "has 15 characters"),
            ("ab".repeat(20).into(), "2 of them distinct"),
            (format!("{TOKEN}\n{TOKEN}").into(), "one token"),
            (utf16, "UTF-8"),
        ] {
            let error = read_token(content).err().unwrap();
            assert!(error.contains(expected) && !error.contains("abcdef"), "{error}");
        }
    }
}
