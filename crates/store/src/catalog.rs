//! A snapshot of the sites and the signing keys.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use icu_normalizer::{ComposingNormalizerBorrowed, DecomposingNormalizerBorrowed};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::backend::StoreVersion;
use crate::consume::Epoch;
use crate::error::StoreError;
use crate::secret::{ExpiringSecret, Keyring, Sha256Digest, hash_secret};
use crate::site::Site;
use crate::timestamp::Timestamp;

/// The name of the keyring's record. Every other record is a site, named by its key.
pub(crate) const KEYRING_RECORD: &str = "keyring";

/// Everything that a request needs to look up, in memory.
#[derive(Clone)]
pub struct Catalog {
    /// The store's epoch.
    pub epoch: Epoch,
    /// The signing keys; never empty.
    pub keyring: Keyring,
    /// Incremented by every change to a site or key.
    pub revision: i64,
    by_key: HashMap<String, Arc<Site>>,
    by_name: BTreeMap<String, Arc<Site>>,
    by_secret: HashMap<Sha256Digest, (ExpiringSecret, Arc<Site>)>,
}

impl Catalog {
    /// The site with this key.
    pub fn get_site(&self, key: &str) -> Option<&Arc<Site>> {
        self.by_key.get(key)
    }

    /// The site with this key or, failing that, this name.
    pub fn find_site(&self, name_or_key: &str) -> Result<&Arc<Site>, StoreError> {
        let site = self.get_site(name_or_key).or_else(|| self.get_site_by_name(name_or_key));
        site.ok_or_else(|| StoreError::NoSuchSite(name_or_key.into()))
    }

    /// The site that `secret` belongs to. Only hashes are compared, so timing reveals nothing.
    pub fn find_site_by_secret(&self, secret: &str, now: Timestamp) -> Option<&Arc<Site>> {
        let (hash, site) = self.by_secret.get(&hash_secret(secret))?;
        hash.is_valid_at(now).then_some(site)
    }

    /// Whether there is no site.
    pub fn is_empty(&self) -> bool {
        self.by_key.is_empty()
    }

    /// Every site, sorted by name.
    pub fn list_sites(&self) -> Vec<&Arc<Site>> {
        self.by_name.values().collect()
    }

    /// An accented name matches whether it was saved composed (NFC) or decomposed (NFD).
    pub(crate) fn get_site_by_name(&self, name: &str) -> Option<&Arc<Site>> {
        let composed = ComposingNormalizerBorrowed::new_nfc().normalize(name);
        let decomposed = DecomposingNormalizerBorrowed::new_nfd().normalize(name);
        [name, &composed, &decomposed].into_iter().find_map(|name| self.by_name.get(name))
    }

    pub(crate) fn version(&self) -> StoreVersion {
        StoreVersion { revision: self.revision, epoch: self.epoch }
    }

    pub(crate) fn from_records(
        version: StoreVersion,
        records: impl IntoIterator<Item = (String, String)>,
    ) -> Result<Self, StoreError> {
        let mut catalog = Self {
            epoch: version.epoch,
            revision: version.revision,
            keyring: Keyring::default(),
            by_key: HashMap::new(),
            by_name: BTreeMap::new(),
            by_secret: HashMap::new(),
        };
        for (name, text) in records {
            if name == KEYRING_RECORD {
                catalog.keyring = decode_record(&name, &text)?;
                continue;
            }
            let site = Arc::new(decode_record::<Site>(&name, &text)?);
            for secret in &site.secrets {
                catalog.by_secret.insert(secret.bytes, (secret.clone(), site.clone()));
            }
            catalog.by_name.insert(site.name.clone(), site.clone());
            catalog.by_key.insert(name, site);
        }
        Ok(catalog)
    }
}

/// An entry of [`RecordUpdate::records`](crate::backend::RecordUpdate) that stores `value`.
pub(crate) fn encode_record(name: &str, value: &impl Serialize) -> (String, Option<String>) {
    let text = serde_json::to_string(value).expect("records have only string keys");
    (name.into(), Some(text))
}

fn decode_record<T: DeserializeOwned>(name: &str, text: &str) -> Result<T, StoreError> {
    serde_json::from_str(text)
        .map_err(|cause| StoreError::InvalidRecord { name: name.into(), cause: cause.into() })
}
