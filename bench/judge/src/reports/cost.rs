//! What liveness analysis adds to the cost of a frame.

use std::time::{Duration, Instant};

use anyhow::Result;
use gaptcha_challenge::LivenessAnalyzer;
use gaptcha_hand::TrackingState;

use crate::dataset::Dataset;

/// Prints the median time to decode and track a frame with a hand, and to analyze it.
pub(crate) fn report_cost(dataset: &Dataset) -> Result<()> {
    let (mut tracking_times, mut analysis_times) = (Vec::new(), Vec::new());
    for recording in
        dataset.load_sequences()?.iter().filter(|recording| recording.count_distinct_poses() >= 3)
    {
        let (mut state, mut analyzer) = (TrackingState::default(), LivenessAnalyzer::default());
        for source in recording.frames.iter().step_by(2) {
            let start = Instant::now();
            let frame = source.decode_frame();
            let hand = dataset.tracking.track_hand(&mut state, &frame);
            let tracking_time = start.elapsed();
            analyzer.process_frame(source.get_timestamp(), &frame, hand.as_ref());
            if hand.is_some() {
                analysis_times.push(start.elapsed() - tracking_time);
                tracking_times.push(tracking_time);
            }
        }
    }
    let frame_count = tracking_times.len();
    let [tracking, analysis] = [tracking_times, analysis_times].map(|mut times: Vec<Duration>| {
        times.sort();
        times.get(frame_count / 2).copied().unwrap_or_default()
    });
    let percent = 100.0 * analysis.div_duration_f64(tracking);
    println!(
        "Medians of {frame_count} frames: tracking {tracking:.2?}, liveness {analysis:.2?} (+{percent:.1}%)"
    );
    Ok(())
}
