//! Evaluation tools for the studies: image loading, seeded splits, statistics, plots and HTML pages.
//!
//! ```
//! use gaptcha_evaluation::{ConfusionMatrix, format_percent, render_page};
//!
//! let mut confusion = ConfusionMatrix::new(["cat", "dog"]);
//! for (expected, predicted) in [(0, 0), (0, 0), (1, 1), (1, 0)] {
//!     confusion.record_prediction(expected, predicted);
//! }
//! let accuracy = confusion.accuracy();
//! assert_eq!(accuracy.rate(), 0.75);
//! assert!(accuracy.confidence_interval().low < 0.2);
//! let html = render_page("Pets", &format!("<p>Accuracy: {}</p>", format_percent(accuracy.rate())));
//! assert!(html.contains("75.0%"));
//! ```

#![forbid(unsafe_code)]

mod confusion;
mod images;
mod line_plot;
mod listing;
mod page;
mod proportion;
mod split;
mod summary;
mod threshold;

pub use confusion::ConfusionMatrix;
pub use images::{ImageError, open_frames, open_image};
pub use line_plot::{LinePlot, PlotSeries};
pub use listing::{is_image, list_files, list_images};
pub use page::{DataTable, StudyIntroduction, TableColumn, TableRow, render_page};
pub use proportion::{ConfidenceInterval, Proportion, format_percent};
pub use split::{create_seeded_rng, split_randomly};
pub use summary::SummaryStatistics;
pub use threshold::{compute_histogram, compute_otsu_threshold};
