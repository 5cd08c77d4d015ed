//! Smooth random motion, as of a hand-held phone or an unsupported arm.

use std::f32::consts::TAU;

use gaptcha_hand::Point;
use rand::RngExt;

use super::canvas::Placement;
use crate::random::SeededRng;

/// Three sine waves from 0.2 to 4 Hz in each of x, y, rotation and scale. Slower waves are larger.
pub(crate) struct Sway {
    /// Amplitude, frequency and phase.
    waves: [[[f32; 3]; 3]; 4],
}

impl Sway {
    /// The slowest wave translates by `pixels`, rotates by `radians` and scales by `zoom`.
    pub(crate) fn new(pixels: f32, radians: f32, zoom: f32, rng: &mut SeededRng) -> Self {
        let waves = [pixels, pixels, radians, zoom].map(|amplitude| {
            [(1.0, 0.2), (0.4, 0.7), (0.15, 2.0)].map(|(weight, hertz)| {
                [amplitude * weight, hertz * rng.random_range(1.0..2.0), rng.random_range(0.0..TAU)]
            })
        });
        Self { waves }
    }

    /// The offsets in x, y, rotation and scale at `time`.
    pub(crate) fn get_offsets(&self, time: f32) -> [f32; 4] {
        let evaluate_wave =
            |&[amplitude, hertz, phase]: &[f32; 3]| amplitude * (TAU * hertz * time + phase).sin();
        self.waves.map(|waves| waves.iter().map(evaluate_wave).sum())
    }

    pub(crate) fn perturb_placement(&self, placement: Placement, time: f32) -> Placement {
        let [x, y, rotation, zoom] = self.get_offsets(time);
        Placement {
            target: placement.target + Point::new(x, y),
            rotation: placement.rotation + rotation,
            scale: placement.scale * (1.0 + zoom),
            ..placement
        }
    }
}
