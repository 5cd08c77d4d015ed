//! The reasons for which a request is rejected, and the setting that controls each.

use std::time::Duration;

use gaptcha_store::{Site, StoreError};

use crate::wire::{ApiError, ErrorCode};

/// Why an admission call did not succeed.
#[derive(Debug, thiserror::Error)]
pub enum AdmissionError {
    /// A limit or a rule applies.
    #[error("{}", .0.reason.description())]
    Rejected(Rejection),
    /// The puzzle's ticket was consumed before, or is from another epoch.
    #[error("this puzzle was redeemed before")]
    TicketConsumed,
    /// The pass code is not valid.
    #[error("the pass code is wrong, expired or already used")]
    InvalidPassCode,
    /// The token cannot be renewed.
    #[error("the token is spent, too old to renew, or no longer accepted by its site")]
    NotRenewable,
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// A limit or rule that applies to a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rejection {
    /// Which one.
    pub reason: RejectionReason,
    /// The delay after which a retry can succeed; `None` if only a change of settings helps.
    pub retry_after: Option<Duration>,
}

/// The `reason` label of a rejection in the log, the counters and the metrics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
#[allow(missing_docs, reason = "`description` documents each variant")]
pub enum RejectionReason {
    AllowanceEmpty,
    SubnetShare,
    IpNeedsCamera,
    SubnetNeedsCamera,
    IpLimit,
    SubnetLimit,
    Denied,
    GestureRequired,
    WorkMode,
    #[strum(serialize = "wait")]
    IpBackoff,
    SubnetBackoff,
    #[strum(serialize = "busy")]
    NodeStreams,
    SubnetStreams,
    #[strum(serialize = "rate_limited")]
    IpStreams,
    RequestRate,
    IpConnections,
    WrongHost,
}

impl RejectionReason {
    /// The cause, for the error message and the log.
    pub fn description(self) -> &'static str {
        match self {
            Self::AllowanceEmpty => "the site's allowance of proof-of-work tokens is used up",
            Self::SubnetShare => {
                "this subnet has used its share of the allowance, and the rest is reserved"
            }
            Self::IpNeedsCamera => "this address is near its token limit, and must use the camera",
            Self::SubnetNeedsCamera => {
                "this subnet is near its token limit, and must use the camera"
            }
            Self::IpLimit => "this address has reached its hourly token limit",
            Self::SubnetLimit => "this subnet has reached its hourly token limit",
            Self::Denied => "a CIDR rule of the site denies this address",
            Self::GestureRequired => "the site does not accept proof of work",
            Self::WorkMode => "the site does not use the camera",
            Self::IpBackoff => "too many failed camera challenges from this address",
            Self::SubnetBackoff => "too many failed camera challenges from this subnet",
            Self::NodeStreams => "the server is at its limit of camera streams",
            Self::SubnetStreams => "this subnet is at its limit of camera streams",
            Self::IpStreams => "this address is at its limit of camera streams",
            Self::RequestRate => "too many requests from this address",
            Self::IpConnections => "too many open connections from this address",
            Self::WrongHost => "the page's host is not one of the site's hosts",
        }
    }

    /// The setting that controls the limit.
    pub fn setting(self) -> &'static str {
        match self {
            Self::AllowanceEmpty | Self::SubnetShare => "gaptcha site set --allowance",
            Self::IpNeedsCamera | Self::IpLimit => "gaptcha site set --ip-limit",
            Self::SubnetNeedsCamera | Self::SubnetLimit => "gaptcha site set --subnet-limit",
            Self::Denied => "gaptcha site set --deny",
            Self::GestureRequired => "gaptcha site set --require",
            Self::WorkMode => "gaptcha site set --mode",
            Self::IpBackoff => "gaptcha serve --max-wait",
            Self::SubnetBackoff => "gaptcha serve --network-failures",
            Self::NodeStreams => "gaptcha serve --streams",
            Self::SubnetStreams => "gaptcha serve --network-share",
            Self::IpStreams => "gaptcha serve --streams-per-address",
            Self::RequestRate => "gaptcha serve --requests-per-minute",
            Self::IpConnections => "gaptcha serve --connections-per-address",
            Self::WrongHost => "gaptcha site set --host",
        }
    }

    pub(super) fn with_retry_after(self, delay: Duration) -> Rejection {
        Rejection { reason: self, retry_after: Some(delay) }
    }

    /// The wire code tells the client what can still succeed, not which limit applied.
    fn error_code(self) -> ErrorCode {
        match self {
            Self::AllowanceEmpty
            | Self::SubnetShare
            | Self::IpNeedsCamera
            | Self::SubnetNeedsCamera
            | Self::GestureRequired => ErrorCode::AllowanceEmpty,
            Self::IpLimit
            | Self::SubnetLimit
            | Self::Denied
            | Self::IpStreams
            | Self::RequestRate
            | Self::IpConnections => ErrorCode::RateLimited,
            Self::WorkMode => ErrorCode::NoCamera,
            Self::IpBackoff | Self::SubnetBackoff => ErrorCode::Backoff,
            Self::NodeStreams | Self::SubnetStreams => ErrorCode::Busy,
            Self::WrongHost => ErrorCode::WrongHost,
        }
    }
}

impl Rejection {
    /// The error for the client, with the contact link of `site` if that is known.
    pub(crate) fn to_api_error(self, site: Option<&Site>) -> ApiError {
        let mut error = self.reason.error_code().with_message(self.reason.description());
        error.contact = site.and_then(|site| Some(site.contact.as_ref()?.as_str().to_owned()));
        match self.retry_after {
            Some(delay) => error.with_retry_after(delay),
            None => error,
        }
    }
}

impl From<RejectionReason> for Rejection {
    fn from(reason: RejectionReason) -> Self {
        Self { reason, retry_after: None }
    }
}

impl From<Rejection> for AdmissionError {
    fn from(rejection: Rejection) -> Self {
        Self::Rejected(rejection)
    }
}
