//! Signing keys, site secrets and pass codes. The last two are shown once and stored as hashes.

use rand::seq::IndexedRandom;
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use crate::timestamp::Timestamp;

/// Crockford's base 32, which has no letters that are misread as digits.
const PASS_CODE_ALPHABET: &[u8] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";

pub(crate) type Sha256Digest = [u8; 32];

/// The deployment's signing key, and older keys that still verify until their expiry.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Keyring(Vec<ExpiringSecret>);

/// A key, or the hash of a secret or a pass code, with an optional expiry.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ExpiringSecret {
    #[serde(with = "hex")]
    pub bytes: [u8; 32],
    #[serde(rename = "until")]
    pub expires_at: Option<Timestamp>,
}

impl Keyring {
    /// Each key with its expiry, the signing key first.
    pub fn iter_keys(&self) -> impl Iterator<Item = (&[u8; 32], Option<Timestamp>)> {
        self.0.iter().map(|key| (&key.bytes, key.expires_at))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn with_new_key(&self, overlap_end: Timestamp) -> Self {
        let mut keys = self.0.clone();
        rotate_secrets(&mut keys, rand::random(), overlap_end);
        Self(keys)
    }
}

impl ExpiringSecret {
    pub(crate) fn is_valid_at(&self, now: Timestamp) -> bool {
        self.expires_at.is_none_or(|expires_at| now < expires_at)
    }
}

/// Puts `bytes` first in `secrets`, and makes the others expire at `overlap_end` at the latest.
pub(crate) fn rotate_secrets(
    secrets: &mut Vec<ExpiringSecret>,
    bytes: [u8; 32],
    overlap_end: Timestamp,
) {
    for old in secrets.iter_mut() {
        old.expires_at = Some(old.expires_at.map_or(overlap_end, |end| end.min(overlap_end)));
    }
    secrets.retain(|old| old.bytes != bytes && old.is_valid_at(Timestamp::now()));
    secrets.insert(0, ExpiringSecret { bytes, expires_at: None });
}

/// A fast hash is sufficient, because secrets are random: weak supplied ones are refused.
pub(crate) fn hash_secret(secret: &str) -> Sha256Digest {
    let mut bytes = [0; 32];
    bytes.copy_from_slice(digest(&SHA256, secret.as_bytes()).as_ref());
    bytes
}

/// 128 bits in the newer of hCaptcha's two formats, which some client libraries validate. The
/// older one, `0x` and hexadecimal digits, is an integer in YAML and TOML unless it is quoted.
pub(crate) fn generate_secret() -> String {
    format!("ES_{}", hex::encode(rand::random::<[u8; 16]>()))
}

/// 60 bits, as `XXXX-XXXX-XXXX`.
pub(crate) fn generate_pass_code() -> String {
    let generate_group = || -> String {
        let mut rng = rand::rng();
        let symbols = PASS_CODE_ALPHABET.choose_iter(&mut rng).into_iter().flatten();
        symbols.take(4).map(|&symbol| char::from(symbol)).collect()
    };
    [generate_group(), generate_group(), generate_group()].join("-")
}

/// Ignores letter case, separators, and the letters that Crockford's base 32 reads as digits.
pub(crate) fn hash_pass_code(code: &str) -> Sha256Digest {
    let symbols: String = code.chars().filter(char::is_ascii_alphanumeric).collect();
    hash_secret(&symbols.to_ascii_uppercase().replace('O', "0").replace(['I', 'L'], "1"))
}
