use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::Size;

fn make_frame(width: u32, height: u32, value: impl Fn(u32) -> u8) -> Frame {
    Frame::new(Size { width, height }, (0..width * height * 3).map(value).collect())
}

fn make_square(side: u32) -> Size {
    Size { width: side, height: side }
}

fn sample_bilinear(frame: &Frame, point: Point, channel: usize) -> f32 {
    let Size { width, height } = frame.size();
    let around = |position: f32, len: u32| {
        let position = (position - 0.5).clamp(0.0, len as f32 - 1.0);
        [(position.floor(), 1.0 - position.fract()), (position.ceil(), position.fract())]
    };
    let value =
        |x: f32, y: f32| frame.rgb()[(y as usize * width as usize + x as usize) * 3 + channel];
    let row = |(y, a)| around(point.x, width).map(|(x, b)| a * b * f32::from(value(x, y)));
    around(point.y, height).into_iter().flat_map(row).sum()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn resampling_matches_plain_bilinear(
        (width, height) in (2..60u32, 2..60u32),
        (x, y, length, rotation) in (-20.0..80f32, -20.0..80f32, 1.0..150f32, -4.0..4f32),
        mirrored: bool,
        (columns, rows) in (1..40usize, 1..40usize),
    ) {
        let frame = make_frame(width, height, |i| (i.wrapping_mul(2_654_435_761) >> 13) as u8);
        let roi = Roi { centre: Point::new(x, y), side_length: length, rotation, mirrored };
        let size = Size { width: columns as u32, height: rows as u32 };
        for isa in InstructionSet::list_available() {
            let mut bytes = vec![0; columns * rows * 3 + 1];
            isa.dispatch(ResampleKernel { frame: &frame, roi, size, border: BorderMode::Replicate, bytes: &mut bytes });
            for (i, &byte) in bytes[..columns * rows * 3].iter().enumerate() {
                let middle = Point::new((i / 3 % columns) as f32 + 0.5, (i / 3 / columns) as f32 + 0.5);
                let offset = (middle - Point::new(columns as f32, rows as f32) / 2.0) / columns.max(rows) as f32;
                let expected = sample_bilinear(&frame, roi.to_frame(offset + Point::new(0.5, 0.5)), i % 3);
                prop_assert!((f32::from(byte) - expected).abs() < 2.5, "{byte}, not {expected}");
            }
        }
    }
}

#[test]
fn borders_are_black_or_repeated() {
    let white = make_frame(10, 10, |_| 255);
    let roi =
        Roi { centre: Point::new(5.0, 5.0), side_length: 20.0, rotation: 0.0, mirrored: false };
    for (kind, corner) in [(CropKind::Detector, 0.0), (CropKind::Hand, 1.0)] {
        let crop = Cropper::new().crop(&white, roi, make_square(20), kind).to_vec();
        assert_eq!((crop[0], crop[(10 * 20 + 10) * 3]), (corner, 1.0));
    }
}

#[test]
fn only_a_dark_crop_is_brightened() {
    let roi =
        Roi { centre: Point::new(16.0, 16.0), side_length: 32.0, rotation: 0.0, mirrored: false };
    for (level, expected) in [(200, 200.0), (40, 170.0), (0, 0.0)] {
        let value = Cropper::new().crop(
            &make_frame(32, 32, |_| level),
            roi,
            make_square(32),
            CropKind::Hand,
        )[0];
        assert!((value * 255.0 - expected).abs() < 0.5, "{level} became {value}");
    }
}

#[test]
fn corrects_a_blue_cast_but_not_an_orange_cast() {
    let roi =
        Roi { centre: Point::new(16.0, 16.0), side_length: 32.0, rotation: 0.0, mirrored: false };
    for (light, red) in [([130, 170, 210], 210.0), ([210, 170, 130], 210.0)] {
        let frame = make_frame(32, 32, |i| light[i as usize % 3]);
        let crop = Cropper::new().crop(&frame, roi, make_square(32), CropKind::Hand).to_vec();
        assert_eq!([crop[0], crop[2]].map(|v| (v * 255.0).round()), [red, f32::from(light[2])]);
    }
}

#[test]
fn degenerate_frames_and_regions_do_not_panic() {
    for (side, size) in [(f32::NAN, 8), (f32::INFINITY, 8), (0.0, 8), (4.0, 1)] {
        let roi = Roi {
            centre: Point::new(side, 1.0),
            side_length: side,
            rotation: 0.0,
            mirrored: false,
        };
        let crop = Cropper::new()
            .crop(&make_frame(size, size, |_| 9), roi, make_square(16), CropKind::EnhancedDetector)
            .to_vec();
        assert!(crop.iter().all(|value| (0.0..=1.0).contains(value)));
    }
}

#[test]
fn enhancement_doubles_local_contrast_and_tints_only_greyscale() {
    let roi =
        Roi { centre: Point::new(16.0, 16.0), side_length: 32.0, rotation: 0.0, mirrored: false };
    let crop_stripes = |blue_offset: u8| {
        // Rows alternate between two levels around 170.
        let get_level =
            |i: u32| [160, 180][(i / 96 % 2) as usize] - if i % 3 == 2 { blue_offset } else { 0 };
        let frame = make_frame(32, 32, get_level);
        let crop =
            Cropper::new().crop(&frame, roi, make_square(32), CropKind::EnhancedDetector).to_vec();
        [crop[0], crop[2], crop[96]].map(|value| value * 255.0)
    };
    let [red, blue, next_red] = crop_stripes(4);
    assert!((next_red - red - 40.0).abs() < 1.0 && (red - blue - 8.0).abs() < 1.0);
    let [red, blue, _] = crop_stripes(0);
    assert!(red > blue + 40.0, "red {red}, blue {blue}");
}
