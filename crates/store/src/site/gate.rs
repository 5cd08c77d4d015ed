//! A site's settings for the gate (forward authentication), and the syntax of its rules.

use std::fmt;
use std::str::FromStr;

use ipnet::IpNet;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use super::cidr::parse_network;

/// What the gate does with a request, in ascending order of strictness.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumString)]
#[strum(ascii_case_insensitive)]
pub enum GateAction {
    /// Passes without a cookie.
    Allow,
    /// Needs a cookie.
    Challenge,
    /// Needs a cookie that was earned with gestures or a pass code.
    Gesture,
    /// Never passes.
    Deny,
}

/// An action and its conditions, such as `allow path=/feed.xml method=GET,HEAD`. A request matches
/// if it matches one value of each kind of condition that is present.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct GateRule {
    /// What applies to a matching request.
    pub action: GateAction,
    /// From `path=`.
    pub paths: Vec<PathPattern>,
    /// From `method=`, in upper case.
    pub methods: Vec<String>,
    /// From `cidr=`.
    pub networks: Vec<IpNet>,
    /// From `agent=`: substrings of `User-Agent`, in lower case.
    pub user_agents: Vec<String>,
    text: String,
}

/// A path and everything below it. `*` matches within one segment, and a final `$` excludes the
/// paths below.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PathPattern {
    /// Percent-decoded.
    pub segments: Vec<String>,
    /// Whether the pattern ends with `$`.
    pub is_exact: bool,
}

impl GateRule {
    /// Whether every request matches.
    pub fn is_unconditional(&self) -> bool {
        self.paths.is_empty()
            && self.methods.is_empty()
            && self.networks.is_empty()
            && self.user_agents.is_empty()
    }

    fn add_condition(&mut self, condition: &str) -> Result<(), String> {
        let (name, value) = (condition.split_once('=').filter(|(_, value)| !value.is_empty()))
            .ok_or_else(|| format!("{condition:?} is not NAME=VALUE"))?;
        match &*name.to_ascii_lowercase() {
            "path" => self.paths.push(value.parse()?),
            "agent" => self.user_agents.push(value.to_lowercase()),
            "cidr" => {
                for network in value.split(',') {
                    self.networks.push(parse_network(network)?);
                }
            }
            "method" => {
                for method in value.split(',') {
                    if method.is_empty() || !method.bytes().all(|byte| byte.is_ascii_alphabetic()) {
                        return Err(format!("{method:?} is not an HTTP method"));
                    }
                    self.methods.push(method.to_ascii_uppercase());
                }
            }
            _ => return Err(format!("{name:?} is not path, method, cidr or agent")),
        }
        Ok(())
    }

    fn parse_words(words: &[&str]) -> Result<Self, String> {
        let action = (words.first().and_then(|word| word.parse().ok()))
            .ok_or("it must start with allow, deny, challenge or gesture")?;
        let (paths, methods, networks, user_agents) = Default::default();
        let mut rule =
            Self { action, paths, methods, networks, user_agents, text: words.join(" ") };
        words[1..].iter().try_for_each(|condition| rule.add_condition(condition))?;
        let has_path = !rule.paths.is_empty() && !rule.paths.iter().any(PathPattern::matches_all);
        if action == GateAction::Allow
            && !rule.user_agents.is_empty()
            && rule.networks.is_empty()
            && !has_path
        {
            return Err("any client can send any user agent, so also give a cidr or a path".into());
        }
        Ok(rule)
    }
}

impl PathPattern {
    fn matches_all(&self) -> bool {
        !self.is_exact && self.segments.iter().all(|segment| segment == "*")
    }
}

impl FromStr for GateRule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse_words(&Vec::from_iter(text.split_whitespace()))
            .map_err(|cause| format!("gate rule {text:?}: {cause}"))
    }
}

impl FromStr for PathPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if !text.starts_with('/') || text.contains(['?', '#']) {
            return Err(format!("path {text:?} must start with / and have no query or fragment"));
        }
        if text.contains(",/") || text.contains("**") {
            return Err(format!("path {text:?} has a list or `**`; repeat `path=` for each path"));
        }
        let path = text.strip_suffix('$').unwrap_or(text);
        let segments = path.split('/').filter(|segment| !segment.is_empty());
        let segments: Vec<String> = segments
            .map(|segment| percent_decode_str(segment).decode_utf8_lossy().into())
            .collect();
        if segments.iter().any(|segment| matches!(&**segment, "." | "..")) {
            return Err(format!("path {text:?} has a dot segment"));
        }
        Ok(Self { segments, is_exact: path != text })
    }
}

impl fmt::Display for GateRule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

impl TryFrom<String> for GateRule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<GateRule> for String {
    fn from(rule: GateRule) -> Self {
        rule.text
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::ChaCha8Rng;
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn a_rule_parses_in_any_case_and_spacing() {
        let rule: GateRule =
            " Allow  PATH=/a/%C3%A9/ path=/b$ method=get,HEAD cidr=192.0.2.7 agent=Git/"
                .parse()
                .unwrap();
        assert_eq!(rule.action, GateAction::Allow);
        let expected_paths = [
            PathPattern { segments: vec!["a".into(), "é".into()], is_exact: false },
            PathPattern { segments: vec!["b".into()], is_exact: true },
        ];
        assert_eq!(rule.paths, expected_paths);
        assert_eq!(rule.methods, ["GET", "HEAD"]);
        assert_eq!(rule.networks, ["192.0.2.7/32".parse().unwrap()]);
        assert_eq!(rule.user_agents, ["git/"]);
    }

    #[test]
    fn an_invalid_rule_names_its_cause() {
        for (text, expected) in [
            ("", "must start with"),
            ("block path=/a", "must start with"),
            ("deny /a", "not NAME=VALUE"),
            ("deny path=", "not NAME=VALUE"),
            ("deny host=a", "not path, method"),
            ("deny path=a", "must start with /"),
            ("deny path=/a?b=c", "no query"),
            ("deny path=/a,/b", "repeat `path=`"),
            ("deny path=/a/../b", "dot segment"),
            ("deny method=GET,", "not an HTTP method"),
            ("deny cidr=192.0.2", "not an IP address"),
            ("allow agent=Googlebot", "any user agent"),
            ("allow agent=Googlebot method=GET path=/", "any user agent"),
        ] {
            let error = text.parse::<GateRule>().unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }

    #[test]
    fn every_accepted_rule_survives_storage() {
        let parts = [
            "path=/", " path=/", " method=", " cidr=", "::1", "a", "é", "%ff", "*", "$", "/", ",",
            " ",
        ];
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let mut accepted_count = 0;
        for _ in 0..2000 {
            let part_count = rng.random_range(0..6);
            let tail: String = (0..part_count).map(|_| *parts.choose(&mut rng).unwrap()).collect();
            let Ok(rule) = format!("deny {tail}").parse::<GateRule>() else { continue };
            let stored = serde_json::to_string(&rule).unwrap();
            assert_eq!(serde_json::from_str::<GateRule>(&stored).unwrap(), rule);
            accepted_count += 1;
        }
        assert!(accepted_count > 100);
    }
}
