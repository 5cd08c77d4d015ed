//! CTC decoding: from the class probabilities of each column to a label or an alignment.

use std::collections::{BTreeMap, BTreeSet};

use gaptcha_nn::argmax;
use gaptcha_nn::train::{BLANK, ctc_log_likelihood, ctc_loss};

const BEAM_WIDTH: usize = 8;
/// The number of classes with which a column can extend a prefix.
const MAX_EXTENSION_COUNT: usize = 4;
/// A class with a lower probability in a column extends no prefix.
const MIN_CLASS_PROBABILITY: f32 = 1e-3;
/// The pseudo-count of a length that no training label has.
const UNSEEN_LENGTH_COUNT: f32 = 1e-4;

pub(super) struct CtcDecoder {
    /// Including the blank.
    pub class_count: usize,
    /// The number of training labels of each length.
    length_counts: BTreeMap<usize, f32>,
}

impl CtcDecoder {
    pub(super) fn new(class_count: usize, label_lengths: impl Iterator<Item = usize>) -> Self {
        let mut length_counts = BTreeMap::new();
        label_lengths.for_each(|length| *length_counts.entry(length).or_insert(0.0) += 1.0);
        Self { class_count, length_counts }
    }

    /// Returns the most probable label, given the probabilities for several `views` of an image and
    /// the distribution of label lengths. Greedy decoding often merges `mm` into `m`.
    pub(super) fn decode_label(&self, views: &[Vec<f32>]) -> Vec<usize> {
        let candidates: BTreeSet<Vec<usize>> =
            views.iter().flat_map(|view| self.search_prefixes(view)).collect();
        let scored = candidates.into_iter().map(|label| {
            let prior = self.length_counts.get(&label.len()).unwrap_or(&UNSEEN_LENGTH_COUNT);
            (self.compute_log_probability(views, &label) + prior.ln(), label)
        });
        scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, label)| label).unwrap_or_default()
    }

    /// Returns the mean over `views`.
    pub(super) fn compute_log_probability(&self, views: &[Vec<f32>], label: &[usize]) -> f32 {
        let values = views.iter().map(|view| ctc_log_likelihood(view, self.class_count, label));
        values.sum::<f32>() / views.len() as f32
    }

    /// Forced alignment: returns the centre of each character of `label`, in columns. Empty if the
    /// most probable class of each column, given `label`, does not spell it.
    pub(super) fn align_label(&self, logits: &[f32], label: &[usize]) -> Vec<f32> {
        // The loss gradient is the softmax minus the posterior of each class in each column.
        let (mut gradient, mut posteriors) = (vec![0.0; logits.len()], logits.to_vec());
        ctc_loss(logits, self.class_count, label, |_, _| 1.0, &mut gradient);
        posteriors.chunks_exact_mut(self.class_count).for_each(gaptcha_nn::softmax);
        posteriors.iter_mut().zip(gradient).for_each(|(posterior, slope)| *posterior -= slope);
        let columns: Vec<&[f32]> = posteriors.chunks_exact(self.class_count).collect();
        let path: Vec<(usize, usize)> = columns.iter().map(|c| argmax(c)).enumerate().collect();
        let runs: Vec<_> =
            path.chunk_by(|a, b| a.1 == b.1).filter(|run| run[0].1 != BLANK).collect();
        if !runs.iter().map(|run| &run[0].1).eq(label) {
            return Vec::new();
        }
        let compute_centre = |run: &[(usize, usize)]| {
            let (first, class) = run[0];
            let range = first.saturating_sub(1)..columns.len().min(first + run.len() + 1);
            let total: f32 = range.clone().map(|x| columns[x][class]).sum();
            range.map(|x| (x as f32 + 0.5) * columns[x][class]).sum::<f32>() / total
        };
        runs.into_iter().map(compute_centre).collect()
    }

    /// Prefix beam search. Each prefix has two probabilities: of the paths that end in a blank, and
    /// of those that end in its last class.
    fn search_prefixes(&self, view: &[f32]) -> impl Iterator<Item = Vec<usize>> {
        let mut beam = vec![(Vec::new(), [1.0, 0.0])];
        for column in view.chunks_exact(self.class_count) {
            let classes = BLANK + 1..self.class_count;
            let mut classes: Vec<_> =
                classes.filter(|&c| column[c] > MIN_CLASS_PROBABILITY).collect();
            classes.sort_by(|&a, &b| column[b].total_cmp(&column[a]));
            let mut next_beam: BTreeMap<Vec<usize>, [f64; 2]> = BTreeMap::new();
            for (prefix, [blank, symbol]) in beam {
                let last_class = prefix.last().copied();
                for &class in classes.iter().take(MAX_EXTENSION_COUNT) {
                    let probability =
                        if last_class == Some(class) { blank } else { blank + symbol };
                    let extended = next_beam.entry([&prefix[..], &[class]].concat()).or_default();
                    extended[1] += probability * f64::from(column[class]);
                }
                let unchanged = next_beam.entry(prefix).or_default();
                unchanged[0] += (blank + symbol) * f64::from(column[BLANK]);
                unchanged[1] += last_class.map_or(0.0, |class| symbol * f64::from(column[class]));
            }
            beam = next_beam.into_iter().collect();
            beam.sort_by(|(_, a), (_, b)| (b[0] + b[1]).total_cmp(&(a[0] + a[1])));
            beam.truncate(BEAM_WIDTH);
        }
        beam.into_iter().map(|(prefix, _)| prefix)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_training_lengths_decide_between_m_and_mm() {
        let views = [vec![0.05, 0.95, 0.3, 0.7, 0.05, 0.95]];
        assert_eq!(CtcDecoder::new(2, [1, 2].into_iter()).decode_label(&views), [1]);
        assert_eq!(CtcDecoder::new(2, [2, 2].into_iter()).decode_label(&views), [1, 1]);
    }

    #[test]
    fn alignment_follows_the_label_where_the_prediction_differs() {
        let blank = [20.0, 0.0, 0.0];
        let logits = [blank, [0.0, 20.0, 0.0], blank, blank, [0.0, 20.0, 15.0], blank].concat();
        let centres = CtcDecoder::new(3, [2].into_iter()).align_label(&logits, &[1, 2]);
        assert_eq!(centres.iter().map(|x| (x * 10.0).round()).collect::<Vec<_>>(), [15.0, 45.0]);
    }
}
