//! Where a site's visitors drop out, from opening the widget to the back end's verification.

use gaptcha_store::{Mode, Site};

use super::counters::SiteCounters;
use super::layout::{DisplayCount, compute_percent};

/// A loss below this percentage of the funnel's widest stage is not worth advice.
const MIN_NOTABLE_LOSS_PERCENT: u64 = 5;

pub(super) struct FunnelRow {
    pub name: &'static str,
    pub count: DisplayCount,
    /// Of the widest stage.
    pub percent: u64,
    /// Attempts that reached the previous stage and not this one.
    pub loss: DisplayCount,
    /// Completes a sentence that starts with `loss`.
    pub loss_description: &'static str,
    /// Set on the stage with the largest loss.
    pub advice: Option<&'static str>,
}

pub(super) fn build_funnel(site: &Site, counters: &SiteCounters) -> Vec<FunnelRow> {
    let [opened, camera_on, hand_seen, steps_done, gesture_tokens, tokens, verified] = [
        "stage:opened",
        "stage:camera_on",
        "stage:hand_seen",
        "stage:steps_done",
        "passed:gesture",
        "passed:",
        "stage:verified",
    ]
    .map(|selector| counters.sum_events(selector).0);
    let widest = opened.max(camera_on).max(tokens).max(verified);
    let build_row = |name, count, loss, loss_description, advice| FunnelRow {
        name,
        count: DisplayCount(count),
        percent: compute_percent(count, widest),
        loss: DisplayCount(loss),
        loss_description,
        advice: Some(advice),
    };
    let mut rows = vec![build_row("Opened", opened, 0, "", "")];
    if site.mode == Mode::Work && camera_on == 0 {
        rows.push(build_row(
            "Token",
            tokens,
            opened.saturating_sub(tokens),
            "were refused, or left during the proof of work",
            "Check the rejections below. If there are few, lower the site's difficulty.",
        ));
    } else {
        rows.extend([
            build_row(
                "Camera on",
                camera_on,
                opened.saturating_sub(camera_on + tokens - gesture_tokens),
                "neither started the camera nor got a token without it",
                "Check the rejections below, and that the page is served over https. Adaptive mode \
                 lets most visitors pass without a dialog.",
            ),
            build_row(
                "Hand seen",
                hand_seen,
                camera_on.saturating_sub(hand_seen),
                "showed no hand",
                "Tell visitors beside the form that they will need a free hand and some light. \
                 A sudden rise suggests a bot that sends empty frames.",
            ),
            build_row(
                "Steps done",
                steps_done,
                hand_seen.saturating_sub(steps_done),
                "failed or abandoned a step",
                "Check the reasons below. Extra poses and movements make the challenge harder.",
            ),
            build_row(
                "Token",
                tokens,
                steps_done.saturating_sub(gesture_tokens),
                "did the steps but got no gesture token",
                "Liveness was not confirmed. Unless gestures are required, these visitors continue \
                 into proof of work, so keep the allowance above their number.",
            ),
        ]);
    }
    rows.push(build_row(
        "Verified",
        verified,
        tokens.saturating_sub(verified),
        "got a token that was never verified",
        "The form was not submitted, or the back end does not call siteverify with this site's \
         secret. A form whose tokens are not verified is not protected.",
    ));
    let largest_loss = rows.iter().map(|row| row.loss.0).max().unwrap_or_default();
    for row in &mut rows {
        let is_notable = compute_percent(row.loss.0, widest) >= MIN_NOTABLE_LOSS_PERCENT;
        row.advice = row.advice.filter(|_| is_notable && row.loss.0 == largest_loss);
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_without_a_camera_are_not_losses_and_the_largest_loss_gets_advice() {
        let counters = SiteCounters::from_totals(&[
            ("stage:opened", 100),
            ("stage:camera_on", 50),
            ("stage:hand_seen", 30),
            ("stage:steps_done", 25),
            ("passed:gesture", 22),
            ("passed:work", 40),
            ("stage:verified", 60),
        ]);
        let rows = build_funnel(&Site::new("shop", Vec::new()), &counters);
        let actual = rows.iter().map(|row| (row.count.0, row.loss.0, row.advice.is_some()));
        let expected = [
            (100, 0, false),
            (50, 10, false),
            (30, 20, true),
            (25, 5, false),
            (62, 3, false),
            (60, 2, false),
        ];
        assert_eq!(actual.collect::<Vec<_>>(), expected);
    }
}
