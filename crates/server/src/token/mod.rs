//! Signing and verifying tokens and puzzles, as functions of a key, a time and a TTL. No I/O.

mod claims;
mod puzzle;
mod signer;

pub(crate) use claims::Token;
pub use claims::{Method, TokenClaims};
pub(crate) use puzzle::PuzzleTicket;
pub use signer::Signer;
pub(crate) use signer::{KeyPurpose, SignedPayload};
