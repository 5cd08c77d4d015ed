//! Site operations, `apply_sites`, backups and restores.

use gaptcha_store::{
    ApplyAction, ApplyOptions, Backup, Mode, Site, SiteChange, SiteDeclaration, Store, StoreError,
    Timestamp,
};
use serde_json::{Value, json};

const SECRETS: [&str; 2] = ["9f2c41d7b08e53a6c17f4920de6b8a35", "c4e81b7a30f9d2658ea07c13b9f6425d"];

fn parse_change(json: Value) -> SiteChange {
    serde_json::from_value(json).unwrap()
}

fn declare_site(name: &str, sitekey: Option<&str>, secret: Option<&str>) -> SiteDeclaration {
    SiteDeclaration {
        name: name.into(),
        sitekey: sitekey.map(Into::into),
        secret: secret.map(Into::into),
        settings: parse_change(json!({ "hosts": ["a.example"] })),
    }
}

async fn create_store_with_site(name: &str) -> Store {
    let store = Store::in_memory();
    store.create_site(name, &parse_change(json!({ "hosts": ["a.example"] }))).await.unwrap();
    store
}

async fn get_revision(store: &Store) -> i64 {
    store.get_catalog().await.unwrap().revision
}

#[tokio::test]
async fn an_absent_field_is_kept_and_null_clears_it() {
    let store = create_store_with_site("shop").await;
    let change = async |json| store.change_site("shop", &parse_change(json)).await.unwrap();
    change(json!({ "difficulty": 500, "contact": "a@b.example" })).await;
    let site = change(json!({ "contact": null, "mode": "work" })).await;
    assert_eq!((site.difficulty, site.contact, site.mode), (Some(500), None, Mode::Work));
    assert_eq!(change(json!({ "difficulty": null })).await.difficulty, None);
}

#[tokio::test]
async fn an_invalid_change_names_its_cause_and_changes_nothing() {
    let store = create_store_with_site("shop").await;
    let revision = get_revision(&store).await;
    let rule = |action| json!({ "network": "10.0.0.0/8", "action": action });
    for (mut change, expected) in [
        (json!({ "hosts": [] }), "hosts is empty"),
        (json!({ "hosts": ["8080"] }), "\"8080\""),
        (json!({ "ip_limit": 0 }), "ip_limit is 0"),
        (json!({ "difficulty": 0 }), "difficulty is 0"),
        (json!({ "allowance": u32::MAX }), "allowance is 4294967295"),
        (json!({ "mode": "work", "require": "gesture" }), "require gesture"),
        (json!({ "mode": "work", "allowance": 0 }), "allowance 0"),
        (json!({ "add_cidr_rules": [rule(json!("deny")), rule(json!("exempt"))] }), "same network"),
        (json!({ "cidr_rules": [rule(json!({ "limit": 0 }))] }), "limit for 10.0.0.0/8 is 0"),
        (json!({ "remove_cidr_rules": ["10.0.0.1"] }), "no rule for 10.0.0.1/32"),
    ] {
        change["escapes_tokens"] = true.into();
        let result = store.change_site("shop", &parse_change(change)).await;
        std::assert_matches!(result, Err(StoreError::InvalidSite(text)) if text.contains(expected));
    }
    assert_eq!(get_revision(&store).await, revision);
}

#[tokio::test]
async fn applying_sites_is_idempotent_and_removes_only_on_request() {
    let store = create_store_with_site("manual").await;
    let sites =
        [declare_site("a", Some("key-of-a"), Some(SECRETS[0])), declare_site("b", None, None)];
    let apply = async |dry_run, prune| {
        let options = ApplyOptions { dry_run, prune, overlap_minutes: 0 };
        let outcomes = store.apply_sites(&sites, options).await.unwrap().into_iter();
        outcomes.map(|outcome| (outcome.action, outcome.secret.is_some())).collect::<Vec<_>>()
    };
    use ApplyAction::{Added, Removed, Unchanged, Unlisted};
    let revision = get_revision(&store).await;
    assert_eq!(apply(true, true).await, [(Added, false), (Added, false), (Removed, false)]);
    assert_eq!(get_revision(&store).await, revision);
    assert_eq!(apply(false, false).await, [(Added, false), (Added, true), (Unlisted, false)]);
    assert_eq!(
        apply(false, false).await,
        [(Unchanged, false), (Unchanged, false), (Unlisted, false)]
    );
    assert_eq!(get_revision(&store).await, revision + 1);
    assert_eq!(apply(false, true).await[2], (Removed, false));
    assert_eq!(store.get_catalog().await.unwrap().list_sites().len(), 2);
}

#[tokio::test]
async fn applying_a_site_resets_its_settings_and_keeps_its_pass_codes() {
    let (store, options) =
        (Store::in_memory(), ApplyOptions { overlap_minutes: 1, ..Default::default() });
    let declare = |name, secret| [declare_site(name, Some("key-of-a"), Some(secret))];
    store.apply_sites(&declare("a", SECRETS[0]), options).await.unwrap();
    store.change_site("a", &parse_change(json!({ "ip_limit": 5 }))).await.unwrap();
    let code = store.issue_pass_code("a", 1).await.unwrap().code;

    let outcomes = store.apply_sites(&declare("renamed", SECRETS[1]), options).await.unwrap();
    let mut changes = outcomes[0].changes.clone();
    changes.sort();
    let reset = format!("ip_limit: 5 -> {}", Site::DEFAULT_IP_LIMIT);
    assert_eq!(changes, [&reset, r#"name: "a" -> "renamed""#, "secret: replaced"]);
    let (catalog, now) = (store.get_catalog().await.unwrap(), Timestamp::now());
    let is_valid = |now| SECRETS.map(|secret| catalog.find_site_by_secret(secret, now).is_some());
    assert_eq!([is_valid(now), is_valid(now.plus_seconds(60))], [[true, true], [false, true]]);
    assert!(store.redeem_pass_code("key-of-a", &code).await.unwrap());
}

#[tokio::test]
async fn a_name_matches_in_either_unicode_normal_form() {
    let store = create_store_with_site("bl\u{f6}g").await;
    let sites = [declare_site("blo\u{308}g", None, None)];
    let outcomes = store.apply_sites(&sites, ApplyOptions::default()).await.unwrap();
    assert_eq!(outcomes[0].action, ApplyAction::Unchanged);
    store.remove_site("blo\u{308}g").await.unwrap();
}

#[tokio::test]
async fn conflicting_declarations_change_nothing() {
    let (store, options) = (Store::in_memory(), ApplyOptions::default());
    let stored = declare_site("a", Some("key-of-a"), Some(SECRETS[0]));
    store.apply_sites(&[stored], options).await.unwrap();
    let revision = get_revision(&store).await;
    let valid = declare_site("b", Some("key-of-b"), Some(SECRETS[1]));
    for (other, expected) in [
        (declare_site(" b", None, None), "its name is also the name of \"b\""),
        (declare_site("c", Some("key-of-b"), None), "its sitekey is also the sitekey"),
        (declare_site("c", None, Some(SECRETS[1])), "its secret is also the secret of \"b\""),
        (declare_site("c", None, Some(SECRETS[0])), "its secret is also a secret of \"a\""),
        (declare_site("a", Some("another-key"), None), "has sitekey key-of-a"),
        (declare_site("c", Some("keyring"), None), "8 to 100"),
        (declare_site("c", None, Some("short")), "has 5 characters"),
    ] {
        let error = store.apply_sites(&[valid.clone(), other], options).await.unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
    assert_eq!(get_revision(&store).await, revision);
}

#[tokio::test]
async fn a_restore_overwrites_only_on_request_and_starts_a_new_epoch() {
    let backup = create_store_with_site("shop").await.create_backup().await.unwrap();
    let store = create_store_with_site("shop").await;
    store.add_site(&Site::new("other", Vec::new())).await.unwrap();
    let before = store.get_catalog().await.unwrap();
    let refused = store.restore_backup(&backup, false).await;
    std::assert_matches!(refused, Err(StoreError::NotEmpty { site_count: 2 }));

    let report = json!(store.restore_backup(&backup, true).await.unwrap());
    assert_eq!(report, json!({ "restored": ["shop"], "overwritten": ["shop"], "kept": ["other"] }));
    let after = store.get_catalog().await.unwrap();
    assert_ne!(after.epoch, before.epoch);
    assert!(after.get_site(&before.find_site("shop").unwrap().key).is_none());
    store.remove_site("other").await.unwrap();
    assert_eq!(store.create_backup().await.unwrap().to_json(), backup.to_json());
}

#[tokio::test]
async fn a_truncated_or_altered_backup_is_refused() {
    let file = create_store_with_site("shop").await.create_backup().await.unwrap().to_json();
    for index in 0..file.trim_end().len() {
        assert!(Backup::from_json(&file.as_bytes()[..index]).is_err());
        let mut altered = file.clone().into_bytes();
        altered[index] ^= 1;
        assert!(Backup::from_json(&altered).is_err(), "byte {index}");
    }
    let newer = Backup::from_json(file.replace("\"version\": 1", "\"version\": 2").as_bytes());
    assert!(newer.err().unwrap().to_string().contains("version is 2"));
    let windows_text = format!("\u{feff}{}", file.replace('\n', "\r\n"));
    assert_eq!(Backup::from_json(windows_text.as_bytes()).unwrap().to_json(), file);
}

#[tokio::test]
async fn applying_with_no_overlap_revokes_a_secret_that_was_already_replaced() {
    let store = Store::in_memory();
    let secrets = ["ES_7c1f6a523b0e4d89a4c792e5d1b8f360", "ES_e90b47d1c58a4f23b6d0183a7c52e9f4"];
    for (secret, overlap_minutes, expected) in [(0, 60, true), (1, 60, true), (1, 0, false)] {
        let declaration = SiteDeclaration {
            name: "shop".into(),
            secret: Some(secrets[secret].into()),
            settings: SiteChange { hosts: Some(vec!["shop.example".into()]), ..Default::default() },
            ..Default::default()
        };
        let options = ApplyOptions { overlap_minutes, ..Default::default() };
        store.apply_sites(&[declaration], options).await.unwrap();
        let catalog = store.get_catalog().await.unwrap();
        assert_eq!(catalog.find_site_by_secret(secrets[0], Timestamp::now()).is_some(), expected);
    }
}
