//! The interstitial page, which the proxy shows at the URL that the visitor requested.

use askama::Template;
use gaptcha_store::Site;

#[derive(Template)]
#[template(path = "gate.html")]
pub(crate) struct GatePage<'a> {
    pub kind: PageKind,
    pub site: &'a Site,
    /// The path under which the proxy serves Gaptcha on the protected host.
    pub base_path: &'a str,
    pub requires_gesture: bool,
    /// Where the pass code form redirects; `None` if the request had a body that a redirect would
    /// drop.
    pub return_url: Option<&'a str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PageKind {
    Challenge,
    /// The challenge again, after an invalid token or pass code.
    Retry,
    /// The cookie is set, and there is no URL to return to.
    Passed,
    Denied,
}

/// Whether a browser resolves `url` within the current origin. It reads `//host` and `/\host` as
/// other origins, and ignores tabs and line breaks in them.
pub(crate) fn is_local_url(url: &str) -> bool {
    url.strip_prefix('/').is_some_and(|rest| !rest.starts_with(['/', '\\']))
        && url.bytes().all(|byte| byte.is_ascii_graphic())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

        #[test]
        fn a_local_url_keeps_the_origin(url in r"(/|\\|\t|\n| |\.|@|https:|evil\.test|\?|#){0,6}") {
            let base = url::Url::parse("https://shop.example/a").unwrap();
            prop_assert!(!is_local_url(&url) || base.join(&url).unwrap().origin() == base.origin());
        }
    }
}
