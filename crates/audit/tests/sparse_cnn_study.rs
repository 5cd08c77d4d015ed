//! The sparse CNN study, end to end on a small generated dataset.

use gaptcha_audit::paper::{
    ClaimVerdict, DataSplit, SparseCnnStudy, StudyConfig, StudyOptimizer, run_study,
};
use gaptcha_audit::{DatasetSource, PaperNet, write_demo_images};

fn run_on_demo_images(config: StudyConfig) -> SparseCnnStudy {
    let directory = tempfile::tempdir().expect("the temporary directory is writable");
    write_demo_images(directory.path(), 50, 1).expect("the demo images can be written");
    run_study(&DatasetSource::new(directory.path()), config, &|_| {}).expect("50 images suffice")
}

fn render_index(study: &SparseCnnStudy) -> String {
    String::from_utf8_lossy(&study.render_files()[0].1).into_owned()
}

#[test]
fn the_study_selects_beta_and_the_penalty_lowers_activity() {
    let network = PaperNet { filters: 4, ..PaperNet::default() };
    let study =
        run_on_demo_images(StudyConfig { network, epochs: 3, seeds: 1, ..StudyConfig::default() });
    assert!(study.beta_trials.iter().any(|trial| trial.beta == study.config.network.beta));
    assert_eq!((study.rows.len(), study.render_files().len()), (3 * 3 * 2, 1 + 6 + 7 + 9 + 1));
    for [baseline, sparse] in study.rows.as_chunks().0 {
        assert!(!baseline.condition.sparse && sparse.condition.sparse);
        if sparse.condition.split == DataSplit::ByImage {
            assert!(
                sparse.active_units.mean < baseline.active_units.mean,
                "{baseline:?}, {sparse:?}"
            );
        }
    }
    let html = render_index(&study);
    assert!(html.contains("(selected)") && !html.contains("no comparison"));
    assert!(html.contains("unfinished training"), "three short epochs do not converge");
    assert!(!html.contains("% ±"), "one seed has no standard deviation");
}

#[test]
fn a_quick_run_with_the_papers_optimizer_gives_no_verdict() {
    let optimizer = StudyOptimizer::Paper;
    let network =
        PaperNet { filters: 4, rate: optimizer.default_learning_rate(), ..PaperNet::default() };
    let study =
        run_on_demo_images(StudyConfig { network, epochs: 1, optimizer, ..StudyConfig::quick() });
    assert!(study.beta_trials.is_empty());
    assert!(study.claims.iter().all(|claim| claim.verdict == ClaimVerdict::NotTested));
    let html = render_index(&study);
    assert!(html.contains("no comparison") && html.contains("constant learning rate of 0.0001"));
}
