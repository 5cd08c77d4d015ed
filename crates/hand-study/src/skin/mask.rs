//! Binary masks: the median filter and dilation of figure 4, and the distance transform.

use gaptcha_hand::Point;

/// Holes up to this fraction of the image are creases, rings or highlights.
const MAX_HOLE_FRACTION: f32 = 0.006;
/// The chamfer costs of a straight and a diagonal step, whose ratio approximates the root of two.
const STRAIGHT_COST: u16 = 5;
const DIAGONAL_COST: u16 = 7;

/// One byte per pixel, 0 or 1, in row-major order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct BinaryMask {
    pub width: usize,
    pub height: usize,
    pub pixels: Vec<u8>,
}

/// A circle in pixels of the working image.
#[derive(Clone, Copy, Debug)]
pub(super) struct Circle {
    pub centre: Point,
    pub radius: f32,
}

impl Circle {
    /// Whether the circles have about the same centre and radius.
    pub(super) fn is_similar(self, other: Self) -> bool {
        let (min, max) = (self.radius.min(other.radius), self.radius.max(other.radius));
        self.centre.distance(other.centre) < max && max < 1.5 * min
    }
}

impl BinaryMask {
    /// Whether the pixel is set; `false` outside the image.
    pub(super) fn is_set(&self, x: isize, y: isize) -> bool {
        let (x, y) = (x.cast_unsigned(), y.cast_unsigned());
        x < self.width && y < self.height && self.pixels[y * self.width + x] != 0
    }

    /// Whether the pixel nearest to `point` is set.
    pub(super) fn is_set_clamped(&self, point: Point) -> bool {
        let (x, y) =
            ((point.x as usize).min(self.width - 1), (point.y as usize).min(self.height - 1));
        self.pixels[y * self.width + x] != 0
    }

    /// Whether `point` is on the outermost row or column.
    pub(super) fn is_on_border(&self, point: Point) -> bool {
        point.x.min(point.y) < 1.0
            || point.x >= (self.width - 1) as f32
            || point.y >= (self.height - 1) as f32
    }

    /// Applies a 5x5 median filter, which removes isolated spots.
    pub(super) fn apply_median(&self) -> Self {
        self.threshold_box_sum(2, 13)
    }

    /// Applies a 3x3 dilation, and fills small holes.
    pub(super) fn dilate_and_fill(&self) -> Self {
        let mut mask = self.threshold_box_sum(1, 1);
        mask.fill_small_holes();
        mask
    }

    /// Finds up to `max_count` inscribed circles of at least `min_radius`, the largest first. Each
    /// is a local maximum of the distance transform, and they do not overlap.
    pub(super) fn find_inscribed_circles(&self, min_radius: f32, max_count: usize) -> Vec<Circle> {
        let (distances, stride) = (self.compute_distance_transform(), self.width + 2);
        let min_distance = (min_radius * f32::from(STRAIGHT_COST)) as u16;
        let is_local_maximum = |&index: &usize| {
            distances[index] >= min_distance.max(1)
                && [1, stride - 1, stride, stride + 1].iter().all(|step| {
                    distances[index - step].max(distances[index + step]) <= distances[index]
                })
        };
        let mut maxima: Vec<usize> = (0..distances.len()).filter(is_local_maximum).collect();
        maxima.sort_by_key(|&index| std::cmp::Reverse(distances[index]));
        let mut circles: Vec<Circle> = Vec::new();
        for index in maxima {
            let centre = Point::new((index % stride - 1) as f32, (index / stride - 1) as f32);
            let radius = f32::from(distances[index]) / f32::from(STRAIGHT_COST);
            if circles.iter().all(|other| other.centre.distance(centre) > other.radius + radius) {
                circles.push(Circle { centre, radius });
            }
            if circles.len() == max_count {
                break;
            }
        }
        circles
    }

    /// Sets the pixels with at least `min_count` set pixels within `radius`, replicating the border.
    fn threshold_box_sum(&self, radius: usize, min_count: u8) -> Self {
        let width = self.width;
        let add_row =
            |sums: &mut [u8], row: &[u8]| sums.iter_mut().zip(row).for_each(|(s, x)| *s += x);
        let (mut pixels, mut columns) = (vec![0; self.pixels.len()], vec![0; width + 2 * radius]);
        for (y, sums) in pixels.chunks_exact_mut(width).enumerate() {
            columns.fill(0);
            for source in
                (y..=y + 2 * radius).map(|y| y.saturating_sub(radius).min(self.height - 1))
            {
                add_row(&mut columns[radius..], &self.pixels[source * width..][..width]);
            }
            let (first, last) = (columns[radius], columns[radius + width - 1]);
            columns[..radius].fill(first);
            columns[radius + width..].fill(last);
            (0..=2 * radius).for_each(|offset| add_row(sums, &columns[offset..]));
            sums.iter_mut().for_each(|sum| *sum = u8::from(*sum >= min_count));
        }
        Self { pixels, ..*self }
    }

    /// Sets each small 4-connected background component that does not touch the border.
    fn fill_small_holes(&mut self) {
        let (width, max_area) =
            (self.width, (MAX_HOLE_FRACTION * self.pixels.len() as f32) as usize);
        let mut visited = self.pixels.clone();
        let mut cursor = 0;
        while let Some(offset) = visited[cursor..].iter().position(|&pixel| pixel == 0) {
            cursor += offset;
            // A scanline flood fill, which collects the component's horizontal spans.
            let (mut seeds, mut spans, mut touches_border) = (vec![cursor], Vec::new(), false);
            while let Some(seed) = seeds.pop() {
                let (x, y) = (seed % width, seed / width);
                let row = &mut visited[y * width..][..width];
                if row[x] != 0 {
                    continue;
                }
                let start = row[..x].iter().rposition(|&pixel| pixel != 0).map_or(0, |x| x + 1);
                let end = row[x..].iter().position(|&pixel| pixel != 0).map_or(width, |n| x + n);
                row[start..end].fill(1);
                touches_border |= start == 0 || end == width || y == 0 || y + 1 == self.height;
                spans.push(y * width + start..y * width + end);
                for y in [y.wrapping_sub(1), y + 1].into_iter().filter(|&y| y < self.height) {
                    let (mut index, end) = (y * width + start, y * width + end);
                    while let Some(offset) =
                        visited[index..end].iter().position(|&pixel| pixel == 0)
                    {
                        index += offset;
                        seeds.push(index);
                        index +=
                            visited[index..end].iter().take_while(|&&pixel| pixel == 0).count();
                    }
                }
            }
            if !touches_border
                && spans.iter().map(ExactSizeIterator::len).sum::<usize>() <= max_area
            {
                spans.into_iter().for_each(|span| self.pixels[span].fill(1));
            }
        }
    }

    /// Computes each pixel's chamfer distance to the background, inside a frame of zeros.
    fn compute_distance_transform(&self) -> Vec<u16> {
        let stride = self.width + 2;
        let mut distances = vec![0; stride * (self.height + 2)];
        for (row, pixels) in
            distances[stride + 1..].chunks_mut(stride).zip(self.pixels.chunks(self.width))
        {
            row.iter_mut()
                .zip(pixels)
                .for_each(|(distance, &pixel)| *distance = u16::from(pixel) << 14);
        }
        // The second pass runs on the reversed buffer, which is the image rotated by 180 degrees.
        for _ in 0..2 {
            for y in 1..=self.height {
                let (above, row) = distances[(y - 1) * stride..][..2 * stride].split_at_mut(stride);
                let Some(start) = row.iter().position(|&distance| distance != 0) else { continue };
                let end = row.iter().rposition(|&distance| distance != 0).unwrap_or(start) + 1;
                let mut left = 0;
                for (distance, &[a, b, c]) in
                    row[start..end].iter_mut().zip(above[start - 1..].array_windows())
                {
                    let from_above = (b + STRAIGHT_COST).min(a.min(c) + DIAGONAL_COST);
                    left = from_above.min(*distance).min(left + STRAIGHT_COST);
                    *distance = left;
                }
            }
            distances.reverse();
        }
        distances
    }
}
