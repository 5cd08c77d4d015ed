//! Evaluates a site's gate rules.

use std::net::IpAddr;
use std::sync::LazyLock;

use gaptcha_store::{CidrAction, GateAction, GateRule, Requirement, Site};

use super::path::{MatchResult, NormalizedPath};

/// Applied after a site's conditional rules, so that crawlers read the site's policy and
/// certificates renew.
static DEFAULT_RULE: LazyLock<GateRule> = LazyLock::new(|| {
    "allow path=/robots.txt$ path=/.well-known method=GET,HEAD".parse().expect("a valid rule")
});

/// The visitor's request, as the proxy reports it. A value that it omits is `None`.
pub(crate) struct GateRequest<'a> {
    pub ip: IpAddr,
    pub host: Option<String>,
    pub method: Option<&'a str>,
    /// The path and query.
    pub uri: Option<&'a str>,
    pub user_agent: &'a [u8],
    /// The values of the `Cookie` headers.
    pub cookie_headers: Vec<&'a [u8]>,
    /// Whether a browser is navigating with GET, so that a challenge interrupts nothing.
    pub is_page_load: bool,
}

/// The action of the first rule that matches. Where an earlier rule may match too, depending on how
/// the application reads the path, the strictest of them applies.
pub(crate) fn select_action(site: &Site, request: &GateRequest<'_>) -> GateAction {
    if site.find_cidr_rule(request.ip).is_some_and(|rule| rule.action == CidrAction::Deny) {
        return GateAction::Deny;
    }
    let (rules, default_action) = match site.gate_rules.split_last() {
        Some((last, others)) if last.is_unconditional() => (others, last.action),
        _ => (&site.gate_rules[..], GateAction::Challenge),
    };
    let path = request.uri.and_then(NormalizedPath::parse);
    let (mut action, mut strictest_possible) = (default_action, GateAction::Allow);
    for rule in rules.iter().chain([&*DEFAULT_RULE]) {
        match match_rule(rule, request, path.as_ref()) {
            MatchResult::No => {}
            MatchResult::Maybe => strictest_possible = strictest_possible.max(rule.action),
            MatchResult::Yes => {
                action = rule.action;
                break;
            }
        }
    }
    match action.max(strictest_possible) {
        GateAction::Challenge if site.require == Requirement::Gesture => GateAction::Gesture,
        action => action,
    }
}

fn match_rule(
    rule: &GateRule,
    request: &GateRequest<'_>,
    path: Option<&NormalizedPath<'_>>,
) -> MatchResult {
    let match_method = |method: &String| {
        request
            .method
            .map_or(MatchResult::Maybe, |actual| actual.eq_ignore_ascii_case(method).into())
    };
    let match_user_agent = |substring: &String| {
        String::from_utf8_lossy(request.user_agent).to_lowercase().contains(substring).into()
    };
    match_any(&rule.networks, |network| network.contains(&request.ip).into())
        .min(match_any(&rule.methods, match_method))
        .min(match_any(&rule.user_agents, match_user_agent))
        .min(match_any(&rule.paths, |pattern| {
            path.map_or(MatchResult::Maybe, |path| path.match_pattern(pattern))
        }))
}

/// An empty list is no condition.
fn match_any<T>(values: &[T], match_value: impl Fn(&T) -> MatchResult) -> MatchResult {
    values.iter().map(match_value).max().unwrap_or(MatchResult::Yes)
}

#[cfg(test)]
mod tests {
    use gaptcha_store::GateAction::{Allow, Challenge, Deny, Gesture};

    use super::*;

    /// `line` is a method and a URI, and optionally an IP address and a user agent.
    fn select_for(rules: &[&str], line: &str) -> GateAction {
        let mut site = Site::new("site", Vec::new());
        site.gate_rules = rules.iter().map(|rule| rule.parse().unwrap()).collect();
        let mut words = line.split_whitespace();
        let request = GateRequest {
            method: words.next(),
            uri: words.next(),
            ip: words.next().unwrap_or("192.0.2.1").parse().unwrap(),
            user_agent: words.next().unwrap_or_default().as_bytes(),
            host: None,
            cookie_headers: Vec::new(),
            is_page_load: false,
        };
        select_action(&site, &request)
    }

    #[test]
    fn by_default_only_robots_txt_and_well_known_pass() {
        for (line, expected) in [
            ("GET /", Challenge),
            ("GET /robots.txt", Allow),
            ("HEAD /.well-known/acme-challenge/a", Allow),
            ("POST /robots.txt", Challenge),
            ("GET /ROBOTS.TXT", Challenge),
            ("GET /robots.txt/index.php", Challenge),
            ("GET /.well-known/%2e%2e/admin", Challenge),
            ("GET /admin/../robots.txt", Challenge),
            ("", Challenge),
        ] {
            assert_eq!(select_for(&[], line), expected, "{line}");
        }
        assert_eq!(select_for(&["gesture"], "GET /robots.txt"), Allow);
        assert_eq!(select_for(&["deny path=/robots.txt"], "GET /robots.txt"), Deny);
    }

    #[test]
    fn the_first_match_applies_and_ambiguity_never_relaxes_it() {
        let rules = [
            "allow cidr=198.51.100.0/24 agent=crawler",
            "allow path=/admin/logo.png$",
            "challenge path=/signup method=POST",
            "deny path=/internal",
            "gesture path=/admin",
            "allow",
        ];
        for (line, expected) in [
            ("GET /", Allow),
            ("GET /signup", Allow),
            ("post /SignUp/", Challenge),
            ("GET /admin/logo.png", Allow),
            ("GET /admin/LOGO.png", Gesture),
            ("GET //admin", Gesture),
            ("POST /signup/../internal", Deny),
            ("GET /admin 198.51.100.1 Crawler/2", Allow),
            ("GET /admin 198.51.100.1 Browser", Gesture),
            ("GET /admin 192.0.2.1 Crawler/2", Gesture),
            ("", Deny),
        ] {
            assert_eq!(select_for(&rules, line), expected, "{line}");
        }
    }
}
