//! A camera frame is rejected, or decodes to an image within the size limits.

#![no_main]

use gaptcha_hand::Frame;

libfuzzer_sys::fuzz_target!(|jpeg: &[u8]| {
    if let Ok(frame) = Frame::decode(jpeg) {
        assert!(frame.rgb().len() <= Frame::MAX_SIDE.pow(2) * 3);
    }
});
