//! `gaptcha site`

mod apply;
mod file;
mod options;

use std::process::ExitCode;

use gaptcha_store::{CidrRule, SiteView};
use serde_json::{Value, json};

use self::apply::ApplyArgs;
use self::options::SiteOptions;
use crate::store::StoreOptions;

const SECRET_NOTE: &str = "Keep the secret for your back end: it is not shown again.\n";
/// The fields that are printed first. The others follow in alphabetical order.
const LEADING_FIELDS: [&str; 11] = [
    "name",
    "sitekey",
    "secret",
    "code",
    "hosts",
    "mode",
    "require",
    "allowance",
    "ip_limit",
    "subnet_limit",
    "difficulty",
];

#[derive(clap::Args)]
pub(crate) struct SiteArgs {
    #[command(subcommand)]
    command: SiteCommand,
    #[command(flatten)]
    store: StoreOptions,
}

#[derive(clap::Subcommand)]
enum SiteCommand {
    /// Add a site, and show its key and secret.
    #[command(mut_arg("hosts", |hosts| hosts.required(true)))]
    #[command(mut_arg("remove_rule", |remove_rule| remove_rule.hide(true)))]
    Add {
        /// A name for the site, of up to 100 characters.
        name: String,
        #[command(flatten)]
        options: SiteOptions,
    },
    /// Show every site.
    List,
    /// Show one site.
    Show {
        /// Its name or key.
        site: String,
    },
    /// Change a site. A list replaces the old one, except that CIDR rules are added.
    Set {
        /// Its name or key.
        site: String,
        #[command(flatten)]
        options: SiteOptions,
    },
    /// Make the store match a TOML list of sites.
    Apply(ApplyArgs),
    /// Give a site a new secret.
    Rotate {
        /// Its name or key.
        site: String,
        /// Minutes for which the old secret still works; 0 if it has leaked.
        #[arg(long, value_name = "MINUTES", default_value_t = 60)]
        overlap: u16,
    },
    /// Remove a site. Its widgets and tokens stop working at once.
    Remove {
        /// Its name or key.
        site: String,
    },
    /// Issue a one-time code for a visitor who cannot pass otherwise.
    Pass {
        /// The site's name or key.
        site: String,
        /// Days for which the code works, up to 365.
        #[arg(long, default_value_t = 7)]
        days: u32,
    },
}

impl SiteArgs {
    #[tokio::main(flavor = "current_thread")]
    pub(crate) async fn run(self, json: bool) -> anyhow::Result<ExitCode> {
        let Self { command, store } = self;
        let (output, note): (Value, String) = match command {
            SiteCommand::Apply(args) => return args.run(&store, json).await,
            SiteCommand::Add { name, options } => {
                let change = options.into_change();
                // Validates first, so that an invalid command does not create a store.
                change.build_site(&name)?;
                let created = store.open_or_create().await?.create_site(&name, &change).await?;
                (json!(created), SECRET_NOTE.into())
            }
            SiteCommand::List => {
                let catalog = store.open_existing().await?.get_catalog().await?;
                let sites = catalog.list_sites().into_iter();
                let note = catalog.is_empty().then_some("No sites: `gaptcha site add` adds one.\n");
                let views = sites.map(|site| json!(SiteView::from(&**site)));
                (views.collect(), note.unwrap_or_default().into())
            }
            SiteCommand::Show { site } => {
                let catalog = store.open_existing().await?.get_catalog().await?;
                (json!(SiteView::from(&**catalog.find_site(&site)?)), String::new())
            }
            SiteCommand::Set { site, options } => {
                let store = store.open_existing().await?;
                (json!(store.change_site(&site, &options.into_change()).await?), String::new())
            }
            SiteCommand::Rotate { site, overlap } => (
                json!(store.open_existing().await?.rotate_site_secret(&site, overlap).await?),
                format!("{SECRET_NOTE}The old one works for {overlap} more minutes.\n"),
            ),
            SiteCommand::Remove { site } => {
                let removed = store.open_existing().await?.remove_site(&site).await?;
                (json!(SiteView::from(&removed)), "Removed.\n".into())
            }
            SiteCommand::Pass { site, days } => (
                json!(store.open_existing().await?.issue_pass_code(&site, days).await?),
                format!(
                    "The visitor types this into the widget. It works once, within {days} days.\n"
                ),
            ),
        };
        if json {
            println!("{output}");
        } else {
            let sites = output.as_array().map_or(std::slice::from_ref(&output), Vec::as_slice);
            println!("{}", sites.iter().map(format_site).collect::<Vec<_>>().join("\n"));
            eprint!("{note}");
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// One line for each field that is not empty, false or null.
fn format_site(site: &Value) -> String {
    let mut fields: Vec<_> = site.as_object().into_iter().flatten().collect();
    fields.sort_by_key(|&(name, _)| {
        (LEADING_FIELDS.iter().position(|leading| leading == name).unwrap_or(usize::MAX), name)
    });
    let rows = fields.into_iter().map(|(name, value)| (name, format_value(value)));
    rows.filter(|(_, text)| !text.is_empty())
        .map(|(name, text)| format!("{name:<14} {text}\n"))
        .collect()
}

fn format_value(value: &Value) -> String {
    match value {
        Value::Null | Value::Bool(false) => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(format_value).collect::<Vec<_>>().join(", "),
        other => serde_json::from_value::<CidrRule>(other.clone())
            .map_or_else(|_| other.to_string(), |rule| rule.to_string()),
    }
}
