//! Matches a request's path against a pattern, under every normalization that an application may
//! apply. The proxy forwards the path as the client wrote it.

use std::borrow::Cow;

use gaptcha_store::PathPattern;
use percent_encoding::{percent_decode, percent_decode_str};

/// Proxies and frameworks in a chain each decode once. A path that decodes further is ambiguous.
const MAX_DECODE_COUNT: usize = 3;

/// Whether a condition holds, in ascending order of certainty.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum MatchResult {
    No,
    /// It depends on how the application reads the request.
    Maybe,
    Yes,
}

/// The ways in which applications read a path.
pub(super) struct NormalizedPath<'a> {
    /// Split at `/`, then percent-decoded once.
    strict_segments: Vec<Cow<'a, str>>,
    /// Split at `/`, without empty segments and `;` parameters, and only then decoded.
    servlet_segments: Vec<Cow<'a, str>>,
    /// Decoded repeatedly, then split at `/` and `\`, without empty segments, `;` parameters and
    /// trailing dots or spaces.
    lenient_segments: Vec<Cow<'a, str>>,
}

impl From<bool> for MatchResult {
    fn from(is_match: bool) -> Self {
        if is_match { Self::Yes } else { Self::No }
    }
}

impl<'a> NormalizedPath<'a> {
    /// `None` if `uri` could resolve to any path. Browsers send no such URI: they remove dot
    /// segments and the fragment themselves.
    pub(super) fn parse(uri: &'a str) -> Option<Self> {
        let path = uri.split('?').next()?.strip_prefix('/').filter(|path| !path.contains('#'))?;
        let decode_once = |segment| percent_decode_str(segment).decode_utf8_lossy();
        let strict_segments = path.split_terminator('/').map(decode_once).collect();
        let names = path.split('/').filter_map(|segment| segment.split(';').next());
        let servlet_segments = names.filter(|name| !name.is_empty()).map(decode_once).collect();
        let decoded = decode_repeatedly(path).filter(|bytes| !has_unsafe_bytes(bytes))?;
        let mut lenient_segments = Vec::new();
        for segment in String::from_utf8_lossy(&decoded).split(['/', '\\']) {
            let name = segment.split([';', '?', '#']).next().unwrap_or_default();
            match name.trim_end_matches(['.', ' ']) {
                "" if matches!(name.trim_end(), "." | "..") => return None,
                "" => {}
                name => lenient_segments.push(Cow::Owned(name.to_owned())),
            }
        }
        Some(Self { strict_segments, servlet_segments, lenient_segments })
    }

    pub(super) fn match_pattern(&self, pattern: &PathPattern) -> MatchResult {
        let readings = [&self.strict_segments, &self.servlet_segments, &self.lenient_segments];
        if readings.iter().all(|segments| matches_segments(pattern, segments, matches_glob)) {
            MatchResult::Yes
        } else if readings.iter().any(|it| matches_segments(pattern, it, matches_glob_in_any_case))
        {
            MatchResult::Maybe
        } else {
            MatchResult::No
        }
    }
}

fn decode_repeatedly(path: &str) -> Option<Cow<'_, [u8]>> {
    let mut decoded = Cow::Borrowed(path.as_bytes());
    for _ in 0..=MAX_DECODE_COUNT {
        match percent_decode(&decoded).into() {
            Cow::Borrowed(_) => return Some(decoded),
            Cow::Owned(changed) => decoded = Cow::Owned(changed),
        }
    }
    None
}

/// Control characters, and overlong UTF-8, which a lenient decoder turns into ASCII.
fn has_unsafe_bytes(bytes: &[u8]) -> bool {
    let is_overlong =
        |pair: &[u8]| matches!(pair, [0xc0 | 0xc1, 0x80..=0xbf] | [0xe0 | 0xf0, 0x80 | 0x81]);
    bytes.iter().any(u8::is_ascii_control) || bytes.windows(2).any(is_overlong)
}

fn matches_segments(
    pattern: &PathPattern,
    segments: &[Cow<'_, str>],
    matches_segment: fn(&str, &str) -> bool,
) -> bool {
    let pattern_length = pattern.segments.len();
    (segments.len() == pattern_length || segments.len() > pattern_length && !pattern.is_exact)
        && pattern.segments.iter().zip(segments).all(|(glob, text)| matches_segment(glob, text))
}

fn matches_glob_in_any_case(glob: &str, text: &str) -> bool {
    matches_glob(&glob.to_uppercase(), &text.to_uppercase())
}

/// `*` in `glob` matches any text.
fn matches_glob(glob: &str, text: &str) -> bool {
    let Some((prefix, rest)) = glob.split_once('*') else { return glob == text };
    let (infixes, suffix) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = text.strip_prefix(prefix).and_then(|text| text.strip_suffix(suffix));
    let skip_infix = |text, infix| Some(str::split_once(text, infix)?.1);
    inner.and_then(|inner| infixes.split('*').try_fold(inner, skip_infix)).is_some()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::MatchResult::{Maybe, No, Yes};
    use super::*;

    fn match_uri(pattern: &str, uri: &str) -> MatchResult {
        NormalizedPath::parse(uri)
            .map_or(Maybe, |path| path.match_pattern(&pattern.parse().unwrap()))
    }

    #[test]
    fn only_an_unambiguous_path_matches_for_certain() {
        for (pattern, expected, uris) in [
            (
                "/admin",
                Yes,
                &["/admin", "/admin/", "/admin/a?b=/../c", "/%61dmin", "/admin/a%2Fb"][..],
            ),
            ("/admin", No, &["/", "/administrator", "/a/admin", "/a?/admin", "/a/100%"]),
            (
                "/admin",
                Maybe,
                &["/ADMIN", "//admin", "/admin;a", "/admin%2fa", "/admin\\a", "/admin."],
            ),
            (
                "/admin",
                Maybe,
                &["/%2561dmin", "/a/../admin", "/admin/..", "/a/%2e%2E/b", "/a/..;/b"],
            ),
            ("/admin", Maybe, &["/./admin", "/a%00", "/%c0%ae", "/a#b", "*", "http://a/admin", ""]),
            ("/admin", Maybe, &["/;%2fa/admin", "/;%5ca/admin", "/;a/admin"]),
            ("/*/settings", Maybe, &["//a%2fb/settings"]),
            ("/admin", No, &["/caf%E9", "/wiki/...", "/wiki/100%25ab", "/50%25e0.pdf"]),
            ("/robots.txt$", Yes, &["/robots.txt", "/robots.txt?a"]),
            ("/robots.txt$", No, &["/robots.txt/a", "/robots.txt%2fa"]),
            ("/*/*.git/info", Yes, &["/a/b.git/info/refs", "/a/.git/info"]),
            ("/*/feed", Maybe, &["/admin%2fa/feed"]),
            ("/a*b*c", Yes, &["/abc", "/a-b-b-c"]),
            ("/a*b*c", No, &["/ac", "/acb"]),
            ("/$", Yes, &["/", "/?a"]),
        ] {
            for uri in uris {
                assert_eq!(match_uri(pattern, uri), expected, "{pattern} {uri}");
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

        /// The URL standard's parser is the reference for what a path resolves to.
        #[test]
        fn certain_results_agree_with_the_resolved_url(
            uri in r"(/|/a|/b|/\.\.|/\.|/%2e%2E|/%61|\\|%2f|;|\?){1,7}",
        ) {
            let uri = format!("/{}", uri.strip_prefix('/').unwrap_or(&uri));
            let url = url::Url::parse(&format!("http://host{uri}")).unwrap();
            let first_segment = url.path_segments().unwrap().next().unwrap();
            let is_below_a = matches!(first_segment, "a" | "%61");
            let result = match_uri("/a", &uri);
            prop_assert!(result == Maybe || result == MatchResult::from(is_below_a), "{result:?}");
        }
    }
}
