//! The choice between the two hand trackers.

use anyhow::{Result, ensure};
use gaptcha_hand_study::{IpnDataset, SkinModel, Tracker};

use crate::models::ModelOptions;

/// The flags of every command that can use either tracker.
#[derive(clap::Args)]
pub(crate) struct TrackerOptions {
    /// How to find the hand.
    #[arg(long, value_enum, default_value_t)]
    pub tracker: TrackerKind,
    #[command(flatten)]
    pub models: ModelOptions,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub(crate) enum TrackerKind {
    /// MediaPipe's networks, as the service runs them.
    #[default]
    Landmarks,
    /// The GAPTCHA paper's skin filter, which needs no model files.
    Skin,
}

impl TrackerOptions {
    /// Loads the tracker for IPN Hand's videos. IPN HandS has its landmarks already, and needs none.
    pub(crate) fn load_for_dataset(&self, dataset: &IpnDataset) -> Result<Option<Tracker>> {
        if !dataset.has_landmark_files() {
            return self.load().map(Some);
        }
        ensure!(
            self.tracker != TrackerKind::Skin,
            "--tracker skin needs images, and IPN HandS has only landmarks"
        );
        Ok(None)
    }

    pub(crate) fn load(&self) -> Result<Tracker> {
        Ok(match self.tracker {
            TrackerKind::Landmarks => Tracker::Landmarks(self.models.load()?),
            TrackerKind::Skin => Tracker::Skin(
                self.models
                    .load_custom_model(SkinModel::from_bytes)?
                    .unwrap_or_else(SkinModel::built_in),
            ),
        })
    }
}
