//! A puzzle's signed parameters. The client carries them, so issuing a puzzle writes nothing.

use std::time::Duration;

use gaptcha_challenge::PowPuzzle;
use gaptcha_store::{SingleUseId, Timestamp};
use serde::{Deserialize, Serialize};

use super::signer::{KeyPurpose, SignedPayload, Signer};
use crate::api_error::round_up_to_seconds;
use crate::wire::{ApiError, ErrorCode, PowSolution, PuzzlePurpose, PuzzleResponse};

/// The value of `id` is also the puzzle's seed.
#[derive(Serialize, Deserialize)]
pub(crate) struct PuzzleTicket {
    pub id: SingleUseId,
    pub sitekey: String,
    purpose: PuzzlePurpose,
    threshold: u32,
}

impl SignedPayload for PuzzleTicket {
    const KEY_PURPOSE: KeyPurpose = KeyPurpose::Ticket;
}

impl PuzzleTicket {
    /// Creates a puzzle that takes `difficulty` hashes on average and expires `ttl` after `now`.
    pub(crate) fn create_puzzle(
        signer: &Signer,
        sitekey: &str,
        purpose: PuzzlePurpose,
        difficulty: u32,
        now: Timestamp,
        ttl: Duration,
    ) -> PuzzleResponse {
        let id = signer.create_single_use_id(now + ttl);
        let threshold = PowPuzzle::with_difficulty(id.value, difficulty).threshold;
        PuzzleResponse {
            ticket: signer.sign(&Self { id, sitekey: sitekey.into(), purpose, threshold }),
            seed: hex::encode(id.value),
            count: PowPuzzle::SOLUTION_COUNT,
            threshold,
            expires_in: round_up_to_seconds(ttl),
        }
    }

    /// Returns the ticket that `solution` solves. The caller must still consume its `id`.
    pub(crate) fn verify_solution(
        signer: &Signer,
        solution: &PowSolution,
        purpose: PuzzlePurpose,
        now: Timestamp,
    ) -> Result<Self, ApiError> {
        solution.metadata.validate()?;
        let reject = |message| ErrorCode::BadAnswer.with_message(message);
        let ticket = (signer.verify_and_decode::<Self>(&solution.ticket, now))
            .filter(|ticket| ticket.purpose == purpose)
            .ok_or_else(|| reject("the ticket has an invalid signature or another purpose"))?;
        if now >= ticket.id.expires_at {
            return Err(reject("the puzzle has expired"));
        }
        let puzzle = PowPuzzle { seed: ticket.id.value, threshold: ticket.threshold };
        if !puzzle.verify_solution(&solution.nonces) {
            return Err(reject("the nonces do not solve the puzzle"));
        }
        Ok(ticket)
    }
}
