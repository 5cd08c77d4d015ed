//! The flags of `site add` and `site set`. The store validates their values.

use std::str::FromStr;

use clap::builder::{BoolishValueParser, PossibleValuesParser, TypedValueParser};
use gaptcha_store::{
    CidrAction, CidrRule, ExtraPose, Mode, Requirement, Site, SiteChange, SiteMovement,
    parse_network,
};
use strum::VariantNames;

use crate::choices::enum_parser;

/// The value that clears a list or an optional setting.
const NONE: &str = "none";

#[derive(clap::Args)]
pub(super) struct SiteOptions {
    /// Hosts whose pages may show the widget: example.com, or *.example.com for its subdomains.
    #[arg(long = "host", value_name = "HOST", num_args = 1.., value_delimiter = ',')]
    hosts: Option<Vec<String>>,
    /// A URL or an email address for visitors who cannot pass, or `none`.
    #[arg(long, value_name = "URL")]
    contact: Option<String>,
    /// The camera first; proof of work without a dialog while usage is low; or never the camera
    /// [default: gesture].
    #[arg(long, ignore_case = true, value_parser = enum_parser::<Mode>())]
    mode: Option<Mode>,
    /// With `gesture`, proof-of-work tokens fail, including those issued earlier [default: any].
    #[arg(long, value_name = "METHOD", ignore_case = true, value_parser = enum_parser::<Requirement>())]
    require: Option<Requirement>,
    #[arg(long, value_name = "N", help = format!(
        "The site's quota of proof-of-work tokens per hour [default: {}]", Site::DEFAULT_ALLOWANCE
    ))]
    allowance: Option<u32>,
    #[arg(long, value_name = "N", help = format!(
        "Tokens per hour, by any method, for one IPv4 address or IPv6 /64 [default: {}]",
        Site::DEFAULT_IP_LIMIT
    ))]
    ip_limit: Option<u32>,
    #[arg(long, value_name = "N", help = format!(
        "Tokens per hour, by any method, for one /24 or /48 [default: {}]",
        Site::DEFAULT_SUBNET_LIMIT
    ))]
    subnet_limit: Option<u32>,
    /// The base proof-of-work difficulty in hashes, or `none` for the server's --work-price.
    #[arg(long, value_name = "N", value_parser = parse_difficulty)]
    difficulty: Option<Clearable<u32>>,
    /// Refuse tokens to these networks or addresses. Pass codes still work.
    #[arg(long, value_name = "CIDR", num_args = 1.., value_delimiter = ',')]
    #[arg(value_parser = |text: &str| parse_rule(text, CidrAction::Deny))]
    deny: Vec<CidrRule>,
    /// Exempt these networks from all rate limits and the allowance.
    #[arg(long, value_name = "CIDR", num_args = 1.., value_delimiter = ',')]
    #[arg(value_parser = |text: &str| parse_rule(text, CidrAction::Exempt))]
    exempt: Vec<CidrRule>,
    /// Give each address in a network N tokens per hour, and raise its other limits in proportion.
    #[arg(long, value_name = "CIDR=N", num_args = 1.., value_delimiter = ',', value_parser = parse_limit_rule)]
    limit: Vec<CidrRule>,
    /// Remove the rules for these networks, or `all`.
    #[arg(long, value_name = "CIDR", num_args = 1.., value_delimiter = ',')]
    remove_rule: Vec<String>,
    /// Also ask for these poses, which are offensive in some countries.
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = list_item_parser::<ExtraPose>())]
    extra_poses: Option<Vec<Clearable<ExtraPose>>>,
    /// Add a step that asks for one of these movements. click_one is accepted, but never asked for.
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = list_item_parser::<SiteMovement>())]
    movements: Option<Vec<Clearable<SiteMovement>>>,
    /// Declare that the back end escapes the token, so any idempotency_key is trusted [default: no].
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    escapes_tokens: Option<bool>,
    /// A rule of the gate, such as 'allow path=/feed.xml', or `none`. Repeat it to give all rules,
    /// in order: they replace the stored ones.
    #[arg(long = "gate-rule", value_name = "RULE")]
    gate_rules: Option<Vec<String>>,
    #[arg(long, value_name = "N", help = format!(
        "Minutes until a gate cookie expires [default: {}]", Site::DEFAULT_GATE_MINUTES
    ))]
    gate_minutes: Option<u32>,
    #[arg(long, value_name = "N", help = format!(
        "Requests that one gate cookie admits on each node [default: {}]", Site::DEFAULT_GATE_REQUESTS
    ))]
    gate_requests: Option<u32>,
}

/// `None` for [`NONE`]. The alias hides the inner option from clap, which would take it for a flag
/// with an optional value.
type Clearable<T> = Option<T>;

impl SiteOptions {
    pub(super) fn into_change(self) -> SiteChange {
        let removes_all = self.remove_rule.iter().any(|network| network == "all");
        SiteChange {
            hosts: self.hosts,
            contact: self.contact.map(|contact| (contact != NONE).then_some(contact)),
            mode: self.mode,
            require: self.require,
            allowance: self.allowance,
            ip_limit: self.ip_limit,
            subnet_limit: self.subnet_limit,
            difficulty: self.difficulty,
            cidr_rules: removes_all.then(Vec::new),
            remove_cidr_rules: if removes_all { Vec::new() } else { self.remove_rule },
            add_cidr_rules: [self.deny, self.exempt, self.limit].concat(),
            extra_poses: self.extra_poses.map(|poses| poses.into_iter().flatten().collect()),
            movements: self.movements.map(|movements| movements.into_iter().flatten().collect()),
            escapes_tokens: self.escapes_tokens,
            gate_rules: self
                .gate_rules
                .map(|rules| if rules == [NONE] { Vec::new() } else { rules }),
            gate_minutes: self.gate_minutes,
            gate_requests: self.gate_requests,
        }
    }
}

pub(super) fn parse_rule(network: &str, action: CidrAction) -> Result<CidrRule, String> {
    Ok(CidrRule { network: parse_network(network)?, action })
}

pub(super) fn parse_limit_rule(text: &str) -> Result<CidrRule, String> {
    let parts = text.split_once('=').map(|(network, limit)| (network, limit.trim().parse()));
    let Some((network, Ok(limit))) = parts else {
        return Err(format!("{text:?} is not CIDR=N, such as 192.0.2.0/24=1000"));
    };
    parse_rule(network, CidrAction::Limit(limit))
}

fn parse_difficulty(text: &str) -> Result<Clearable<u32>, std::num::ParseIntError> {
    (text != NONE).then(|| text.parse()).transpose()
}

fn list_item_parser<T>() -> impl TypedValueParser<Value = Clearable<T>>
where
    T: VariantNames + FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    let names = PossibleValuesParser::new(T::VARIANTS.iter().chain(&[NONE]));
    names.try_map(|name| (name != NONE).then(|| name.parse::<T>()).transpose())
}
