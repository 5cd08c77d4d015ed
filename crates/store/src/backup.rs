//! Backups of the sites and signing keys, in a format that is independent of the backend.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::backend::{RecordUpdate, StoreVersion};
use crate::catalog::{Catalog, KEYRING_RECORD, encode_record};
use crate::consume::Epoch;
use crate::error::StoreError;
use crate::secret::hash_secret;
use crate::store::Store;

const FORMAT_NAME: &str = "gaptcha-backup";
const FORMAT_VERSION: u64 = 1;

/// The sites, secret hashes, pass codes and signing keys of a store.
pub struct Backup(Catalog);

/// What a restore did, by site name.
#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub struct RestoreReport {
    /// The sites of the backup.
    pub restored: Vec<String>,
    /// Existing sites that had the name, the key or a secret of a restored one.
    pub overwritten: Vec<String>,
    /// Existing sites that the backup does not have, which are unchanged.
    pub kept: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct BackupFile {
    format: String,
    version: u64,
    /// Of `records` as compact JSON. It detects damage, not tampering.
    sha256: String,
    /// Each record's JSON text, as the backends store it.
    records: BTreeMap<String, String>,
}

impl Backup {
    /// The number of sites.
    pub fn site_count(&self) -> usize {
        self.0.list_sites().len()
    }

    /// The contents of a backup file.
    pub fn to_json(&self) -> String {
        let records =
            self.encode_records().filter_map(|(name, text)| Some((name, text?))).collect();
        let sha256 = compute_checksum(&records);
        let file =
            BackupFile { format: FORMAT_NAME.into(), version: FORMAT_VERSION, sha256, records };
        serde_json::to_string_pretty(&file).expect("the file has only string keys") + "\n"
    }

    /// Whether `bytes` start like a backup file, whatever its version or condition.
    pub fn has_signature(bytes: &[u8]) -> bool {
        let start = String::from_utf8_lossy(&bytes[..bytes.len().min(64)]);
        let start: String = start.trim_start_matches('\u{feff}').split_whitespace().collect();
        start.starts_with(&format!("{{\"format\":\"{FORMAT_NAME}\""))
    }

    /// Parses and validates the contents of a backup file.
    pub fn from_json(bytes: &[u8]) -> Result<Self, StoreError> {
        let fail = |reason: String| Err(StoreError::InvalidBackup(reason));
        if bytes.starts_with(b"SQLite format 3") {
            return fail("it is a SQLite database, not the output of `gaptcha backup`".into());
        }
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let json: serde_json::Value = serde_json::from_slice(bytes).map_err(|error| {
            StoreError::InvalidBackup(format!("it is truncated or not JSON: {error}"))
        })?;
        if json["format"] != FORMAT_NAME {
            return fail(format!("its `format` is not {FORMAT_NAME:?}"));
        }
        if json["version"] != FORMAT_VERSION {
            let version = &json["version"];
            return fail(format!("its version is {version}; this release reads {FORMAT_VERSION}"));
        }
        // serde's message would quote the value, which may be a key.
        let Ok(file) = serde_json::from_value::<BackupFile>(json) else {
            return fail("`sha256` or `records` is missing or has the wrong type".into());
        };
        if file.sha256 != compute_checksum(&file.records) {
            return fail("its records do not match its `sha256` checksum".into());
        }
        Self::from_records(file.records)
    }

    pub(crate) fn from_records(records: BTreeMap<String, String>) -> Result<Self, StoreError> {
        let catalog =
            Catalog::from_records(StoreVersion { revision: 0, epoch: Epoch(0) }, records)?;
        if catalog.keyring.is_empty() {
            return Err(StoreError::InvalidBackup("it has no signing key".into()));
        }
        Ok(Self(catalog))
    }

    fn encode_records(&self) -> impl Iterator<Item = (String, Option<String>)> {
        let sites = self.0.list_sites().into_iter().map(|site| encode_record(&site.key, &**site));
        sites.chain([encode_record(KEYRING_RECORD, &self.0.keyring)])
    }
}

impl Store {
    /// A consistent snapshot, which can be taken while other processes write.
    pub async fn create_backup(&self) -> Result<Backup, StoreError> {
        Ok(Backup(Catalog::clone(&*self.refresh_catalog().await?)))
    }

    /// Atomically writes the backup's sites and signing keys, and starts a new epoch. A store that
    /// has any site is refused unless `overwrite` is set.
    pub async fn restore_backup(
        &self,
        backup: &Backup,
        overwrite: bool,
    ) -> Result<RestoreReport, StoreError> {
        self.update_catalog(|catalog| {
            let existing = catalog.list_sites();
            if !overwrite && !existing.is_empty() {
                return Err(StoreError::NotEmpty { site_count: existing.len() });
            }
            let restored = backup.0.list_sites().iter().map(|site| site.name.clone()).collect();
            let mut report = RestoreReport { restored, ..RestoreReport::default() };
            let secret_hashes: BTreeSet<_> = (backup.0.list_sites().iter())
                .flat_map(|site| site.secrets.iter().map(|secret| secret.bytes))
                .collect();
            let mut records = Vec::new();
            for site in existing {
                if backup.0.find_site(&site.key).is_ok()
                    || backup.0.find_site(&site.name).is_ok()
                    || site.secrets.iter().any(|secret| secret_hashes.contains(&secret.bytes))
                {
                    records.push((site.key.clone(), None));
                    report.overwritten.push(site.name.clone());
                } else {
                    report.kept.push(site.name.clone());
                }
            }
            records.extend(backup.encode_records());
            Ok((RecordUpdate { records, starts_new_epoch: true }, report))
        })
        .await
    }
}

fn compute_checksum(records: &BTreeMap<String, String>) -> String {
    hex::encode(hash_secret(&serde_json::to_string(records).expect("the keys are strings")))
}
