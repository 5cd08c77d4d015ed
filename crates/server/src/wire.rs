//! The JSON that the widget and the server exchange. docs/protocol.md gives the order of events.
//!
//! `widget/src/wire.ts` is generated from these types: after a change, run
//! `UPDATE_WIRE=1 cargo test -p gaptcha-server wire`.

use gaptcha_challenge::{Progress, Variant};
use gaptcha_store::Requirement;
use serde::{Deserialize, Serialize};

/// The body of `POST v1/site`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct SiteRequest {
    /// The site's public key.
    pub sitekey: String,
    /// Whether the page accepts only gesture tokens and pass codes.
    #[cfg_attr(test, ts(optional, type = r#""gesture" | "any""#))]
    pub require: Option<Requirement>,
    /// True if the visitor has not activated the widget, so that this is not counted as an attempt.
    #[cfg_attr(test, ts(optional))]
    pub prefetch: Option<bool>,
}

/// What the widget should offer this visitor.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct SiteInfo {
    /// Whether the site uses the camera and the server has hand models.
    pub camera: bool,
    /// Whether proof of work can earn a token.
    pub work: bool,
    /// Whether to do the proof of work at once, without a dialog.
    #[serde(rename = "unseen")]
    pub invisible: bool,
    /// Where a visitor who cannot pass can write: an `https:`, `http:` or `mailto:` URL.
    pub contact: Option<String>,
    /// Whether this is a test key, which protects nothing.
    pub test: bool,
}

/// What a puzzle's solution is redeemed for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum PuzzlePurpose {
    /// A token, out of the site's allowance.
    Token,
    /// One camera stream.
    Stream,
}

/// The body of `POST v1/puzzle`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct PuzzleRequest {
    /// The site's public key.
    pub sitekey: String,
    /// What the solution will be used for.
    pub purpose: PuzzlePurpose,
}

/// Find `count` nonces for which SHA-256(seed, nonce) begins with a number below `threshold`.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct PuzzleResponse {
    /// Sent back with the solution.
    pub ticket: String,
    /// Sixteen bytes, in hexadecimal.
    pub seed: String,
    /// How many nonces to find.
    pub count: u32,
    /// The bound on the hash's first four bytes, read big-endian.
    pub threshold: u32,
    /// Seconds until the puzzle expires.
    pub expires_in: u32,
}

/// A solved puzzle: the body of `POST v1/redeem`, and the start of a stream.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct PowSolution {
    /// The puzzle's ticket.
    pub ticket: String,
    /// The nonces, in ascending order.
    pub nonces: Vec<u32>,
    /// What the token will carry.
    #[serde(flatten)]
    pub metadata: TokenMetadata,
}

/// Values from the page that the token carries to `siteverify`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
pub struct TokenMetadata {
    /// What the form does; at most 100 printable ASCII characters.
    pub action: Option<String>,
    /// Any data; at most 255 printable ASCII characters.
    pub cdata: Option<String>,
    /// The vendor whose API the page uses, which selects the scale of `score`.
    pub vendor: Option<Vendor>,
}

/// A service that the widget stands in for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Vendor {
    /// Its clients read `score` as a risk, where 1 is a bot.
    Hcaptcha,
}

/// The body of `POST v1/pass`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct PassCodeRequest {
    /// The site's public key.
    pub sitekey: String,
    /// A code from `gaptcha site pass`, as typed: case, spaces and dashes do not matter.
    pub code: String,
    /// What the token will carry.
    #[serde(flatten)]
    pub metadata: TokenMetadata,
}

/// The body of `POST v1/renew`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct RenewRequest {
    /// An unspent token, expired or not.
    pub token: String,
}

/// A token for the form.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct TokenResponse {
    /// The value of the form's response field.
    pub token: String,
    /// Seconds until `siteverify` stops accepting it.
    pub expires_in: u32,
    /// Whether renewing it would give a later expiry.
    pub renewable: bool,
}

/// Why a request or a stream was rejected.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ApiError {
    /// What happened, for the widget to put in the visitor's language.
    pub code: ErrorCode,
    /// The cause in English, for a developer.
    pub message: String,
    /// Seconds after which a retry can succeed.
    pub retry_after: Option<u32>,
    /// The site's contact link, if a limit or rule of the site applies.
    pub contact: Option<String>,
}

/// The kinds of [`ApiError`].
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::IntoStaticStr, strum::VariantArray,
)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ErrorCode {
    /// A malformed or oversized body or message.
    BadRequest,
    /// No site has this key.
    UnknownSite,
    /// The page's host is not one of the site's.
    WrongHost,
    /// The solution is wrong, expired or already used. A new puzzle can succeed.
    BadAnswer,
    /// The pass code is wrong, expired or already used.
    BadCode,
    /// The token is spent, too old to renew, or not ours.
    BadToken,
    /// Proof of work cannot earn a token now. The camera may still succeed.
    AllowanceEmpty,
    /// The address or its subnet is at a rate limit, or is denied.
    RateLimited,
    /// The address or its subnet is locked out of the camera after failed challenges.
    #[serde(rename = "wait")]
    #[strum(serialize = "wait")]
    Backoff,
    /// The server is at its stream capacity, or evicted this stream.
    Busy,
    /// The server has no hand models, or the site does not use the camera.
    NoCamera,
    /// A frame is truncated, oversized or not a JPEG.
    BadFrame,
    /// The client sent no frame within the client timeout.
    #[serde(rename = "silent")]
    #[strum(serialize = "silent")]
    IdleTimeout,
    /// The stream exceeded its limit of frames or bytes.
    StreamLimit,
    /// The frame rate was too low to judge. Not a failure.
    SlowLink,
    /// The server is stopping, or its store is down.
    Unavailable,
}

/// A text message on `v1/stream`. Binary messages are JPEG frames.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ClientMessage {
    /// The first message.
    Start {
        /// The solution of a `stream` puzzle.
        #[serde(rename = "answer")]
        solution: PowSolution,
        /// The requested kind of challenge.
        variant: Variant,
    },
    /// Replace this step with another.
    Swap,
    /// Extend the deadlines.
    MoreTime,
    /// End the stream without a verdict.
    Leave {
        /// Whether the link is too slow to continue.
        slow_link: bool,
    },
}

/// A message from the server on `v1/stream`. It closes the socket after any of the last three.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ServerMessage {
    /// Frames may now be sent.
    Ready,
    /// A frame was judged.
    Progress {
        /// Which frame, counting from 0.
        frame: u32,
        /// The state of the challenge.
        progress: Progress,
        /// The hand's 21 landmarks in the mirrored view, in lengths of the frame's short side.
        hand: Option<Vec<[f32; 2]>>,
    },
    /// A frame came too early or found the server busy, and was not judged.
    Dropped {
        /// Which frame, counting from 0.
        frame: u32,
    },
    /// The visitor passed.
    Passed(TokenResponse),
    /// The visitor failed.
    Failed {
        /// Seconds before this address may use the camera again; often 0.
        retry_after: u32,
        /// Whether the steps were done, and only liveness was not confirmed.
        steps_done: bool,
    },
    /// The stream ended without a verdict.
    Refused(ApiError),
}

#[cfg(test)]
mod tests {
    use gaptcha_challenge::{Hint, Hop, Prompt, Ring};
    use gaptcha_hand::{Movement, Pose};
    use ts_rs::{Config, TS};

    use super::*;

    macro_rules! declarations {
        ($($type:ty),*) => {
            [$(format!("export {}\n", <$type>::decl(&Config::default()))),*].join("\n")
        };
    }

    #[test]
    fn widget_types_are_up_to_date() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../widget/src/wire.ts");
        let types = declarations! {
            SiteRequest, SiteInfo, PuzzlePurpose, PuzzleRequest, PuzzleResponse, PowSolution, TokenMetadata, Vendor, PassCodeRequest,
            RenewRequest, TokenResponse, ApiError, ErrorCode, ClientMessage, ServerMessage, Variant,
            Progress, Prompt, Ring, Hop, Hint, Pose, Movement
        };
        let generated =
            format!("// Generated from crates/server/src/wire.rs. Do not edit.\n\n{types}");
        if std::env::var_os("UPDATE_WIRE").is_some() {
            std::fs::write(path, &generated).unwrap();
        }
        let committed = std::fs::read_to_string(path).unwrap();
        assert!(committed == generated, "run `UPDATE_WIRE=1 cargo test -p gaptcha-server wire`");
    }
}
