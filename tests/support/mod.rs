//! Helpers that run the `gaptcha` binary and locate the test data.

#![allow(dead_code, reason = "each test file uses a part")]

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;

pub(crate) fn build_command(words: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_gaptcha"));
    command.args(words.split(' ')).arg("--json");
    command
}

pub(crate) fn parse_json_lines(output: &Output) -> Vec<Value> {
    serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter()
        .collect::<Result<_, _>>()
        .expect("the output is JSON")
}

/// Asserts exit status 0 and returns the JSON lines of standard output.
pub(crate) fn expect_success(command: &mut Command) -> Vec<Value> {
    let output = command.output().expect("the command starts");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    parse_json_lines(&output)
}

/// Asserts exit status 2 and returns standard error.
pub(crate) fn expect_bad_input(command: &mut Command) -> String {
    let output = command.output().expect("the command starts");
    assert_eq!(output.status.code(), Some(2));
    String::from_utf8_lossy(&output.stderr).into_owned()
}

pub(crate) fn get_data_path(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("GAPTCHA_TEST_DATA").expect("GAPTCHA_TEST_DATA is set"))
        .join(path)
}

pub(crate) fn load_models() -> gaptcha_hand::HandModels {
    let directory =
        PathBuf::from(std::env::var_os("GAPTCHA_MODELS").expect("GAPTCHA_MODELS is set"));
    gaptcha_hand::HandModels::load(&directory, gaptcha_hand::Backend::detect_best())
        .expect("the model files are valid")
}

pub(crate) fn run_ffmpeg(input: impl AsRef<OsStr>, options: &str, output: impl AsRef<OsStr>) {
    let mut command = Command::new("ffmpeg");
    command.args(["-v", "error", "-nostdin", "-i"]).arg(input).args(options.split(' ')).arg(output);
    assert!(command.status().expect("ffmpeg is installed").success());
}
