//! Declarative provisioning: makes the store match a list of sites, in one atomic write.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::change::SiteChange;
use super::view::SiteView;
use crate::backend::RecordUpdate;
use crate::catalog::{Catalog, encode_record};
use crate::error::StoreError;
use crate::secret::{hash_secret, rotate_secrets};
use crate::site::Site;
use crate::store::Store;
use crate::timestamp::Timestamp;

/// The minimum also excludes `keyring`, the name of the only record that is not a site.
const SITEKEY_LENGTHS: std::ops::RangeInclusive<usize> = 8..=100;
const SECRET_LENGTHS: std::ops::RangeInclusive<usize> = 32..=256;
/// See [`estimate_entropy_bits`]. 32 random hexadecimal digits score about 110. A higher
/// threshold would refuse some random secrets.
const MIN_SECRET_ENTROPY_BITS: f64 = 56.0;
/// Parts of placeholders and of the vendors' public test secrets, in lower case.
const PUBLIC_SECRET_PARTS: [&str; 8] = [
    "secret",
    "password",
    "changeme",
    "change-me",
    "change_me",
    "example",
    "replace",
    "6leixactaaaaa",
];

/// The desired state of one site. A setting that it omits takes its default.
#[derive(Clone, Default)]
pub struct SiteDeclaration {
    /// Identifies the stored site, unless `sitekey` does.
    pub name: String,
    /// The site key. Without it, a stored site keeps its key and a new one gets a random key.
    pub sitekey: Option<String>,
    /// The secret. Without it, a stored site keeps its secret and a new one gets a random secret.
    pub secret: Option<String>,
    /// The settings that differ from the defaults.
    pub settings: SiteChange,
}

/// The options of [`Store::apply_sites`].
#[derive(Clone, Copy, Debug, Default)]
pub struct ApplyOptions {
    /// Report the outcomes and write nothing.
    pub dry_run: bool,
    /// Remove stored sites that are not declared.
    pub prune: bool,
    /// Minutes for which a replaced secret stays valid.
    pub overlap_minutes: u16,
}

/// What [`Store::apply_sites`] does to one site.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ApplyAction {
    /// Declared and not stored.
    Added,
    /// Stored with other settings.
    Changed,
    /// Stored as declared.
    Unchanged,
    /// Stored, not declared, and pruned.
    Removed,
    /// Stored, not declared, and kept.
    Unlisted,
}

/// The result of [`Store::apply_sites`] for one site.
#[derive(Clone, Debug, Serialize)]
pub struct ApplyOutcome {
    /// The site's name.
    pub name: String,
    /// The site's key; `None` in a dry run that would generate it.
    pub sitekey: Option<String>,
    /// What is done to the site.
    pub action: ApplyAction,
    /// The settings that change, each as `name: old -> new`.
    pub changes: Vec<String>,
    /// A generated secret, which cannot be shown again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
}

impl SiteDeclaration {
    /// Checks everything about `declarations` that does not depend on a store.
    pub fn validate_all(declarations: &[Self]) -> Result<(), StoreError> {
        let mut owners = HashMap::new();
        for (index, declaration) in declarations.iter().enumerate() {
            let name = declaration.name.trim();
            declaration.build_site()?;
            // One namespace, because commands take a site's name or its key.
            let (sitekey, secret) = (declaration.sitekey.as_deref(), declaration.secret.as_deref());
            for (field, value) in [("name", Some(name)), ("sitekey", sitekey), ("secret", secret)] {
                match value.and_then(|value| owners.insert(value, (index, name, field))) {
                    Some((other_index, ..)) if other_index == index && field == "sitekey" => {}
                    Some((_, other, other_field)) => {
                        let reason = format!("its {field} is also the {other_field} of {other:?}");
                        return Err(declaration.to_error(reason));
                    }
                    None => {}
                }
            }
        }
        Ok(())
    }

    fn build_site(&self) -> Result<Site, StoreError> {
        let mut site =
            self.settings.build_site(&self.name).map_err(|error| self.to_error(error))?;
        if let Some(sitekey) = &self.sitekey {
            validate_sitekey(sitekey).map_err(|reason| self.to_error(reason))?;
            site.key.clone_from(sitekey);
        }
        if let Some(secret) = &self.secret {
            validate_secret(secret).map_err(|reason| self.to_error(reason))?;
        }
        Ok(site)
    }

    /// The site to store, and its outcome.
    fn plan_site(
        &self,
        catalog: &Catalog,
        options: ApplyOptions,
    ) -> Result<(Site, ApplyOutcome), StoreError> {
        let mut site = self.build_site()?;
        let stored = match &self.sitekey {
            Some(sitekey) => catalog.get_site(sitekey),
            None => catalog.get_site_by_name(&site.name),
        };
        if let Some(stored) = stored {
            site.copy_credentials_from(stored);
        }
        let mut changes = stored.map(|stored| list_changes(stored, &site)).unwrap_or_default();
        let overlap_end = Timestamp::now().plus_seconds(u32::from(options.overlap_minutes) * 60);
        let mut generated_secret = None;
        match self.secret.as_deref().map(hash_secret) {
            Some(hash) if site.secrets.first().is_none_or(|current| current.bytes != hash) => {
                rotate_secrets(&mut site.secrets, hash, overlap_end);
                changes.extend(stored.map(|_| "secret: replaced".to_owned()));
            }
            _ if options.overlap_minutes == 0 && site.secrets.len() > 1 => {
                site.secrets.truncate(1);
                changes.push("older secrets: revoked".to_owned());
            }
            None if stored.is_none() => generated_secret = Some(site.rotate_secret(overlap_end)),
            _ => {}
        }
        let is_key_final = !options.dry_run || stored.is_some() || self.sitekey.is_some();
        let outcome = ApplyOutcome {
            name: site.name.clone(),
            sitekey: is_key_final.then(|| site.key.clone()),
            action: match stored {
                None => ApplyAction::Added,
                Some(stored) if **stored == site => ApplyAction::Unchanged,
                Some(_) => ApplyAction::Changed,
            },
            changes,
            secret: generated_secret.filter(|_| !options.dry_run),
        };
        Ok((site, outcome))
    }

    fn to_error(&self, reason: impl std::fmt::Display) -> StoreError {
        StoreError::InvalidSite(format!("site {:?}: {reason}", self.name))
    }
}

impl Store {
    /// Makes the store match `declarations`, atomically. A second call changes nothing.
    pub async fn apply_sites(
        &self,
        declarations: &[SiteDeclaration],
        options: ApplyOptions,
    ) -> Result<Vec<ApplyOutcome>, StoreError> {
        SiteDeclaration::validate_all(declarations)?;
        self.update_catalog(|catalog| {
            let (update, outcomes) = plan_apply(catalog, declarations, options)?;
            Ok((if options.dry_run { RecordUpdate::default() } else { update }, outcomes))
        })
        .await
    }
}

fn plan_apply(
    catalog: &Catalog,
    declarations: &[SiteDeclaration],
    options: ApplyOptions,
) -> Result<(RecordUpdate, Vec<ApplyOutcome>), StoreError> {
    let (mut update, mut outcomes, mut sites) = (RecordUpdate::default(), Vec::new(), Vec::new());
    for declaration in declarations {
        let (site, outcome) = declaration.plan_site(catalog, options)?;
        if outcome.action != ApplyAction::Unchanged {
            update.records.push(encode_record(&site.key, &site));
        }
        outcomes.push(outcome);
        sites.push(site);
    }
    let declared_keys: HashSet<_> = sites.iter().map(|site| &site.key).collect();
    let mut kept_sites = Vec::new();
    for site in catalog.list_sites().into_iter().filter(|site| !declared_keys.contains(&site.key)) {
        let action = if options.prune {
            update.records.push((site.key.clone(), None));
            ApplyAction::Removed
        } else {
            kept_sites.push(&**site);
            ApplyAction::Unlisted
        };
        let (name, sitekey) = (site.name.clone(), Some(site.key.clone()));
        outcomes.push(ApplyOutcome { name, sitekey, action, changes: Vec::new(), secret: None });
    }
    check_uniqueness(kept_sites.into_iter().chain(&sites))?;
    Ok((update, outcomes))
}

/// Two sites with one name, key or secret would make lookups ambiguous.
fn check_uniqueness<'a>(sites: impl Iterator<Item = &'a Site>) -> Result<(), StoreError> {
    let (mut by_name, mut by_key, mut by_secret) = (HashMap::new(), HashMap::new(), HashMap::new());
    let now = Timestamp::now();
    for site in sites {
        let mut secrets = site.secrets.iter().filter(|secret| secret.is_valid_at(now));
        let reason = if let Some(key) = by_name.insert(&site.name, &site.key) {
            format!(
                "the stored site of this name has sitekey {key}; declare that key, or pass --prune \
                 to replace the site"
            )
        } else if let Some(other) = by_key.insert(&site.key, &site.name) {
            format!("it and {other:?} both identify the stored site with sitekey {}", site.key)
        } else if let Some(other) =
            secrets.find_map(|secret| by_secret.insert(secret.bytes, &site.name))
        {
            format!("its secret is also a secret of {other:?}")
        } else {
            continue;
        };
        return Err(StoreError::InvalidSite(format!("site {:?}: {reason}", site.name)));
    }
    Ok(())
}

fn list_changes(old: &Site, new: &Site) -> Vec<String> {
    if old == new {
        return Vec::new();
    }
    let [old, new] = [old, new].map(|site| serde_json::json!(SiteView::from(site)));
    let fields = new.as_object().into_iter().flatten();
    let changed = fields.filter(|(name, value)| old[name] != **value);
    changed.map(|(name, value)| format!("{name}: {} -> {value}", old[name])).collect()
}

/// A site key is part of URLs, HTML attributes and Redis keys, so its alphabet is small.
fn validate_sitekey(sitekey: &str) -> Result<(), String> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    if !SITEKEY_LENGTHS.contains(&sitekey.len()) || !sitekey.bytes().all(is_allowed) {
        let (min, max) = SITEKEY_LENGTHS.into_inner();
        return Err(format!(
            "sitekey {sitekey:?} must have {min} to {max} letters, digits, hyphens or underscores"
        ));
    }
    Ok(())
}

/// The message never contains the secret.
fn validate_secret(secret: &str) -> Result<(), String> {
    let (min, max) = SECRET_LENGTHS.into_inner();
    let lowercase = secret.to_ascii_lowercase();
    let reason = if !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
        "contains a space or a character that is not printable ASCII".to_owned()
    } else if !SECRET_LENGTHS.contains(&secret.len()) {
        format!("has {} characters, but needs {min} to {max}", secret.len())
    } else if PUBLIC_SECRET_PARTS.iter().any(|part| lowercase.contains(part)) {
        "is too weak: it is a placeholder or a public test secret".to_owned()
    } else if estimate_entropy_bits(secret.as_bytes()) < MIN_SECRET_ENTROPY_BITS {
        "is too weak: it consists of repetitions or sequences".to_owned()
    } else {
        return Ok(());
    };
    Err(format!("the secret {reason}; generate one with `openssl rand -hex 24`"))
}

/// A heuristic that detects typed patterns: log2 of the number of distinct bytes, times the number
/// of bytes that continue neither a run, nor a sequence, nor a three-byte substring seen before.
fn estimate_entropy_bits(secret: &[u8]) -> f64 {
    let mut trigrams = HashSet::new();
    let unpredicted = secret.array_windows().filter(|&&[first, second, third]| {
        let step = third.wrapping_sub(second);
        let is_sequence = step == second.wrapping_sub(first) && third.abs_diff(second) <= 1;
        trigrams.insert([first, second, third]) && !is_sequence
    });
    let alphabet_size = secret.iter().collect::<HashSet<_>>().len();
    unpredicted.count() as f64 * (alphabet_size as f64).log2()
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn weak_secrets_are_refused_without_being_quoted() {
        for secret in [
            "hunter2",
            "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa",
            "0123456789abcdef0123456789abcdef",
            "abcdefghijklmnopqrstuvwxyz0123456789",
            "qwerty123qwerty123qwerty123qwerty123",
            "0x000000000000000000000000000000000000de30",
            "1x0000000000000000000000000000000AA",
            "6LeIxAcTAAAAAGG-vFI1TnRWxMZNFuojJ4WifJWe",
            "put-your-very-long-production-SECRET-here",
            "9f2c41d7 b08e53a6 c17f4920 de6b8a35",
        ] {
            assert!(!validate_secret(secret).expect_err(secret).contains(secret));
        }
    }

    #[test]
    fn random_secrets_are_accepted() {
        let mut rng = StdRng::seed_from_u64(1);
        for _ in 0..2000 {
            let bytes: [u8; 16] = rng.random();
            let uuid = uuid::Builder::from_random_bytes(bytes).into_uuid().to_string();
            assert_eq!(
                [&hex::encode(bytes), &uuid].map(|text| validate_secret(text)),
                [Ok(()), Ok(())]
            );
        }
    }
}
