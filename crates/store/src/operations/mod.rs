//! The operations on sites and keys that the command line, the management API and the dashboard
//! share.

mod apply;
mod change;
mod view;

use serde::Serialize;

pub use self::apply::{ApplyAction, ApplyOptions, ApplyOutcome, SiteDeclaration};
pub use self::change::SiteChange;
pub use self::view::SiteView;
use crate::backend::RecordUpdate;
use crate::catalog::{KEYRING_RECORD, encode_record};
use crate::error::StoreError;
use crate::site::Site;
use crate::store::Store;
use crate::timestamp::Timestamp;

const MAX_PASS_CODE_DAYS: u32 = 365;

/// A site with a newly generated secret.
#[derive(Clone, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SiteWithSecret {
    /// The site.
    #[serde(flatten)]
    pub site: SiteView,
    /// The secret for `siteverify`. Only its hash is stored, so it cannot be shown again.
    pub secret: String,
}

/// A newly generated pass code.
#[derive(Clone, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct IssuedPassCode {
    /// The site's name.
    pub name: String,
    /// The site's key.
    pub sitekey: String,
    /// What the visitor types into the widget. Only its hash is stored.
    pub code: String,
}

impl Store {
    /// Validates and adds a site that has `change` applied to the defaults.
    pub async fn create_site(
        &self,
        name: &str,
        change: &SiteChange,
    ) -> Result<SiteWithSecret, StoreError> {
        let mut site = change.build_site(name)?;
        let secret = site.rotate_secret(Timestamp::now());
        self.add_site(&site).await?;
        Ok(SiteWithSecret { site: SiteView::from(&site), secret })
    }

    /// Validates `change` and applies all of it or none.
    pub async fn change_site(
        &self,
        name_or_key: &str,
        change: &SiteChange,
    ) -> Result<SiteView, StoreError> {
        let (site, ()) = self.try_update_site(name_or_key, |site| change.apply_to(site)).await?;
        Ok(SiteView::from(&site))
    }

    /// Generates a new secret. Older ones expire after `overlap_minutes` at the latest.
    pub async fn rotate_site_secret(
        &self,
        name_or_key: &str,
        overlap_minutes: u16,
    ) -> Result<SiteWithSecret, StoreError> {
        let overlap_end = Timestamp::now().plus_seconds(u32::from(overlap_minutes) * 60);
        let (site, secret) =
            self.update_site(name_or_key, |site| site.rotate_secret(overlap_end)).await?;
        Ok(SiteWithSecret { site: SiteView::from(&site), secret })
    }

    /// Generates a code that replaces one challenge within `days`, from 1 to 365.
    pub async fn issue_pass_code(
        &self,
        name_or_key: &str,
        days: u32,
    ) -> Result<IssuedPassCode, StoreError> {
        change::check_range("days", days, 1..=MAX_PASS_CODE_DAYS)
            .map_err(StoreError::InvalidSite)?;
        let expires_at = Timestamp::now().plus_seconds(days * 86_400);
        let (site, code) =
            self.update_site(name_or_key, |site| site.add_pass_code(expires_at)).await?;
        Ok(IssuedPassCode { name: site.name, sitekey: site.key, code })
    }

    /// Consumes one of a site's pass codes, and returns whether it was valid.
    pub async fn redeem_pass_code(&self, sitekey: &str, code: &str) -> Result<bool, StoreError> {
        let redeem = |site: &mut Site| site.redeem_pass_code(code, (self.clock)());
        Ok(self.update_site(sitekey, redeem).await?.1)
    }

    /// Adds `site` without validation, unless its name is taken.
    pub async fn add_site(&self, site: &Site) -> Result<(), StoreError> {
        self.update_catalog(|catalog| match catalog.find_site(&site.name) {
            Ok(_) => Err(StoreError::NameTaken(site.name.clone())),
            Err(_) => Ok((create_update([encode_record(&site.key, site)]), ())),
        })
        .await
    }

    /// Applies `edit` to a site without validation. `edit` runs again if another process changes
    /// the catalog meanwhile.
    pub async fn update_site<T>(
        &self,
        name_or_key: &str,
        edit: impl Fn(&mut Site) -> T,
    ) -> Result<(Site, T), StoreError> {
        self.try_update_site(name_or_key, |site| Ok(edit(site))).await
    }

    /// Removes a site. Its tokens stop verifying.
    pub async fn remove_site(&self, name_or_key: &str) -> Result<Site, StoreError> {
        self.update_catalog(|catalog| {
            let site = catalog.find_site(name_or_key)?;
            Ok((create_update([(site.key.clone(), None)]), Site::clone(site)))
        })
        .await
    }

    /// Generates a new signing key. Signatures by older keys verify until `overlap_end`.
    pub async fn rotate_keys(&self, overlap_end: Timestamp) -> Result<(), StoreError> {
        self.update_catalog(|catalog| {
            let keyring = catalog.keyring.with_new_key(overlap_end);
            Ok((create_update([encode_record(KEYRING_RECORD, &keyring)]), ()))
        })
        .await
    }

    async fn try_update_site<T>(
        &self,
        name_or_key: &str,
        edit: impl Fn(&mut Site) -> Result<T, StoreError>,
    ) -> Result<(Site, T), StoreError> {
        self.update_catalog(|catalog| {
            let stored = catalog.find_site(name_or_key)?;
            let mut site = Site::clone(stored);
            let output = edit(&mut site)?;
            let record = (site != **stored).then(|| encode_record(&stored.key, &site));
            Ok((create_update(record), (site, output)))
        })
        .await
    }
}

fn create_update(records: impl IntoIterator<Item = (String, Option<String>)>) -> RecordUpdate {
    RecordUpdate { records: records.into_iter().collect(), starts_new_epoch: false }
}
