//! `gaptcha paper`: reruns a paper's experiments and draws its figures.

mod ga_mlp;
mod output;
mod sparse_cnn;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub(crate) enum Paper {
    /// Sparse convolutional networks against a text CAPTCHA (Ferreira and others, 2019).
    SparseCnn(sparse_cnn::SparseCnnArgs),
    /// The GAPTCHA paper: a genetic algorithm against a plain MLP.
    GaMlp(ga_mlp::GaMlpArgs),
}

impl Paper {
    pub(crate) fn run(self, json: bool) -> anyhow::Result<ExitCode> {
        match self {
            Self::SparseCnn(args) => args.run(json),
            Self::GaMlp(command) => command.run(json),
        }
    }
}
