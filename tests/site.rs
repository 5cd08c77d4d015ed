//! `gaptcha site`, `keys`, `backup` and `restore`, and the settings that they share with `serve`.

#![allow(clippy::unwrap_used)]

use std::fs;
use std::process::Command;

use gaptcha_store::Site;
use serde_json::{Value, json};
use tempfile::TempDir;

struct CommandRunner(TempDir);

impl CommandRunner {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// The command's JSON, or its error message. Leading `NAME=value` words are variables.
    fn run_line(&self, line: &str) -> Result<Value, String> {
        let words = line.split(' ');
        let variables: Vec<_> = words.clone().map_while(|word| word.split_once('=')).collect();
        let mut command = Command::new(env!("CARGO_BIN_EXE_gaptcha"));
        command.arg("--json").args(words.skip(variables.len())).env_clear().envs(variables);
        let output = command.current_dir(self.0.path()).output().unwrap();
        match output.status.code() {
            Some(0) => Ok(serde_json::from_slice(&output.stdout).unwrap()),
            Some(2) => Err(String::from_utf8(output.stderr).unwrap()),
            status => panic!("{line} ended with {status:?}"),
        }
    }

    fn write_file(&self, name: &str, text: &str) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
}

#[test]
fn a_site_is_added_changed_and_removed_and_its_secret_shown_once() {
    let runner = CommandRunner::new();
    let added = runner
        .run_line("site add shop --host https://Shop.example/ *.shop.example --contact a@b.example")
        .unwrap();
    let (key, secret) = (added["sitekey"].as_str().unwrap(), added["secret"].as_str().unwrap());
    assert!(key.len() == 36 && secret.len() == 35 && secret.starts_with("ES_"));
    assert_eq!(added["hosts"], json!(["shop.example", "*.shop.example"]));

    let set = runner
        .run_line(&format!("site set {key} --mode Adaptive --contact none --extra-poses ok"))
        .unwrap();
    let expected = json!({
        "name": "shop", "sitekey": key, "hosts": added["hosts"], "mode": "adaptive", "allowance": Site::DEFAULT_ALLOWANCE,
        "contact": null, "extra_poses": ["ok"], "movements": [], "escapes_tokens": false,
        "require": "any", "difficulty": null, "ip_limit": 110, "subnet_limit": 550, "cidr_rules": [],
        "gate_rules": [], "gate_minutes": 1440, "gate_requests": 1000,
    });
    assert_eq!([set, runner.run_line("site list").unwrap()], [expected.clone(), json!([expected])]);
    assert_ne!(runner.run_line("site rotate shop").unwrap()["secret"].as_str().unwrap(), secret);
    assert_eq!(runner.run_line("site pass shop").unwrap()["code"].as_str().unwrap().len(), 14);
    runner.run_line("keys rotate --overlap 0").unwrap();
    runner.run_line("site remove shop").unwrap();
    assert_eq!(runner.run_line("site list").unwrap(), json!([]));
}

#[test]
fn limits_and_cidr_rules_are_set_shown_and_removed() {
    let runner = CommandRunner::new();
    let limits = "--require gesture --difficulty 900 --ip-limit 7 --subnet-limit 70";
    runner
        .run_line(&format!("site add shop --host a.example {limits} --deny 10.1.2.3/8,::1"))
        .unwrap();
    runner.run_line("site set shop --exempt 10.0.0.0/8 --limit 192.0.2.0/24=1000").unwrap();
    runner.run_line("site set shop --remove-rule ::1").unwrap();
    let site = runner.run_line("site show shop").unwrap();
    let fields = ["require", "difficulty", "ip_limit", "subnet_limit", "cidr_rules"];
    let rules = json!([
        { "network": "10.0.0.0/8", "action": "exempt" },
        { "network": "192.0.2.0/24", "action": { "limit": 1000 } },
    ]);
    assert_eq!(json!(fields.map(|field| &site[field])), json!(["gesture", 900, 7, 70, rules]));
    let site = runner.run_line("site set shop --remove-rule all --difficulty none").unwrap();
    assert_eq!([&site["cidr_rules"], &site["difficulty"]], [&json!([]), &Value::Null]);
}

#[test]
fn only_commands_that_add_sites_create_a_store() {
    let runner = CommandRunner::new();
    runner.write_file("empty/sites.toml", "[[site]]\nname = 'shop'\nhosts = ['a.example']");
    runner.write_file("empty/damaged.json", r#"{ "format": "gaptcha-backup", "#);
    for command in ["keys rotate --overlap 0", "site list", "site remove shop", "backup b.json"] {
        let message = runner.run_line(&format!("{command} --data empty")).unwrap_err();
        assert!(message.contains("no store in empty"), "{command}: {message}");
    }
    runner.run_line("site add shop --host 8080 --data empty").unwrap_err();
    runner.run_line("restore empty/damaged.json --data empty").unwrap_err();
    runner.run_line("site apply empty/sites.toml --dry-run --data empty").unwrap();
    assert_eq!(fs::read_dir(runner.0.path().join("empty")).unwrap().count(), 2);
}

#[test]
fn a_backup_is_private_and_restores_into_a_new_directory() {
    let runner = CommandRunner::new();
    runner.run_line("site add shop --host a.example").unwrap();
    for _ in 0..2 {
        assert_eq!(runner.run_line("backup b.json").unwrap()["sites"], 1);
    }
    let message = runner.run_line("backup gaptcha-data/gaptcha.db").unwrap_err();
    assert!(message.contains("is not a Gaptcha backup"), "{message}");
    runner.write_file("job.sh", "gaptcha backup gaptcha-backup.json");
    assert!(runner.run_line("backup job.sh").unwrap_err().contains("is not a Gaptcha backup"));
    runner.run_line("site add lost --host a.example --data emptied").unwrap();
    runner.run_line("site remove lost --data emptied").unwrap();
    assert!(
        runner.run_line("backup b.json --data emptied").unwrap_err().contains("store has none")
    );
    runner.run_line("restore b.json --data new").unwrap();
    assert_eq!(runner.run_line("site list --data new"), runner.run_line("site list"));
    assert!(runner.run_line("restore b.json").unwrap_err().contains("--overwrite"));
    runner.run_line("restore b.json --overwrite").unwrap();
    #[cfg(unix)]
    for name in ["b.json", "new", "new/gaptcha.db"] {
        use std::os::unix::fs::MetadataExt;
        assert_eq!(runner.0.path().join(name).metadata().unwrap().mode() & 0o077, 0, "{name}");
    }
}

#[test]
fn the_documented_site_file_applies_however_it_is_saved() {
    let runner = CommandRunner::new();
    let (_, example) = include_str!("../docs/sites.md").split_once("```toml\n").unwrap();
    let (example, _) = example.split_once("```").unwrap();
    runner.write_file("etc/secrets/shop", "9f2c41d7b08e53a6c17f4920de6b8a35\r\n");
    let apply = |text: &str| {
        runner.write_file("etc/sites.toml", text);
        let line = "BLOG_SECRET=c4e81b7a30f9d2658ea07c13b9f6425d site apply etc/sites.toml";
        let output = runner.run_line(line).unwrap();
        json!([output["sites"][0]["action"], output["sites"][1]["action"]])
    };
    assert_eq!(apply(example), json!(["added", "added"]));
    assert_eq!(
        runner.run_line("site show shop").unwrap()["cidr_rules"].as_array().unwrap().len(),
        3
    );
    let retyped = example.replace("[[site]]", "[[Sites]]").replace("secret_", "Secret-");
    let retyped = retyped.replace("adaptive", "Adaptive").replace('\n', "\r\n");
    assert_eq!(apply(&format!("\u{feff}{retyped}")), json!(["unchanged", "unchanged"]));
}

#[test]
fn an_invalid_site_file_names_its_cause_and_no_secret() {
    let runner = CommandRunner::new();
    runner.write_file("weak", "hunter2");
    for (lines, expected) in [
        ("secret = 'hunter2'", "`secret_file` or `secret_env`"),
        ("secret = \"hunter2", "line 4"),
        ("secret_file = 'weak'", "has 7 characters"),
        ("secret_file = 'absent'", "secret_file absent"),
        ("secret_env = 'ABSENT'", "ABSENT, which is not set"),
        ("alowance = 5", "unknown field `alowance`"),
        ("allowance = 'many'", "`allowance`"),
        ("deny = ['10.0.0']", "\"10.0.0\""),
        ("limit = { 10.0.0.1 = 5 }", "quoted networks"),
        ("HOST = 'b.example'", "`hosts` is given twice"),
        ("[[site]]\nhosts = []", "number 2: `name` is missing"),
    ] {
        runner.write_file("s.toml", &format!("[[site]]\nname = 'a'\nhosts = 'a.example'\n{lines}"));
        let message = runner.run_line("site apply s.toml").unwrap_err();
        assert!(message.contains(expected) && !message.contains("hunter2"), "{lines}: {message}");
    }
    runner.write_file("s.toml", "");
    assert!(runner.run_line("site apply s.toml --prune").unwrap_err().contains("no [[site]]"));
}

#[test]
fn an_invalid_command_names_its_cause() {
    let runner = CommandRunner::new();
    runner.run_line("site add shop --host a.example").unwrap();
    for (line, expected) in [
        ("site add shop --host b.example", "exists already"),
        ("site add blog", "--host"),
        ("site add blog --host *", "is not a host"),
        ("site set shop --contact javascript:x", "neither"),
        ("site set shop --extra-poses fist", "thumbs_down"),
        ("site pass blog", "\"blog\""),
        ("site list --data elsewhere", "no store in elsewhere"),
        ("GAPTCHA_LISTNE=x site list", "did you mean GAPTCHA_LISTEN?"),
        ("site list --config absent.toml", "absent.toml"),
    ] {
        let message = runner.run_line(line).unwrap_err();
        assert!(message.contains(expected), "{line}: {message}");
    }
    runner.run_line("GAPTCHA_SERVICE_HOST=x GAPTCHA_PORT=x site list").unwrap();
}

#[test]
fn an_invalid_config_file_names_its_key() {
    let runner = CommandRunner::new();
    for (text, expected) in [
        ("lisen = '127.0.0.1:1'", "`lisen`; did you mean `listen`?"),
        ("[limits]\nstreams = 3", "`limits`"),
        ("listen = 8080", "key `listen`"),
        ("demo = 'maybe'", "key `demo`"),
        ("streams = [1, 2]", "key `streams`"),
        ("max_wait = 1\nMAX-WAIT = 2", "twice"),
        ("\nstore = \"redis://:hunter2@", "line 2"),
    ] {
        runner.write_file("bad.toml", text);
        let message = runner.run_line("site list --config bad.toml").unwrap_err();
        assert!(message.contains(expected) && !message.contains("hunter2"), "{text}: {message}");
    }
}

#[test]
fn a_flag_overrides_a_variable_which_overrides_the_file() {
    let runner = CommandRunner::new();
    runner.write_file(
        "etc/gaptcha.toml",
        "\u{feff}data = 'file'\r\ndemo = true\r\ntrusted-proxies = ['::1']\r\n",
    );
    let add = "site add shop --host a.example --config etc/gaptcha.toml";
    for (line, directory) in [
        (format!("GAPTCHA_DATA=variable {add} --data flag"), "flag"),
        (format!("GAPTCHA_DATA=variable {add}"), "variable"),
        (add.into(), "etc/file"),
    ] {
        runner.run_line(&line).unwrap();
        assert!(runner.0.path().join(directory).join("gaptcha.db").exists(), "{line}");
    }
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_gaptcha"));
    let script = String::from_utf8(command.args(["completions", "bash"]).output().unwrap().stdout);
    assert!(script.is_ok_and(|script| script.contains("rotate") && script.contains("--max-wait")));
}
