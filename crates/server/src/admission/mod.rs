//! Admission control: every rate limit, quota and concurrency limit, and all token issuance.
//!
//! | Module | Decides |
//! |---|---|
//! | `source` | Which IP prefix, subnet and CIDR rule a request counts under |
//! | `quota` | Token rate limits, the allowance, difficulty and escalation to the camera |
//! | `backoff` | The lockout after failed camera challenges |
//! | `stream_limiter`, `request_limiter`, `connection_limiter` | Limits in each node's memory |
//! | `controller` | Applies those decisions to the store, and issues tokens |
//!
//! The caller passes the time to the quotas and the backoff, so the simulation in bench/admission runs this code.

mod backoff;
mod connection_limiter;
mod controller;
mod quota;
mod rejection;
mod request_limiter;
mod source;
mod stream_limiter;

pub use backoff::FailureKind;
pub(crate) use connection_limiter::{ConnectionLimiter, IpConnectionPermit};
pub(crate) use controller::is_method_accepted;
pub use controller::{AdmissionController, AdmissionRequest};
pub(crate) use quota::ALLOWANCE_WARNING_THRESHOLD;
pub use quota::WorkTerms;
pub use rejection::{AdmissionError, Rejection, RejectionReason};
pub(crate) use request_limiter::FrameRateLimiter;
pub use stream_limiter::StreamPermit;
