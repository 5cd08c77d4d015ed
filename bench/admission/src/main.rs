//! Simulates visitors and bots against the served admission code with default settings, prints the
//! table of docs/security.md, and fails if a scenario misses its target.

mod population;
mod simulation;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use gaptcha_server::admission::FailureKind;
use gaptcha_store::{CidrAction, CidrRule, Site};

use crate::population::{
    AddressPool, ClientBehaviour, ClientGroup, Population, SECONDS_PER_HOUR, create_burst,
    create_camera_users, create_perfect_bot, create_shop,
};
use crate::simulation::{GroupCounts, SimulationResult, run_simulation};

#[derive(Parser)]
struct SimulationArgs {
    /// Simulated hours per scenario.
    #[arg(long, default_value_t = 24, value_parser = clap::value_parser!(u32).range(2..=240))]
    hours: u32,
    /// The seed of the arrival times and addresses.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The site's allowance.
    #[arg(long, default_value_t = Site::DEFAULT_ALLOWANCE)]
    allowance: u32,
}

struct ScenarioRunner {
    args: SimulationArgs,
    site: Site,
    missed_count: u32,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    let (args, mut site) = (SimulationArgs::parse(), Site::new("shop", Vec::new()));
    site.allowance = args.allowance;
    let mut runner = ScenarioRunner { args, site, missed_count: 0 };
    println!("| Scenario | Result | Target |\n|---|---|---|");
    runner.simulate_shop().await?;
    runner.simulate_single_sources().await?;
    runner.simulate_heavy_subnets().await?;
    runner.simulate_botnet().await?;
    runner.simulate_shared_addresses().await?;
    runner.simulate_guessers().await?;
    Ok(if runner.missed_count == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl ScenarioRunner {
    async fn simulate_shop(&mut self) -> Result<()> {
        let with_burst = [create_shop(), create_burst(SECONDS_PER_HOUR)].concat();
        for (name, populations) in [
            ("The shop", create_shop()),
            ("The shop, and 1,000 more visitors in a minute", with_burst),
        ] {
            let result = self.run_populations(&populations).await?;
            let groups = [ClientGroup::WithoutCamera, ClientGroup::WithCamera];
            let (rate, text) = describe_admitted(&groups.map(|group| &result.groups[&group]));
            self.print_row(name, format!("{text} get a token"), "99.9%", rate >= 0.999);
        }
        Ok(())
    }

    async fn simulate_single_sources(&mut self) -> Result<()> {
        for (name, host_count, burst, target) in [
            ("A bot on one address", 1, self.site.ip_limit, 120.0),
            ("A bot on one /24", 254, self.site.subnet_limit, 600.0),
        ] {
            let bot = create_perfect_bot(3600.0, AddressPool::for_bot(1, host_count));
            let result = self.run_populations(&bot).await?;
            let rate = compute_sustained_rate(&result, burst);
            let text = format!("{rate:.0} tokens an hour, after a burst of {burst}");
            self.print_row(name, text, &format!("{target}"), rate <= target);
        }
        Ok(())
    }

    async fn simulate_heavy_subnets(&mut self) -> Result<()> {
        // Without gestures, the bot spends all of its subnets' limits on the allowance.
        let addresses = AddressPool::for_bot(14, 254);
        let work_bot =
            Population::new(ClientGroup::Bot, 25_000.0, addresses, ClientBehaviour::ProofOfWork);
        for (name, bot) in [
            ("The shop, and a bot on 14 /24s", create_perfect_bot(12_500.0, addresses)),
            ("The same, with proof of work only", vec![work_bot]),
        ] {
            let result = self.run_populations(&[create_shop(), bot].concat()).await?;
            let visitors = &result.groups[&ClientGroup::WithoutCamera];
            let (rate, text) = describe_admitted(&[visitors]);
            let text = format!(
                "{text} without a camera get a token; {} fresh ones above the base difficulty; the bot \
                 gets {:.0} an hour",
                visitors.fresh_escalated_count,
                compute_sustained_rate(&result, 0),
            );
            self.print_row(
                name,
                text,
                "99%; 0",
                rate >= 0.99 && visitors.fresh_escalated_count == 0,
            );
        }
        Ok(())
    }

    async fn simulate_botnet(&mut self) -> Result<()> {
        let addresses = AddressPool::for_bot(10_000, 1);
        let bot =
            Population::new(ClientGroup::Bot, 36_000.0, addresses, ClientBehaviour::ProofOfWork);
        let result = self.run_populations(&[create_shop(), vec![bot]].concat()).await?;
        let token_count: u32 = result.groups.values().map(|counts| counts.work_token_count).sum();
        let allowance = self.site.allowance;
        let rate = f64::from(token_count.saturating_sub(allowance)) / f64::from(result.hours);
        let (camera_rate, camera_text) =
            describe_admitted(&[&result.groups[&ClientGroup::WithCamera]]);
        let (_, work_text) = describe_admitted(&[&result.groups[&ClientGroup::WithoutCamera]]);
        let warning = (result.warning_seconds)
            .map_or("no warning".into(), |seconds| format!("a warning after {seconds:.0} s"));
        self.print_row(
            "The shop, and a proof-of-work bot on 10,000 subnets",
            format!(
                "{rate:.0} `work` tokens an hour, after a burst of {allowance}; {camera_text} with a \
                 camera and {work_text} without one get a token; {warning}"
            ),
            "The allowance; the camera works; a warning",
            rate <= allowance.into() && camera_rate >= 0.999 && result.warning_seconds.is_some(),
        );
        Ok(())
    }

    async fn simulate_shared_addresses(&mut self) -> Result<()> {
        let rule = CidrRule { network: "0.0.0.0/0".parse()?, action: CidrAction::Limit(1000) };
        for (name, attempts_per_hour, rules) in [
            ("One address with 100 camera attempts an hour, 10% failing", 100.0, Vec::new()),
            ("The same with 1,000, under `--limit CIDR=1000`", 1000.0, vec![rule]),
        ] {
            let mut site = self.site.clone();
            site.cidr_rules = rules;
            let people = [create_camera_users(attempts_per_hour, AddressPool::for_bot(1, 1), 0.1)];
            let result = run_simulation(&site, &people, self.args.hours, self.args.seed).await?;
            let (rate, text) = describe_admitted(&[&result.groups[&ClientGroup::WithCamera]]);
            self.print_row(name, format!("{text} are admitted"), "99%", rate >= 0.99);
        }
        Ok(())
    }

    /// The worst of failing and abandoning, with quick and with overlapping attempts.
    async fn simulate_guessers(&mut self) -> Result<()> {
        let (mut first_hour_count, mut later_hour_count) = (0, 0);
        for failure_kind in [FailureKind::Failed, FailureKind::Abandoned] {
            for seconds in [0.0, 10.0] {
                let behaviour =
                    ClientBehaviour::Camera { seconds, failure_rate: 1.0, failure_kind };
                let bot = [Population::new(
                    ClientGroup::Bot,
                    3600.0,
                    AddressPool::for_bot(1, 1),
                    behaviour,
                )];
                let result = self.run_populations(&bot).await?;
                let counts = &result.groups[&ClientGroup::Bot].hourly_stream_counts;
                first_hour_count = counts[0].max(first_hour_count);
                later_hour_count = counts[1..].iter().copied().fold(later_hour_count, u32::max);
            }
        }
        let text = format!(
            "{first_hour_count} attempts in the first hour, then at most {later_hour_count} an hour"
        );
        let is_met = first_hour_count.max(later_hour_count) <= 15;
        self.print_row("One address that only guesses", text, "15", is_met);
        Ok(())
    }

    async fn run_populations(&self, populations: &[Population]) -> Result<SimulationResult> {
        run_simulation(&self.site, populations, self.args.hours, self.args.seed).await
    }

    fn print_row(&mut self, scenario: &str, result: String, target: &str, is_met: bool) {
        self.missed_count += u32::from(!is_met);
        println!("| {scenario} | {result} | {target}{} |", if is_met { "" } else { " **missed**" });
    }
}

/// The fraction of attempts that no limit rejected, and its text.
fn describe_admitted(groups: &[&GroupCounts]) -> (f64, String) {
    let attempt_count: u32 = groups.iter().map(|counts| counts.attempt_count).sum();
    let admitted_count =
        attempt_count - groups.iter().map(|counts| counts.rejected_count).sum::<u32>();
    let rate = f64::from(admitted_count) / f64::from(attempt_count);
    (rate, format!("{admitted_count} of {attempt_count} ({:.2}%)", 100.0 * rate))
}

/// The bot's tokens per hour by all methods, without the first `burst`.
fn compute_sustained_rate(result: &SimulationResult, burst: u32) -> f64 {
    let bot = &result.groups[&ClientGroup::Bot];
    let token_count = (bot.work_token_count + bot.gesture_token_count).saturating_sub(burst);
    f64::from(token_count) / f64::from(result.hours)
}
