//! Derives the verdict, its cause and the advice from the test results.
//!
//! A false all-clear is the worst error, so "not broken" is given only when every other cause of a
//! low solve rate is ruled out.

use std::fmt;

use gaptcha_evaluation::{Proportion, format_percent};
use serde::Serialize;

use crate::score::PredictionScore;

/// Bursztein, Martin and Mitchell (2011) call a scheme broken at this solve rate, as a bot can retry.
const BROKEN_SOLVE_RATE: f64 = 0.01;
/// From this character accuracy on, an answer of six characters would be broken.
const HIGH_CHAR_ACCURACY: f64 = 0.47;
/// If one position of the answers is read at over the first accuracy and another at under the
/// second, the labels have characters that the recognizer does not see.
const POSITION_ACCURACY_GAP: [f64; 2] = [0.6, 0.25];
/// With matching labels, the noisiest known generators are above chance within this many steps.
const MAX_STEPS_AT_CHANCE: usize = 1000;

const REPLACE: &str = "Treat this CAPTCHA as no barrier to a bot. More noise or distortion hinders people sooner than machines.";
const RATE_LIMIT: &str =
    "Rate-limit attempts per account and per network, and accept each answer only once.";
const USE_OTHER_CHECK: &str = "Protect what matters with a check that does not depend on reading, such as proof of work or `gaptcha serve`.";
const CHECK_CASE: &str = "Submit a correct answer in the wrong letter case to your site. If it is accepted, the rate ignoring case is the one that a bot gets.";
const USE_PATHS: &str = "Convert the text to paths, or serve a bitmap, and audit those images.";
const CHECK_LABELS: &str = "Check that each label is exactly the text that its image shows, with no prefix, suffix or computed result. The report shows three.";
const ADD_IMAGES: &str = "Export more images, 10,000 if you can, and run the audit again.";
const ADD_TIME: &str = "Train for longer, such as with `--seconds 600` and no `--steps`.";
const NO_PROOF: &str = "Do not take this as proof of strength: a larger model, more labels or paid people may still get through.";

/// The outcome of an audit. None of them means "secure".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The 95% confidence interval of the solve rate lies above 1%.
    Broken,
    /// It lies below 1% in any letter case, after training converged on plausible labels.
    NotBrokenByThisTest,
    /// Neither can be said.
    Inconclusive,
}

/// What decided the verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum VerdictCause {
    /// Broken: the SVG markup contains the answer.
    AnswerInMarkup,
    /// Broken: the recognizer solves it.
    Solved,
    /// Broken: the recognizer solves it, except for letter case.
    SolvedIgnoringCase,
    /// Broken: there are so few answers that guessing works.
    Guessable,
    /// Inconclusive: the SVG has text elements, which are not rendered.
    UnrenderedText,
    /// Inconclusive: the labels look like counters, identifiers or results of arithmetic.
    SuspiciousLabels,
    /// Inconclusive: some positions of the labels are read well, and others never.
    UnreadPositions,
    /// Inconclusive: no relation between the labels and the images was found.
    LabelsUnrelated,
    /// Inconclusive: the budget ended before the recognizer was above chance.
    BudgetTooSmall,
    /// Inconclusive: the recognizer memorised the training images without generalising.
    TooFewTrainingImages,
    /// Inconclusive: characters are read well, and only their number keeps the solve rate low.
    ProtectedByLength,
    /// Inconclusive: the budget ended while the recognizer was improving.
    StillImproving,
    /// Inconclusive: the confidence interval contains 1%.
    TooFewTestImages,
    /// Not broken by this test.
    BelowThreshold,
}

/// Everything that the verdict depends on.
#[derive(Clone, Debug, Default)]
pub(crate) struct VerdictEvidence {
    /// Of the test split, as are the proportions below.
    pub score: PredictionScore,
    pub ignore_case: bool,
    /// Labels that equal the most frequent training label.
    pub guessed: Proportion,
    /// Images whose SVG markup contains text, and those where that text is the label.
    pub has_markup_text: bool,
    pub solved_by_markup: Proportion,
    pub has_suspicious_labels: bool,
    /// Whether the labels correlate with the pixels, independently of training.
    pub labels_correlate: bool,
    pub is_above_chance: bool,
    pub has_converged: bool,
    pub step_count: usize,
}

pub(crate) fn is_broken(solved: Proportion) -> bool {
    solved.confidence_interval().low > BROKEN_SOLVE_RATE
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Broken => "Broken",
            Self::NotBrokenByThisTest => "Not broken by this test",
            Self::Inconclusive => "Inconclusive",
        })
    }
}

impl VerdictCause {
    pub(crate) fn to_verdict(self) -> Verdict {
        match self {
            Self::AnswerInMarkup | Self::Solved | Self::SolvedIgnoringCase | Self::Guessable => {
                Verdict::Broken
            }
            Self::BelowThreshold => Verdict::NotBrokenByThisTest,
            _ => Verdict::Inconclusive,
        }
    }
}

impl VerdictEvidence {
    pub(crate) fn find_cause(&self) -> VerdictCause {
        let score = &self.score;
        let is_solved = is_broken(score.get_solved(self.ignore_case));
        if is_broken(self.solved_by_markup) {
            VerdictCause::AnswerInMarkup
        } else if is_solved && self.is_above_chance {
            VerdictCause::Solved
        } else if is_solved || is_broken(self.guessed) {
            VerdictCause::Guessable
        } else if is_broken(score.ignoring_case) {
            VerdictCause::SolvedIgnoringCase
        } else if self.has_markup_text {
            VerdictCause::UnrenderedText
        } else if self.has_suspicious_labels {
            VerdictCause::SuspiciousLabels
        } else if !self.list_unread_positions().is_empty() {
            VerdictCause::UnreadPositions
        } else if !self.is_above_chance {
            self.find_cause_at_chance()
        } else if score.char_accuracy_ignoring_case >= HIGH_CHAR_ACCURACY
            && self.is_below_threshold()
        {
            VerdictCause::ProtectedByLength
        } else if !self.has_converged {
            VerdictCause::StillImproving
        } else if !self.is_below_threshold() {
            VerdictCause::TooFewTestImages
        } else {
            VerdictCause::BelowThreshold
        }
    }

    /// Returns the reason for `cause` in prose, and the next steps with the most useful first.
    pub(crate) fn explain_cause(&self, cause: VerdictCause) -> (String, Vec<&'static str>) {
        let score = &self.score;
        let (explanation, mut advice): (String, _) = match cause {
            VerdictCause::AnswerInMarkup => {
                let Proportion { hits, trials } = self.solved_by_markup;
                let reason = format!(
                    "In {hits} of {trials} test images, the SVG markup contains the answer as \
                     text. A bot extracts it without reading the image."
                );
                return (reason, vec![USE_PATHS, RATE_LIMIT, USE_OTHER_CHECK]);
            }
            VerdictCause::Solved => (
                "A bot can retry at no cost, so any rate above 1% lets it through at will.".into(),
                vec![REPLACE, RATE_LIMIT, USE_OTHER_CHECK],
            ),
            VerdictCause::SolvedIgnoringCase => (
                format!(
                    "That is ignoring letter case; in exact case it solved {}. What decides is \
                     whether your site's own check ignores case, as most do. If it does not, case \
                     is the only obstacle, and your visitors may be unable to tell it either.",
                    score.exact.hits
                ),
                vec![CHECK_CASE, REPLACE, RATE_LIMIT, USE_OTHER_CHECK],
            ),
            VerdictCause::Guessable => (
                format!(
                    "Always guessing the most frequent answer solves {}: there are so few \
                     answers that a bot need not read at all.",
                    self.guessed.hits
                ),
                vec![REPLACE, RATE_LIMIT, USE_OTHER_CHECK],
            ),
            VerdictCause::UnrenderedText => (
                "The SVG files have text elements, which the audit does not render and which a \
                 bot can extract from the markup."
                    .into(),
                vec![USE_PATHS, CHECK_LABELS],
            ),
            VerdictCause::SuspiciousLabels => (
                "The labels do not look like the text in the images, and wrong labels make any \
                 CAPTCHA look strong."
                    .into(),
                vec![CHECK_LABELS],
            ),
            VerdictCause::UnreadPositions => (
                format!(
                    "It reads some positions of the labels well, but hardly ever position {}. \
                     The labels probably have characters that the images do not show.",
                    self.list_unread_positions().join(", ")
                ),
                vec![CHECK_LABELS, ADD_TIME],
            ),
            VerdictCause::LabelsUnrelated => (
                "Neither training nor a statistical test found a relation between the labels and \
                 the images, which says nothing about the CAPTCHA."
                    .into(),
                vec![CHECK_LABELS, ADD_IMAGES, ADD_TIME],
            ),
            VerdictCause::BudgetTooSmall => (
                format!(
                    "The budget ran out after {} steps, before it had learned to read, which says \
                     nothing about the CAPTCHA.",
                    self.step_count
                ),
                vec![ADD_TIME, ADD_IMAGES],
            ),
            VerdictCause::TooFewTrainingImages => (
                "The labels match the images, but there are too few to learn from: it only \
                 memorised them."
                    .into(),
                vec![ADD_IMAGES],
            ),
            VerdictCause::ProtectedByLength => (
                format!(
                    "But it reads {} of the characters, so only the length of the answer protects \
                     this CAPTCHA, and a slightly better reader breaks it.",
                    format_percent(score.char_accuracy_ignoring_case)
                ),
                if self.has_converged { vec![ADD_IMAGES, USE_OTHER_CHECK] } else { vec![ADD_TIME, ADD_IMAGES, USE_OTHER_CHECK] },
            ),
            VerdictCause::StillImproving => {
                ("It was still improving when its budget ran out.".into(), vec![ADD_TIME, ADD_IMAGES])
            }
            VerdictCause::TooFewTestImages => (
                "That is too few to tell whether the rate, in any letter case, is above or below 1%."
                    .into(),
                vec![ADD_IMAGES],
            ),
            VerdictCause::BelowThreshold => (
                "It learned what it could from these images, and stayed below 1% in any letter case."
                    .into(),
                vec![NO_PROOF, ADD_IMAGES, RATE_LIMIT],
            ),
        };
        if self.has_suspicious_labels && !advice.contains(&CHECK_LABELS) {
            advice.insert(0, CHECK_LABELS);
        }
        let Proportion { hits, trials } =
            score.get_solved(self.ignore_case || cause == VerdictCause::SolvedIgnoringCase);
        let result = format!("The reader solved {hits} of {trials} images that it had never seen.");
        (format!("{result} {explanation}"), advice)
    }

    fn find_cause_at_chance(&self) -> VerdictCause {
        match (self.labels_correlate, self.has_converged) {
            (true, true) => VerdictCause::TooFewTrainingImages,
            (false, true) => VerdictCause::LabelsUnrelated,
            (false, false) if self.step_count > MAX_STEPS_AT_CHANCE => {
                VerdictCause::LabelsUnrelated
            }
            (_, false) => VerdictCause::BudgetTooSmall,
        }
    }

    fn is_below_threshold(&self) -> bool {
        self.score.ignoring_case.confidence_interval().high < BROKEN_SOLVE_RATE
    }

    /// Counts from 1. Empty unless another position is read well.
    fn list_unread_positions(&self) -> Vec<String> {
        let ([high, low], accuracies) = (POSITION_ACCURACY_GAP, &self.score.position_accuracies);
        let has_read_position = accuracies.iter().any(|&accuracy| accuracy > high);
        let unread = (1..).zip(accuracies).filter(|&(_, &a)| has_read_position && a < low);
        unread.map(|(position, _)| position.to_string()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::VerdictCause::*;
    use super::*;

    fn set_solved(evidence: &mut VerdictEvidence, hits: usize, trials: usize) {
        evidence.score.exact = Proportion { hits, trials };
        evidence.score.ignoring_case = evidence.score.exact;
    }

    #[test]
    fn every_doubt_withholds_the_all_clear() {
        type EvidenceChange = fn(&mut VerdictEvidence);
        let cases: [(EvidenceChange, VerdictCause, &str); 19] = [
            (|_| {}, BelowThreshold, NO_PROOF),
            (|e| set_solved(e, 0, 368), BelowThreshold, NO_PROOF),
            (|e| set_solved(e, 0, 367), TooFewTestImages, ADD_IMAGES),
            (|e| set_solved(e, 1, 20), TooFewTestImages, ADD_IMAGES),
            (|e| set_solved(e, 10, 500), TooFewTestImages, ADD_IMAGES),
            (|e| set_solved(e, 2, 20), Solved, REPLACE),
            (|e| set_solved(e, 11, 500), Solved, REPLACE),
            (|e| e.score.ignoring_case.hits = 500, SolvedIgnoringCase, CHECK_CASE),
            (|e| e.score.ignoring_case.hits = 5, TooFewTestImages, ADD_IMAGES),
            (|e| e.guessed = Proportion { hits: 40, trials: 500 }, Guessable, REPLACE),
            (|e| e.solved_by_markup = Proportion { hits: 9, trials: 9 }, AnswerInMarkup, USE_PATHS),
            (|e| e.has_markup_text = true, UnrenderedText, USE_PATHS),
            (|e| e.score.char_accuracy_ignoring_case = 0.8, ProtectedByLength, ADD_IMAGES),
            (|e| e.has_suspicious_labels = true, SuspiciousLabels, CHECK_LABELS),
            (|e| e.score.position_accuracies = vec![0.9, 0.9, 0.1], UnreadPositions, CHECK_LABELS),
            (|e| e.has_converged = false, StillImproving, ADD_TIME),
            (|e| e.is_above_chance = false, TooFewTrainingImages, ADD_IMAGES),
            (|e| (e.is_above_chance, e.has_converged) = (false, false), BudgetTooSmall, ADD_TIME),
            (
                |e| (e.is_above_chance, e.labels_correlate) = (false, false),
                LabelsUnrelated,
                CHECK_LABELS,
            ),
        ];
        for (index, (change, expected_cause, expected_advice)) in cases.into_iter().enumerate() {
            let mut evidence = VerdictEvidence {
                labels_correlate: true,
                is_above_chance: true,
                has_converged: true,
                ..VerdictEvidence::default()
            };
            set_solved(&mut evidence, 0, 500);
            change(&mut evidence);
            let cause = evidence.find_cause();
            let advice = evidence.explain_cause(cause).1;
            assert_eq!((cause, advice[0]), (expected_cause, expected_advice), "case {index}");
        }
    }
}
