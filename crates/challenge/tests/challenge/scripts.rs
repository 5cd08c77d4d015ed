//! Parsing scripts.

use gaptcha_challenge::{Script, ScriptError, Step};
use gaptcha_hand::{Movement, Pose};
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::harness::ChallengeHarness;

#[test]
fn every_kind_of_step_parses_with_any_whitespace_or_case() {
    let steps = vec![
        Step::Pose(Pose::ThumbsUp),
        Step::Ring(Pose::Two, Some([0.3, 0.6])),
        Step::Movement(Movement::ZoomIn),
        Step::Chase,
    ];
    for text in ["thumbs_up,two@0.3:0.6,zoom_in,chase", " Thumbs_Up, TWO @ .3 : 0.6,Zoom_In,Chase,"]
    {
        assert_eq!(text.parse(), Script::new(steps.clone()));
    }
}

#[test]
fn an_invalid_script_reports_the_invalid_step() {
    for step in ["two@0.3", "two@30:60", "two@nan:0", "chase@0.5:0.5"] {
        assert_eq!(format!("fist,{step}").parse::<Script>(), Err(ScriptError::Ring(step.into())));
    }
    for step in ["none", "fist;two"] {
        assert_eq!(step.parse::<Script>(), Err(ScriptError::Unknown(step.into())));
    }
    assert_eq!(" ,".parse::<Script>(), Err(ScriptError::Length(0)));
    assert_eq!("fist,".repeat(33).parse::<Script>(), Err(ScriptError::Length(33)));
}

#[test]
fn any_script_that_parses_can_start() {
    let parts = ["fist", "two", "chase", "zoom_in", ",", ",", "@1:0", "@0.5:1", ":", "é", " "];
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let mut parsed_count = 0;
    for _ in 0..2000 {
        let text: String =
            (0..rng.random_range(0..6)).map(|_| *parts.choose(&mut rng).unwrap()).collect();
        if text.parse::<Script>().is_ok() {
            let mut harness = ChallengeHarness::from_script(&text);
            harness.send_pose(Pose::Palm, 1);
            assert!(harness.get_progress().prompt.is_some(), "{text}");
            parsed_count += 1;
        }
    }
    assert!(parsed_count > 100);
}
