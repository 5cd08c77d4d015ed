//! HMAC signatures, with a derived key for each purpose.
//!
//! A signed text is the format version, a dot, then the payload and its HMAC-SHA-256 in URL-safe
//! base 64. Postcard prefixes each field with its length, so field boundaries are unambiguous.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use gaptcha_store::{Catalog, Epoch, SingleUseId, Timestamp};
use ring::hmac::{self, HMAC_SHA256};
use serde::Serialize;
use serde::de::DeserializeOwned;

const FORMAT_PREFIX: &str = "2.";
/// Stored bucket names depend on this, so it does not follow the format version.
const DERIVATION_PREFIX: &str = "1.";
/// In the order of [`KeyPurpose`].
const DERIVATION_LABELS: [&str; 4] = ["token", "ticket", "address", "gate"];
const TAG_BYTES: usize = 32;
/// Long enough that two IP prefixes never share a bucket.
const IP_HASH_BYTES: usize = 12;

#[derive(Clone, Copy)]
pub(crate) enum KeyPurpose {
    Token,
    Ticket,
    IpHash,
    GateCookie,
}

pub(crate) trait SignedPayload: Serialize + DeserializeOwned {
    const KEY_PURPOSE: KeyPurpose;
}

/// The keys derived from a store's keyring, and the store's epoch.
pub struct Signer {
    /// The newest first.
    key_sets: Vec<DerivedKeys>,
    epoch: Epoch,
}

struct DerivedKeys {
    keys: [hmac::Key; DERIVATION_LABELS.len()],
    expires_at: Option<Timestamp>,
}

impl Signer {
    /// Derives the keys from the keyring of `catalog`.
    pub fn from_catalog(catalog: &Catalog) -> Self {
        Self::from_master_keys(catalog.keyring.iter_keys(), catalog.epoch)
    }

    pub(crate) fn from_master_keys<'a>(
        master_keys: impl IntoIterator<Item = (&'a [u8; 32], Option<Timestamp>)>,
        epoch: Epoch,
    ) -> Self {
        let derive_keys = |(master_key, expires_at): (&[u8; 32], _)| {
            let master_key = hmac::Key::new(HMAC_SHA256, master_key);
            let keys = DERIVATION_LABELS.map(|label| {
                let tag = hmac::sign(&master_key, [DERIVATION_PREFIX, label].concat().as_bytes());
                hmac::Key::new(HMAC_SHA256, tag.as_ref())
            });
            DerivedKeys { keys, expires_at }
        };
        Self { key_sets: master_keys.into_iter().map(derive_keys).collect(), epoch }
    }

    /// A random identifier in the current epoch.
    pub fn create_single_use_id(&self, expires_at: Timestamp) -> SingleUseId {
        SingleUseId { value: rand::random(), expires_at, epoch: self.epoch }
    }

    pub(crate) fn epoch(&self) -> Epoch {
        self.epoch
    }

    pub(crate) fn sign<T: SignedPayload>(&self, payload: &T) -> String {
        let mut bytes = postcard::to_vec(payload).expect("payloads have only serializable fields");
        bytes.extend_from_slice(hmac::sign(self.signing_key(T::KEY_PURPOSE), &bytes).as_ref());
        let mut text = FORMAT_PREFIX.to_owned();
        URL_SAFE_NO_PAD.encode_string(bytes, &mut text);
        text
    }

    /// Deserializes the payload only after a key that is valid at `now` verifies its signature.
    pub(crate) fn verify_and_decode<T: SignedPayload>(
        &self,
        text: &str,
        now: Timestamp,
    ) -> Option<T> {
        let bytes = URL_SAFE_NO_PAD.decode(text.strip_prefix(FORMAT_PREFIX)?).ok()?;
        let (payload, tag) = bytes.split_last_chunk::<TAG_BYTES>()?;
        (self.key_sets.iter())
            .filter(|set| set.expires_at.is_none_or(|expires_at| now < expires_at))
            .find(|set| hmac::verify(&set.keys[T::KEY_PURPOSE as usize], payload, tag).is_ok())?;
        postcard::from_bytes(payload).ok()
    }

    /// A keyed hash of `prefix`, so that the store holds no IP address.
    pub(crate) fn hash_ip_prefix(&self, prefix: &[u8]) -> String {
        let tag = hmac::sign(self.signing_key(KeyPurpose::IpHash), prefix);
        URL_SAFE_NO_PAD.encode(&tag.as_ref()[..IP_HASH_BYTES])
    }

    fn signing_key(&self, purpose: KeyPurpose) -> &hmac::Key {
        &self.key_sets[0].keys[purpose as usize]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    impl SignedPayload for String {
        const KEY_PURPOSE: KeyPurpose = KeyPurpose::Token;
    }

    impl SignedPayload for Vec<u8> {
        const KEY_PURPOSE: KeyPurpose = KeyPurpose::Ticket;
    }

    fn create_signer() -> Signer {
        Signer::from_master_keys([(&[1; 32], None)], Epoch(0))
    }

    #[test]
    fn signature_is_valid_for_its_purpose_until_its_key_expires() {
        let text = create_signer().sign(&"payload".to_owned());
        let keys = [(&[2; 32], None), (&[1; 32], Some(Timestamp(10)))];
        let rotated = Signer::from_master_keys(keys, Epoch(0));
        assert_eq!(rotated.verify_and_decode::<String>(&text, Timestamp(9)).unwrap(), "payload");
        assert_eq!(rotated.verify_and_decode::<String>(&text, Timestamp(10)), None);
        assert_eq!(rotated.verify_and_decode::<Vec<u8>>(&text, Timestamp(9)), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_edit_invalidates_a_signature(
            payload: String,
            index: prop::sample::Index,
            removed_count in 0..3usize,
            inserted in "[ -~]{0,2}",
        ) {
            let signer = create_signer();
            let text = signer.sign(&payload);
            let (mut edited, start) = (text.clone(), index.index(text.len() + 1));
            edited.replace_range(start..text.len().min(start + removed_count), &inserted);
            let decoded = signer.verify_and_decode::<String>(&edited, Timestamp(0));
            prop_assert_eq!(decoded, (edited == text).then_some(payload));
        }
    }
}
