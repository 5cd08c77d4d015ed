//! Reads the TOML file, and reports misspelled keys and environment variables.

use std::path::Path;

use anyhow::{Context, anyhow, bail};
use clap::{Arg, ArgAction, Command, ValueHint};
use config::Value;

use super::flags::get_explicit_value;

/// A name at least this similar to a known one is reported as a typo.
const TYPO_SIMILARITY_THRESHOLD: f64 = 0.75;

/// The file's values by the id of their flag in `flags`.
pub(super) fn read_config_file(
    path: &Path,
    flags: &[&Arg],
) -> anyhow::Result<Vec<(String, Value)>> {
    let table: toml::Table = std::fs::read_to_string(path)?.parse().map_err(redact_source_line)?;
    let mut values: Vec<(String, Value)> = Vec::new();
    for (key, value) in &table {
        let id = key.to_ascii_lowercase().replace('-', "_");
        let Some(flag) = flags.iter().find(|flag| flag.get_id() == &id) else {
            match find_similar_name(&id, flags.iter().map(|flag| flag.get_id().as_str())) {
                Some(similar) => bail!("unknown key `{key}`; did you mean `{similar}`?"),
                None => {
                    bail!("unknown key `{key}`; the keys are the flags of `gaptcha serve --help`")
                }
            }
        };
        if values.iter().any(|(seen_id, _)| *seen_id == id) {
            bail!("key `{key}` is given twice");
        }
        values.push((id, parse_value(flag, value, path).with_context(|| format!("key `{key}`"))?));
    }
    Ok(values)
}

/// Only near misses are errors, because Kubernetes, for one, sets `GAPTCHA_*` variables of its own.
pub(super) fn check_variable_names(command: &Command) -> anyhow::Result<()> {
    const PREFIX: &str = "GAPTCHA_";
    let variables = command.get_arguments().filter_map(|flag| flag.get_env()?.to_str());
    let known_names: Vec<_> = variables.filter_map(|name| name.strip_prefix(PREFIX)).collect();
    for (name, _) in std::env::vars_os() {
        let Some(name) = name.to_str().and_then(|name| name.strip_prefix(PREFIX)) else { continue };
        if let Some(similar) = find_similar_name(name, known_names.iter().copied())
            && similar != name
        {
            bail!("unknown variable {PREFIX}{name}; did you mean {PREFIX}{similar}?")
        }
    }
    Ok(())
}

/// Parses `value` as if it followed `flag` on the command line.
fn parse_value(flag: &Arg, value: &toml::Value, file_path: &Path) -> anyhow::Result<Value> {
    let items = match value {
        toml::Value::Array(items) if flag.get_value_delimiter().is_some() => &items[..],
        _ => std::slice::from_ref(value),
    };
    let format_argument = |item: &toml::Value| {
        let text = match item {
            // A relative path in the file is independent of the working directory.
            toml::Value::String(text) if flag.get_value_hint() == ValueHint::AnyPath => {
                file_path.with_file_name("").join(text).display().to_string()
            }
            toml::Value::String(text) => text.clone(),
            toml::Value::Integer(number) => number.to_string(),
            toml::Value::Boolean(is_set) => is_set.to_string(),
            other => bail!("takes no {}", other.type_str()),
        };
        Ok(format!("--{}={text}", flag.get_long().unwrap_or_default()))
    };
    let arguments = items.iter().map(format_argument).collect::<anyhow::Result<Vec<_>>>()?;
    let flag = flag.clone().env(None).action(ArgAction::Append).num_args(1);
    let command = Command::new("").no_binary_name(true).arg(&flag);
    let matches = command.try_get_matches_from(arguments).map_err(|error| {
        let message = error.to_string();
        anyhow!("{}", message.lines().next().unwrap_or_default().trim_start_matches("error: "))
    })?;
    Ok(get_explicit_value(&flag, &matches)?.unwrap_or_else(|| Vec::<String>::new().into()))
}

/// Keeps the error's position and cause. The source line may contain a password or a secret.
pub(crate) fn redact_source_line(error: toml::de::Error) -> anyhow::Error {
    anyhow!("{}: {}", error.to_string().lines().next().unwrap_or_default(), error.message())
}

fn find_similar_name<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let scored = known.map(|known| (strsim::normalized_damerau_levenshtein(name, known), known));
    let (similarity, similar) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (similarity >= TYPO_SIMILARITY_THRESHOLD).then_some(similar)
}
