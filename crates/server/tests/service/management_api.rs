//! The management API: its operations, and who may call them.

use serde_json::{Value, json};

use crate::client::{HttpResponse, TestClient, build_verify_error, extract_token};
use crate::node::TestNode;

const TOKEN: &str = "3f9a1c7e5b2d8046";
const AUTHORIZED: &str = "Authorization: bearer 3f9a1c7e5b2d8046\r\n";

async fn start_with_token() -> TestNode {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("{TOKEN}\n")).unwrap();
    TestNode::start(|config| config.admin_token_file = Some(file.path().into())).await
}

/// `request_line` is a method and a path under the admin listener's root.
async fn send(node: &TestNode, request_line: &str, headers: &str, body: &Value) -> HttpResponse {
    let client = TestClient { url: node.info.admin_url.clone(), ..node.create_client() };
    let (host, body) = (client.authority(), body.to_string());
    let request = format!(
        "{request_line} HTTP/1.1\r\nHost: {host}\r\n{headers}Content-Type: application/json\r\n\
         Connection: close\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    client.send_raw(&request).await
}

async fn call_api(node: &TestNode, request_line: &str, body: Value) -> Value {
    let response = send(node, request_line, AUTHORIZED, &body).await;
    assert_eq!(response.status, 200, "{request_line}: {}", response.text());
    response.json()
}

/// Every operation of the OpenAPI document, with a body that it accepts. Removal is last.
async fn list_valid_requests(node: &TestNode) -> Vec<(String, Value)> {
    let document: Value =
        serde_json::from_str(&node.get_admin_page("/api/v1/openapi.json").await).unwrap();
    let mut requests = Vec::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let body = match operation["operationId"].as_str().unwrap() {
                "create_site" => json!({ "name": "blog", "hosts": ["blog.example"] }),
                "change_site" => json!({ "allowance": 1 }),
                _ => json!({}),
            };
            let path = path.replace("{site}", "shop");
            requests.push((format!("{} {path}", method.to_uppercase()), body));
        }
    }
    requests.sort_by_key(|(request_line, _)| request_line.starts_with("DELETE"));
    assert_eq!(requests.len(), 7);
    requests
}

/// Includes the hashes of secrets and pass codes.
async fn dump_sites(node: &TestNode) -> Vec<gaptcha_store::Site> {
    let catalog = node.store.get_catalog().await.unwrap();
    catalog.list_sites().into_iter().map(|site| (**site).clone()).collect()
}

#[tokio::test]
async fn without_the_right_token_no_request_changes_anything() {
    let (enabled, disabled) = (start_with_token().await, TestNode::start(|_| {}).await);
    let cases = [
        (&disabled, AUTHORIZED.to_owned(), 403),
        (&disabled, "Authorization: Bearer \r\n".into(), 403),
        (&disabled, String::new(), 403),
        (&enabled, String::new(), 401),
        (&enabled, "Authorization: Bearer \r\n".into(), 401),
        (&enabled, format!("Authorization: Bearer {}\r\n", &TOKEN[..15]), 401),
        (&enabled, format!("Authorization: Bearer {}\r\n", TOKEN.to_uppercase()), 401),
        (&enabled, format!("Authorization: Basic {TOKEN}\r\n"), 401),
        (&enabled, format!("Cookie: token={TOKEN}\r\n"), 401),
        (&enabled, format!("{AUTHORIZED}Origin: https://other.example\r\n"), 403),
        (&enabled, format!("{AUTHORIZED}Origin: null\r\n"), 403),
        (&enabled, format!("{AUTHORIZED}Sec-Fetch-Site: same-site\r\n"), 403),
    ];
    let sites_before = [dump_sites(&enabled).await, dump_sites(&disabled).await];
    let requests = list_valid_requests(&enabled).await;
    for (node, headers, expected_status) in cases {
        for (request_line, body) in &requests {
            let response = send(node, request_line, &headers, body).await;
            assert_eq!(response.status, expected_status, "{request_line} with {headers:?}");
        }
    }
    assert_eq!([dump_sites(&enabled).await, dump_sites(&disabled).await], sites_before);
    assert!(!disabled.get_admin_page(&format!("/{}", disabled.sitekey)).await.contains("<form"));

    // The control: with the token, each of those requests succeeds.
    for (request_line, body) in requests {
        call_api(&enabled, &request_line, body).await;
    }
}

#[tokio::test]
async fn changes_take_effect_before_the_response() {
    let mut node = start_with_token().await;
    let body = json!({ "name": "a/b c", "hosts": ["shop.example"], "allowance": 7 });
    let created = call_api(&node, "POST /api/v1/sites", body).await;
    let get_text = |value: &Value| value.as_str().unwrap().to_owned();
    (node.sitekey, node.secret) = (get_text(&created["sitekey"]), get_text(&created["secret"]));
    let site_path = "/api/v1/sites/a%2Fb%20c";
    let site = call_api(&node, &format!("GET {site_path}"), Value::Null).await;
    assert!(site["allowance"] == 7 && site.get("secret").is_none());
    let work_token = node.create_client().request_token().await;

    let body = json!({ "overlap_minutes": 0 });
    let rotated = call_api(&node, &format!("POST {site_path}/secrets"), body).await;
    assert_eq!(node.post_siteverify(&work_token).await, build_verify_error("invalid-input-secret"));
    node.secret = get_text(&rotated["secret"]);

    call_api(&node, &format!("PATCH {site_path}"), json!({ "require": "gesture" })).await;
    assert_eq!(node.post_siteverify(&work_token).await["success"], false);
    let issued = call_api(&node, &format!("POST {site_path}/pass-codes"), json!({})).await;
    let body = json!({ "sitekey": node.sitekey, "code": issued["code"] });
    let pass_token = extract_token(&node.create_client().post_json("pass", &body).await);
    assert_eq!(node.post_siteverify(&pass_token).await["success"], true);

    call_api(&node, &format!("DELETE {site_path}"), Value::Null).await;
    assert_eq!(node.create_client().get_site_info().await["code"], "unknown_site");
}

#[tokio::test]
async fn invalid_input_names_its_cause_and_changes_nothing() {
    let node = start_with_token().await;
    let sites_before = dump_sites(&node).await;
    let (create, change) = ("POST /api/v1/sites", "PATCH /api/v1/sites/shop");
    for (request_line, body, expected_status, expected_text) in [
        (create, json!({ "name": "shop", "hosts": ["a.example"] }), 409, "shop"),
        (create, json!({ "name": "blog" }), 422, "hosts"),
        (create, json!({ "name": "blog", "hosts": ["a.example"], "alowance": 1 }), 422, "alowance"),
        (change, json!({ "allowance": 5, "hosts": ["192.0.2.0/24"] }), 422, "192.0.2.0/24"),
        (change, json!({ "allowance": -1 }), 422, "allowance"),
        (change, json!({ "mode": "work", "require": "gesture" }), 422, "mode work"),
        ("PATCH /api/v1/sites/absent", json!({}), 404, "absent"),
        ("POST /api/v1/sites/shop/pass-codes", json!({ "days": 0 }), 422, "days"),
    ] {
        let response = send(&node, request_line, AUTHORIZED, &body).await;
        let message = response.json()["message"].to_string();
        assert_eq!(response.status, expected_status, "{body}: {message}");
        assert!(message.contains(expected_text), "{body}: {message}");
    }
    assert_eq!(dump_sites(&node).await, sites_before);
}
