//! Runs the palm detector, the landmark model and the pose model on a frame.

use gaptcha_nn::InferenceWorkspace;

use crate::crop::Cropper;
use crate::detection_window::DetectionWindow;
use crate::exposure::CropKind;
use crate::palm::{self, AnchorDetection};
use crate::search::{HandInference, MAX_PALMS, PalmDetections};
use crate::{Frame, Hand, HandModels, LandmarkOutput, PoseFeatures, Roi, landmark_output};

/// The models, with one thread's scratch memory.
pub(crate) struct NetworkInference {
    models: HandModels,
    cropper: Cropper,
    workspace: InferenceWorkspace,
    detections: Vec<AnchorDetection>,
}

impl NetworkInference {
    pub(crate) fn new(models: HandModels) -> Self {
        Self {
            models,
            cropper: Cropper::new(),
            workspace: InferenceWorkspace::default(),
            detections: Vec::new(),
        }
    }

    pub(crate) fn infer_landmarks(&mut self, frame: &Frame, roi: Roi) -> LandmarkOutput {
        let crop = self.cropper.crop(frame, roi, landmark_output::INPUT_SIZE, CropKind::Hand);
        LandmarkOutput::decode(
            self.models.landmark_model.run_inference(crop, &mut self.workspace),
            roi,
        )
    }
}

impl HandInference for NetworkInference {
    fn detect_palms(&mut self, frame: &Frame, window: DetectionWindow) -> PalmDetections {
        let crop = self.cropper.crop(frame, window.roi, window.input_size, window.crop_kind);
        let outputs =
            self.models.palm_detector(window.input_size).run_inference(crop, &mut self.workspace);
        let mut palms = palm::decode_palms(&outputs[0], &outputs[1], window, &mut self.detections);
        [(); MAX_PALMS].map(|()| palms.next())
    }

    fn estimate_hand(&mut self, frame: &Frame, roi: Roi) -> Hand {
        let output = self.infer_landmarks(frame, roi);
        let pose_probabilities = self.models.pose_model().predict(&PoseFeatures::from(&output));
        Hand {
            landmarks: output.landmarks,
            presence: output.presence,
            handedness: output.handedness,
            flexion_angles: output.flexion_angles(),
            pose: pose_probabilities.top_pose(),
            pose_probabilities,
            appearance: output.appearance,
        }
    }
}
