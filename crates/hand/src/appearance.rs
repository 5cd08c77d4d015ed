//! Texture statistics of a hand, pooled from the landmark model's early feature maps.

use crate::point::InCrop;
use crate::{Finger, Landmarks, Point};

/// A feature map of the landmark model: the output of one inverted residual block.
pub(crate) struct FeatureMap {
    pub block_index: usize,
    side_length: usize,
    channel_count: usize,
}

/// Early blocks respond to edges, shading and texture. Later ones encode only the hand's shape.
pub(crate) const FEATURE_MAPS: [FeatureMap; 5] = [
    FeatureMap { block_index: 1, side_length: 56, channel_count: 16 },
    FeatureMap { block_index: 2, side_length: 56, channel_count: 16 },
    FeatureMap { block_index: 3, side_length: 28, channel_count: 24 },
    FeatureMap { block_index: 4, side_length: 28, channel_count: 24 },
    FeatureMap { block_index: 7, side_length: 14, channel_count: 48 },
];

const SAMPLES_PER_BONE: usize = 5;
const PALM_GRID_SIZE: usize = 8;
/// Keeps the logarithm of a constant channel's variance finite.
const MIN_VARIANCE: f32 = 1e-4;

/// For each feature map, the channels' means and then their log standard deviations. They are
/// sampled on the palm and along the fingers, so the background has little effect.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AppearanceFeatures(pub [f32; AppearanceFeatures::COUNT]);

impl AppearanceFeatures {
    /// The number of features.
    pub const COUNT: usize = 256;

    /// `maps` are the [`FEATURE_MAPS`] as `[y][x][channel]`.
    pub(crate) fn from_feature_maps(
        maps: &[Vec<f32>],
        landmarks: &[Point<InCrop>; Landmarks::COUNT],
    ) -> Self {
        let mut features = [0.0; Self::COUNT];
        let mut remaining = &mut features[..];
        for (values, &FeatureMap { side_length, channel_count, .. }) in
            maps.iter().zip(&FEATURE_MAPS)
        {
            let (statistics, rest) = remaining.split_at_mut(2 * channel_count);
            remaining = rest;
            let (sums, squares) = statistics.split_at_mut(channel_count);
            let to_cell =
                |position: f32| ((position * side_length as f32) as usize).min(side_length - 1);
            let mut sample_count = 0.0;
            for point in iter_sample_points(landmarks) {
                let cell =
                    &values[(to_cell(point.y) * side_length + to_cell(point.x)) * channel_count..];
                for ((sum, square), value) in sums.iter_mut().zip(&mut *squares).zip(cell) {
                    *sum += value;
                    *square += value * value;
                }
                sample_count += 1.0;
            }
            for (sum, square) in sums.iter_mut().zip(squares) {
                *sum /= sample_count;
                *square = 0.5 * (*square / sample_count - *sum * *sum).max(MIN_VARIANCE).ln();
            }
        }
        Self(features)
    }
}

impl Default for AppearanceFeatures {
    fn default() -> Self {
        Self([0.0; Self::COUNT])
    }
}

fn iter_sample_points(
    landmarks: &[Point<InCrop>; Landmarks::COUNT],
) -> impl Iterator<Item = Point<InCrop>> {
    let subdivide = |from: Point<InCrop>, to: Point<InCrop>, count: usize| {
        (0..count).map(move |index| from + (to - from) * ((index as f32 + 0.5) / count as f32))
    };
    let bones =
        Finger::ALL.into_iter().flat_map(|finger| finger.chain().into_iter().skip(1).take(3));
    let fingers = bones
        .flat_map(move |joint| subdivide(landmarks[joint], landmarks[joint + 1], SAMPLES_PER_BONE));
    let [wrist, thumb, index, little] = [0, 1, 5, 17].map(|joint| landmarks[joint]);
    let rows =
        subdivide(thumb, index, PALM_GRID_SIZE).zip(subdivide(wrist, little, PALM_GRID_SIZE));
    fingers.chain(rows.flat_map(move |(from, to)| subdivide(from, to, PALM_GRID_SIZE)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statistics_cover_only_the_cells_under_the_hand() {
        let make_map = |map: &FeatureMap| -> Vec<f32> {
            let cell_count = map.side_length.pow(2);
            let get_value =
                |index| if index / map.channel_count < cell_count / 2 { 3.0 } else { 100.0 };
            (0..cell_count * map.channel_count).map(get_value).collect()
        };
        let landmarks = std::array::from_fn(|index| Point::new(index as f32 / 20.0, 0.2));
        let maps: Vec<_> = FEATURE_MAPS.iter().map(make_map).collect();
        let expected: Vec<_> = (FEATURE_MAPS.iter())
            .flat_map(|map| {
                [3.0, 0.5 * MIN_VARIANCE.ln()].map(|value| vec![value; map.channel_count])
            })
            .flatten()
            .collect();
        assert_eq!(AppearanceFeatures::from_feature_maps(&maps, &landmarks).0[..], expected);
    }
}
