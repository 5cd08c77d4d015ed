//! Sites, signing keys, single-use ids, rate-limit buckets and counters, on SQLite or Redis.
//!
//! The central operation is [`Store::try_consume`]: it redeems an id and charges buckets in one
//! atomic step, whichever process calls it.
//!
//! ```
//! use gaptcha_store::{ConsumeRequest, ConsumeResult, SingleUseId, Store, Timestamp};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let directory = tempfile::tempdir()?;
//! let store = Store::open_sqlite(directory.path()).await?;
//! let (epoch, now) = (store.get_catalog().await?.epoch, Timestamp::now());
//! let id = SingleUseId { value: [7; 16], expires_at: now.plus_seconds(300), epoch };
//! let request = ConsumeRequest::for_id(id, now);
//! assert_eq!(store.try_consume(request.clone()).await?, ConsumeResult::Consumed);
//! assert_eq!(store.try_consume(request).await?, ConsumeResult::AlreadyConsumed);
//! # Ok(()) }
//! ```

mod backend;
mod backup;
mod batcher;
mod bucket;
mod catalog;
mod consume;
mod error;
mod location;
mod memory;
mod operations;
mod redis;
mod secret;
mod site;
mod sqlite;
mod store;
mod timestamp;

pub use backend::{HourlyCounter, OpenMode};
pub use backup::{Backup, RestoreReport};
pub use bucket::{Bucket, BucketState, BucketValue};
pub use catalog::Catalog;
pub use consume::{ConsumeRequest, ConsumeResult, Epoch, SingleUseId};
pub use error::StoreError;
pub use location::StoreLocation;
pub use operations::{
    ApplyAction, ApplyOptions, ApplyOutcome, IssuedPassCode, SiteChange, SiteDeclaration, SiteView,
    SiteWithSecret,
};
pub use secret::Keyring;
pub use site::{
    CidrAction, CidrRule, ContactUrl, ExtraPose, GateAction, GateRule, HostPattern, Mode,
    PathPattern, Requirement, Site, SiteMovement, parse_network,
};
pub use store::Store;
pub use timestamp::{Clock, Timestamp};
