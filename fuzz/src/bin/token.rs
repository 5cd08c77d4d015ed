//! No unsigned input verifies as a token or a ticket, and no payload makes their parser panic.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| gaptcha_server::fuzz::parse_signed_payloads(bytes));
