//! Small greyscale images, cropped and downsampled from a frame.

use gaptcha_hand::Frame;

use super::warp::AffineWarp;
use crate::geometry::ViewPoint;

/// A grid of intensities in the frame's own order, so its columns run leftward in the mirrored view.
#[derive(Clone, Debug)]
pub(crate) struct GrayPatch {
    /// The centre of the first cell.
    origin: ViewPoint,
    /// Cells in one unit of the view.
    density: f32,
    width: usize,
    intensities: Vec<f32>,
}

/// A high-pass [`GrayPatch`] in a quarter of the memory.
#[derive(Debug)]
pub(crate) struct QuantizedPatch {
    /// The geometry, without intensities.
    layout: GrayPatch,
    values: Vec<i8>,
}

impl QuantizedPatch {
    /// Skin texture is a few intensity levels deep, so it needs fractions of a level.
    const STEPS_PER_LEVEL: f32 = 4.0;

    pub(crate) fn from_patch(patch: &GrayPatch) -> Self {
        let values = patch
            .intensities
            .iter()
            .map(|value| (value * Self::STEPS_PER_LEVEL + 0.5f32.copysign(*value)) as i8);
        Self { layout: GrayPatch { intensities: Vec::new(), ..*patch }, values: values.collect() }
    }

    pub(crate) fn to_patch(&self) -> GrayPatch {
        let intensities = self.values.iter().map(|&value| f32::from(value) / Self::STEPS_PER_LEVEL);
        GrayPatch { intensities: intensities.collect(), ..self.layout }
    }
}

impl GrayPatch {
    /// The mean brightness of each cell between the corners `min` and `max`. None if hardly any
    /// of that is inside the frame.
    pub(crate) fn crop_and_downsample(
        frame: &Frame,
        min: ViewPoint,
        max: ViewPoint,
        cell_size: f32,
    ) -> Option<Self> {
        const MIN_CELL_COUNT: usize = 8;
        let size = frame.size();
        let (first, last) = (
            size.to_frame(ViewPoint::new(max.x, min.y)),
            size.to_frame(ViewPoint::new(min.x, max.y)),
        );
        let (left, top) = (first.x.max(0.0) as usize, first.y.max(0.0) as usize);
        let right = (last.x as usize).min(size.width as usize);
        let bottom = (last.y as usize).min(size.height as usize);
        let side = (cell_size * size.short_side()).max(1.0);
        let count_cells = |from: usize, to: usize| (to.saturating_sub(from) as f32 / side) as usize;
        let (width, height) = (count_cells(left, right), count_cells(top, bottom));
        if width.min(height) < MIN_CELL_COUNT {
            return None;
        }

        let rows = frame.rgb().chunks_exact(3 * size.width as usize).skip(top).take(bottom - top);
        let rows: Vec<_> = rows.map(|row| &row[3 * left..3 * right]).collect();
        let (mut band, mut prefix_sums) = (vec![0; 3 * (right - left)], vec![0; right - left + 2]);
        let mut intensities = Vec::with_capacity(width * height);
        for y in 0..height {
            blend_rows(&rows, y as f32 * side, side, &mut band);
            push_cells(&band, side, width, &mut prefix_sums, &mut intensities);
        }
        let centre = |edge: usize| edge as f32 + side / 2.0;
        let origin = size.to_view(gaptcha_hand::Point::new(centre(left), centre(top)));
        Some(Self { origin, density: size.short_side() / side, width, intensities })
    }

    /// Blurred by `passes` of the binomial filter, which gives a deviation of √(passes / 2) cells.
    pub(crate) fn apply_blur(mut self, passes: usize) -> Self {
        let mut other = self.intensities.clone();
        for _ in 0..passes {
            for (from, to) in self.intensities.chunks(self.width).zip(other.chunks_mut(self.width))
            {
                smooth_axis(from, 1, to);
            }
            smooth_axis(&other, self.width, &mut self.intensities);
        }
        self
    }

    /// The difference from a blur of `passes`: texture and edges, without the lighting.
    pub(crate) fn apply_high_pass(&self, passes: usize) -> Self {
        let mut result = self.clone().apply_blur(passes);
        result
            .intensities
            .iter_mut()
            .zip(&self.intensities)
            .for_each(|(mean, value)| *mean = value - *mean);
        result
    }

    /// The length of a cell's side in the view.
    pub(crate) fn cell_size(&self) -> f32 {
        self.density.recip()
    }

    /// The intensity where `warp` maps each of `points`; NaN outside the patch.
    pub(crate) fn sample_warped(&self, points: &[ViewPoint], warp: AffineWarp) -> Vec<f32> {
        points
            .iter()
            .map(|&point| self.sample_intensity(warp.map_point(point)).unwrap_or(f32::NAN))
            .collect()
    }

    pub(crate) fn intensities(&self) -> &[f32] {
        &self.intensities
    }

    /// The interpolated intensity at `point`; none outside the patch.
    #[inline]
    pub(crate) fn sample_intensity(&self, point: ViewPoint) -> Option<f32> {
        let x = (self.origin.x - point.x) * self.density;
        let y = (point.y - self.origin.y) * self.density;
        let (column, row) = (x as u16, y as u16);
        if !(x >= 0.0 && y >= 0.0) || usize::from(column) + 1 >= self.width {
            return None;
        }
        let index = usize::from(row) * self.width + usize::from(column);
        let around = self.intensities.get(index..index + self.width + 2)?;
        let (across, down) = (x - f32::from(column), y - f32::from(row));
        let upper = around[0] + (around[1] - around[0]) * across;
        let lower = around[self.width] + (around[self.width + 1] - around[self.width]) * across;
        Some(upper + (lower - upper) * down)
    }
}

/// The mean of the rows from `from` to `from + side`, which need not be whole, in 256ths.
fn blend_rows(rows: &[&[u8]], from: f32, side: f32, band: &mut [u16]) {
    let get_coverage = |edge: usize| (((edge as f32 - from) / side).clamp(0.0, 1.0) * 256.0) as u16;
    band.fill(0);
    for (y, row) in rows.iter().enumerate().take((from + side) as usize + 1).skip(from as usize) {
        let weight = get_coverage(y + 1) - get_coverage(y);
        band.iter_mut()
            .zip(*row)
            .for_each(|(sum, &intensity)| *sum += weight * u16::from(intensity));
    }
}

/// Averages a band's brightness over `count` cells, through its `prefix_sums`.
fn push_cells(
    band: &[u16],
    side: f32,
    count: usize,
    prefix_sums: &mut [u32],
    intensities: &mut Vec<f32>,
) {
    let mut sum = 0;
    for (total, &[red, green, blue]) in prefix_sums[1..].iter_mut().zip(band.as_chunks().0) {
        sum += u32::from(red) + 2 * u32::from(green) + u32::from(blue);
        *total = sum;
    }
    prefix_sums[prefix_sums.len() - 1] = sum;
    let (mut before, scale) = (0, (side * 4.0 * 256.0).recip());
    intensities.extend((1..=count).map(|cell_size| {
        let edge = cell_size as f32 * side;
        let whole = edge as u16;
        let (left, right) = (prefix_sums[usize::from(whole)], prefix_sums[usize::from(whole) + 1]);
        let total = left + ((right - left) as f32 * (edge - f32::from(whole))) as u32;
        (total - std::mem::replace(&mut before, total)) as f32 * scale
    }));
}

/// One pass of [1, 2, 1] / 4 between values `stride` apart. The ends are kept as they are.
fn smooth_axis(from: &[f32], stride: usize, to: &mut [f32]) {
    to.copy_from_slice(from);
    for ((intensity, before), after) in to[stride..].iter_mut().zip(from).zip(&from[2 * stride..]) {
        *intensity = 0.5 * *intensity + 0.25 * (before + after);
    }
}
