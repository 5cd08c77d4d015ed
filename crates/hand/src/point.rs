//! Points that carry their coordinate space in their type.

use std::marker::PhantomData;
use std::ops::{Add, Div, Mul, Sub};

/// A position or an offset in the space `S`; y grows downward.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Point<S = InFrame> {
    /// Distance from the left edge.
    pub x: f32,
    /// Distance from the top edge.
    pub y: f32,
    space: PhantomData<S>,
}

/// Pixels of the frame as the camera took it, not mirrored.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct InFrame;

/// The mirrored preview that the visitor sees, in lengths of the frame's short side.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct InView;

/// A square crop that a network sees, from 0 to 1 on both axes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct InCrop;

/// A frame's width and height in pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    /// Pixels in a row.
    pub width: u32,
    /// Rows.
    pub height: u32,
}

impl<S: Copy> Point<S> {
    /// The point at `x`, `y`.
    pub const fn new(x: f32, y: f32) -> Self {
        Self { x, y, space: PhantomData }
    }

    /// The dot product of two offsets.
    pub fn dot(self, other: Self) -> f32 {
        self.x * other.x + self.y * other.y
    }

    /// The distance from the origin.
    pub fn length(self) -> f32 {
        self.dot(self).sqrt()
    }

    /// The distance to `other`.
    pub fn distance(self, other: Self) -> f32 {
        (self - other).length()
    }

    /// This offset rotated clockwise, as seen on a screen.
    pub fn rotated(self, radians: f32) -> Self {
        let (sin, cos) = radians.sin_cos();
        Self::new(self.x * cos - self.y * sin, self.x * sin + self.y * cos)
    }

    /// The clockwise angle of this offset from straight up, in radians.
    pub fn tilt(self) -> f32 {
        self.x.atan2(-self.y)
    }

    /// The top left and bottom right corners of the axis-aligned bounding box of `points`.
    pub fn bounds(points: impl IntoIterator<Item = Self>) -> (Self, Self) {
        let empty = (Self::new(f32::MAX, f32::MAX), Self::new(f32::MIN, f32::MIN));
        points.into_iter().fold(empty, |(low, high), p| {
            (Self::new(low.x.min(p.x), low.y.min(p.y)), Self::new(high.x.max(p.x), high.y.max(p.y)))
        })
    }

    /// The centroid of `points`, or the origin if there are none.
    pub fn mean(points: impl IntoIterator<Item = Self>) -> Self {
        let start = (Self::new(0.0, 0.0), 0.0f32);
        let (sum, count) = points.into_iter().fold(start, |(sum, n), p| (sum + p, n + 1.0));
        sum / count.max(1.0)
    }
}

impl Size {
    pub(crate) fn long_side(self) -> f32 {
        self.width.max(self.height) as f32
    }

    /// Where a crop's pixel lies in the square whose centre the crop shows.
    pub(crate) fn to_square(self, pixel: Point<InCrop>) -> Point<InCrop> {
        let middle = Point::new(self.width as f32, self.height as f32) / 2.0;
        (pixel - middle) / self.long_side() + Point::new(0.5, 0.5)
    }

    /// The length of the shorter side, which is one unit of [`InView`].
    pub fn short_side(self) -> f32 {
        self.width.min(self.height) as f32
    }

    /// The bottom right corner of the view.
    pub fn view_extent(self) -> Point<InView> {
        Point::new(self.width as f32, self.height as f32) / self.short_side()
    }

    /// Where the visitor sees a point of the frame.
    pub fn to_view(self, point: Point<InFrame>) -> Point<InView> {
        Point::new(self.width as f32 - point.x, point.y) / self.short_side()
    }

    /// The inverse of [`to_view`](Self::to_view).
    pub fn to_frame(self, point: Point<InView>) -> Point<InFrame> {
        let scaled = point * self.short_side();
        Point::new(self.width as f32 - scaled.x, scaled.y)
    }
}

impl<S: Copy> Add for Point<S> {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self::new(self.x + other.x, self.y + other.y)
    }
}

impl<S: Copy> Sub for Point<S> {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self::new(self.x - other.x, self.y - other.y)
    }
}

impl<S: Copy> Mul<f32> for Point<S> {
    type Output = Self;
    fn mul(self, factor: f32) -> Self {
        Self::new(self.x * factor, self.y * factor)
    }
}

impl<S: Copy> Div<f32> for Point<S> {
    type Output = Self;
    fn div(self, divisor: f32) -> Self {
        Self::new(self.x / divisor, self.y / divisor)
    }
}

/// Written as `[x, y]`.
impl<S> serde::Serialize for Point<S> {
    fn serialize<W: serde::Serializer>(&self, writer: W) -> Result<W::Ok, W::Error> {
        [self.x, self.y].serialize(writer)
    }
}
