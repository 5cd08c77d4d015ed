//! The paper's images: preprocessing (figure 2) and the activity of units and filters (6 to 8).

use image::{Rgb, RgbImage};

use super::model::CropClassifier;
use crate::AuditError;
use crate::dataset::LabelledSample;
use crate::preprocess::OpaqueImage;
use crate::segmented::{CROP_SHAPE, CharacterCrop, Denoiser, SegmentedRecognizer};

/// The character that the paper probes its networks with.
const PROBE_CHARACTER: char = '4';
/// Panels are enlarged to about this width, so that no viewer interpolates them.
const PANEL_WIDTH: usize = 640;
const GUTTER_COLOR: Rgb<u8> = Rgb([23, 80, 158]);
/// The colour of a cell without any response. The page's key repeats it.
const INACTIVE_COLOR: Rgb<u8> = Rgb([207, 226, 255]);

/// An image with the stem of its file name and its caption.
#[derive(Debug)]
pub(super) struct ImagePanel {
    pub name: String,
    pub caption: String,
    pub image: RgbImage,
}

/// Equally sized cells of values in row-major order.
struct CellGrid {
    cells: Vec<Vec<f32>>,
    cell_width: usize,
}

pub(super) fn draw_preprocessing_panels(
    denoiser: &Denoiser,
    recognizer: &SegmentedRecognizer,
    sample: &LabelledSample,
) -> Result<Vec<ImagePanel>, AuditError> {
    let captions = [
        "1. Greyscale.",
        "2. Otsu's threshold.",
        "3. Dilation of the white background, 3 by 3. The black strokes get thinner.",
        "4. Erosion of the background, 3 by 3. The strokes that remain regain their width.",
        "5. Dilation of the background, 3 rows by 1 column, which removes thin horizontal lines.",
        "6. One crop per character, each with part of its neighbours.",
    ];
    let stages = denoiser.compute_stages(&OpaqueImage::open(&sample.path)?).map(|stage| {
        let cells = vec![stage.iter().map(|&level| 1.0 - f32::from(level) / 255.0).collect()];
        CellGrid { cells, cell_width: stage.width() as usize }.draw_intensities()
    });
    let images = stages.into_iter().chain([draw_crops(&recognizer.crop_characters(sample))]);
    let create_panel = |(number, (caption, image)): (usize, (&str, _))| ImagePanel {
        name: format!("stage-{number}"),
        caption: caption.into(),
        image,
    };
    Ok((1..).zip(captions.into_iter().zip(images)).map(create_panel).collect())
}

/// Draws a probe character, then its activity in three layers of the baseline and the sparse CNN2.
pub(super) fn draw_activity_panels<'a>(
    recognizer: &SegmentedRecognizer,
    test: &[CharacterCrop],
    models: impl Iterator<Item = &'a CropClassifier> + Clone,
) -> Vec<ImagePanel> {
    let probe_class = recognizer.alphabet.0.binary_search(&PROBE_CHARACTER).ok();
    let probe = test.iter().find(|crop| crop.class == probe_class).unwrap_or(&test[0]);
    let caption = "The input: one test character.".into();
    let mut panels =
        vec![ImagePanel { name: "probe".into(), caption, image: draw_crops(&[*probe]) }];
    for (name, title, convolution) in [
        ("dense", "First dense layer", None),
        ("filters-3", "Third convolution", Some(2)),
        ("filters-4", "Fourth convolution", Some(3)),
    ] {
        for (loss, model) in ["baseline", "sparse"].into_iter().zip(models.clone()) {
            let mut input = vec![0.0; CROP_SHAPE.element_count()];
            model.write_input(probe, &mut input);
            let (convolutions, dense) = model.config.find_relu_indices();
            let grid = match convolution {
                Some(index) => collect_feature_maps(model, convolutions[index], &input),
                None => collect_unit_weights(model, dense[0], &input),
            };
            let inactive_count = grid.cells.iter().filter(|cell| is_inactive(cell)).count();
            panels.push(ImagePanel {
                name: format!("{name}-{loss}"),
                caption: format!(
                    "{title}, {loss}: {inactive_count} of {} are inactive.",
                    grid.cells.len()
                ),
                image: grid.draw_activity(),
            });
        }
    }
    panels
}

fn draw_crops(crops: &[CharacterCrop]) -> RgbImage {
    let cells = crops.iter().map(CharacterCrop::render_pixels).collect();
    CellGrid { cells, cell_width: CROP_SHAPE.width }.draw_intensities()
}

/// One square per dense unit: its incoming weights times its output at the ReLU `relu_index`.
fn collect_unit_weights(model: &CropClassifier, relu_index: usize, input: &[f32]) -> CellGrid {
    let weights = model.network.layer_weights(relu_index - 1).expect("a dense layer has weights");
    let side = (weights.inputs - 1).isqrt() + 1;
    let create_cell = |(unit, output): (usize, &f32)| {
        let products =
            weights.matrix[unit..].iter().step_by(weights.outputs).map(|weight| weight * output);
        products.chain(std::iter::repeat(0.0)).take(side * side).collect()
    };
    let (_, outputs) = model.network.compute_activations(relu_index, input);
    CellGrid { cells: outputs.iter().enumerate().map(create_cell).collect(), cell_width: side }
}

fn collect_feature_maps(model: &CropClassifier, relu_index: usize, input: &[f32]) -> CellGrid {
    let (shape, outputs) = model.network.compute_activations(relu_index, input);
    let copy_map =
        |filter: usize| outputs[filter..].iter().step_by(shape.channels).copied().collect();
    CellGrid { cells: (0..shape.channels).map(copy_map).collect(), cell_width: shape.width }
}

fn is_inactive(cell: &[f32]) -> bool {
    cell.iter().all(|&value| value == 0.0)
}

impl CellGrid {
    /// Draws the cells in one row, from white for 0 to black for 1.
    fn draw_intensities(&self) -> RgbImage {
        self.draw_cells(self.cells.len(), |_, value| Rgb([(255.0 * (1.0 - value)) as u8; 3]))
    }

    /// Draws negative values dark and positive ones light. A square root keeps weak cells visible.
    fn draw_activity(&self) -> RgbImage {
        let max =
            self.cells.iter().flatten().fold(f32::MIN_POSITIVE, |max, value| max.max(value.abs()));
        let inactive: Vec<bool> = self.cells.iter().map(|cell| is_inactive(cell)).collect();
        let column_count = (2 * self.cells.len()).isqrt().next_power_of_two().min(self.cells.len());
        self.draw_cells(column_count, |cell_index, value| {
            let level = 127.5 * (1.0 + (value.abs() / max).sqrt().copysign(value));
            if inactive[cell_index] { INACTIVE_COLOR } else { Rgb([level as u8; 3]) }
        })
    }

    fn draw_cells(
        &self,
        column_count: usize,
        get_color: impl Fn(usize, f32) -> Rgb<u8>,
    ) -> RgbImage {
        let Self { cells, cell_width } = self;
        let zoom = (PANEL_WIDTH / (cell_width * column_count)).max(1);
        let pitch = [*cell_width, cells[0].len() / cell_width].map(|side| side * zoom + 1);
        let size = [column_count * pitch[0], cells.len().div_ceil(column_count) * pitch[1]];
        RgbImage::from_fn(size[0] as u32 + 1, size[1] as u32 + 1, |x, y| {
            let (x, y) = (x as usize, y as usize);
            let cell_index = y / pitch[1] * column_count + x / pitch[0];
            let offset = (x % pitch[0]).checked_sub(1).zip((y % pitch[1]).checked_sub(1));
            match offset.zip(cells.get(cell_index)) {
                Some(((x, y), cell)) => {
                    get_color(cell_index, cell[y / zoom * cell_width + x / zoom])
                }
                None => GUTTER_COLOR,
            }
        })
    }
}
