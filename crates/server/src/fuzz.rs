//! Exposes private parsers to the fuzz targets. Compiled only with `--cfg fuzzing`.

use gaptcha_store::Timestamp;

use crate::token::{PuzzleTicket, Signer, Token};

/// Parses `bytes` as a token and as a ticket, then as the payload behind a valid signature.
pub fn parse_signed_payloads(bytes: &[u8]) {
    let signer = Signer::from_master_keys([(&[7; 32], None)], gaptcha_store::Epoch(0));
    let (text, now) = (String::from_utf8_lossy(bytes), Timestamp(0));
    assert!(signer.verify_and_decode::<Token>(&text, now).is_none());
    assert!(signer.verify_and_decode::<PuzzleTicket>(&text, now).is_none());

    _ = postcard::from_bytes::<PuzzleTicket>(bytes);
    if let Ok(token) = postcard::from_bytes::<Token>(bytes) {
        let signed = signer.sign(&token);
        let decoded = signer.verify_and_decode::<Token>(&signed, now).expect("a valid signature");
        assert_eq!(signer.sign(&decoded), signed);
    }
}
