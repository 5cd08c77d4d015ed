//! The TOML file of `site apply`.

use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use gaptcha_store::{CidrAction, CidrRule, SiteChange, SiteDeclaration};
use toml::{Table, Value};

use super::options::{parse_limit_rule, parse_rule};
use crate::config::redact_source_line;

/// Keys that take a list, for which a single string is also accepted.
const LIST_KEYS: [&str; 6] = ["hosts", "deny", "exempt", "extra_poses", "movements", "gate_rules"];
/// Keys whose values are enum variants, which are accepted in any letter case.
const ENUM_KEYS: [&str; 4] = ["mode", "require", "extra_poses", "movements"];

/// Reads and validates the file, and the secrets that it refers to.
pub(super) fn read_declarations(path: &Path) -> anyhow::Result<Vec<SiteDeclaration>> {
    let document: Table = read_text(path)?.parse().map_err(redact_source_line)?;
    let mut document = normalize_keys(document)?;
    let entries = match document.remove("site") {
        Some(Value::Array(entries)) => entries,
        Some(_) => bail!("`site` must be a list of tables: start each with [[site]]"),
        None => Vec::new(),
    };
    if let Some(key) = document.keys().next() {
        bail!("unknown key `{key}` outside a [[site]] table");
    }
    let declarations = entries.into_iter().enumerate().map(|(index, entry)| {
        let name = entry.get("name").and_then(Value::as_str).map(|name| format!(" ({name:?})"));
        parse_entry(entry, path)
            .with_context(|| format!("[[site]] number {}{}", index + 1, name.unwrap_or_default()))
    });
    let declarations = declarations.collect::<anyhow::Result<Vec<_>>>()?;
    SiteDeclaration::validate_all(&declarations)?;
    Ok(declarations)
}

fn parse_entry(entry: Value, path: &Path) -> anyhow::Result<SiteDeclaration> {
    let Value::Table(entry) = entry else { bail!("it is not a table") };
    let mut entry = normalize_keys(entry)?;
    for (key, value) in &mut entry {
        if value.is_str() && LIST_KEYS.contains(&key.as_str()) {
            *value = Value::Array(vec![value.clone()]);
        }
        if ENUM_KEYS.contains(&key.as_str()) {
            convert_to_lowercase(value);
        }
    }
    ensure!(
        !entry.contains_key("secret"),
        "a secret does not belong in this file; use `secret_file` or `secret_env`"
    );
    let name = remove_string(&mut entry, "name")?.context("`name` is missing")?;
    let sitekey = remove_string(&mut entry, "sitekey")?;
    let secret = remove_secret(&mut entry, path)?;
    let rules = remove_cidr_rules(&mut entry)?;
    let mut settings: SiteChange = entry.try_into().map_err(|error| {
        let message = error.to_string().trim().replace('\n', " ");
        match message.split_once(", expected one of").filter(|_| message.contains("unknown field"))
        {
            Some((unknown_field, _)) => anyhow!(
                "{unknown_field}; the keys are name, sitekey, secret_file, secret_env and the \
                 flags of `gaptcha site add --help`"
            ),
            None => anyhow!(message),
        }
    })?;
    settings.add_cidr_rules.extend(rules);
    Ok(SiteDeclaration { name, sitekey, secret, settings })
}

fn remove_secret(entry: &mut Table, path: &Path) -> anyhow::Result<Option<String>> {
    let secret = match (remove_string(entry, "secret_file")?, remove_string(entry, "secret_env")?) {
        (None, None) => return Ok(None),
        (Some(_), Some(_)) => bail!("give either `secret_file` or `secret_env`, not both"),
        (Some(file), None) => {
            // A relative path means the same wherever the command is run.
            let file = path.with_file_name("").join(file);
            read_text(&file).with_context(|| format!("secret_file {}", file.display()))?
        }
        (None, Some(name)) => std::env::var(&name)
            .map_err(|_| anyhow!("secret_env names the variable {name}, which is not set"))?,
    };
    Ok(Some(secret.trim().to_owned()))
}

/// `deny` and `exempt` are lists of networks. `limit` maps networks to limits, or lists `CIDR=N`.
fn remove_cidr_rules(entry: &mut Table) -> anyhow::Result<Vec<CidrRule>> {
    let mut rules = Vec::new();
    for (key, action) in [("deny", CidrAction::Deny), ("exempt", CidrAction::Exempt)] {
        let networks = entry.remove(key).map(Value::try_into::<Vec<String>>).transpose();
        for network in networks.with_context(|| format!("`{key}`"))?.unwrap_or_default() {
            rules.push(parse_rule(&network, action).map_err(|error| anyhow!("`{key}`: {error}"))?);
        }
    }
    let limits: Vec<String> = match entry.remove("limit") {
        None => Vec::new(),
        Some(Value::Table(limits)) => (limits.iter())
            .map(|(network, limit)| Some(format!("{network}={}", limit.as_integer()?)))
            .collect::<Option<_>>()
            .context(r#"`limit` takes quoted networks and integers: { "192.0.2.0/24" = 1000 }"#)?,
        Some(Value::String(limit)) => vec![limit],
        Some(limits) => limits.try_into().context("`limit`")?,
    };
    for limit in limits {
        rules.push(parse_limit_rule(&limit).map_err(|error| anyhow!("`limit`: {error}"))?);
    }
    Ok(rules)
}

fn remove_string(entry: &mut Table, key: &str) -> anyhow::Result<Option<String>> {
    match entry.remove(key) {
        None => Ok(None),
        Some(Value::String(text)) => Ok(Some(text)),
        Some(other) => {
            bail!("`{key}` must be a quoted string, but is of type {}", other.type_str())
        }
    }
}

/// Accepts any letter case, the flags' spelling, and `[[sites]]`.
fn normalize_keys(table: Table) -> anyhow::Result<Table> {
    let mut normalized = Table::new();
    for (key, value) in table {
        let name = key.to_ascii_lowercase().replace('-', "_");
        let name = match name.as_str() {
            "sites" => "site",
            "host" => "hosts",
            "gate_rule" => "gate_rules",
            "site_key" => "sitekey",
            name => name,
        };
        ensure!(normalized.insert(name.into(), value).is_none(), "`{name}` is given twice");
    }
    Ok(normalized)
}

fn convert_to_lowercase(value: &mut Value) {
    match value {
        Value::String(text) => text.make_ascii_lowercase(),
        Value::Array(items) => items.iter_mut().for_each(convert_to_lowercase),
        _ => {}
    }
}

/// UTF-8, or UTF-16 with a byte order mark, which is what Windows PowerShell's `>` writes.
fn read_text(path: &Path) -> anyhow::Result<String> {
    let text = match std::fs::read(path)?.as_slice() {
        [0xff, 0xfe, rest @ ..] => String::from_utf16le(rest).ok(),
        [0xfe, 0xff, rest @ ..] => String::from_utf16be(rest).ok(),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => str::from_utf8(rest).ok().map(str::to_owned),
    };
    text.filter(|text| !text.contains('\0')).context("its encoding is not UTF-8; save it as UTF-8")
}
