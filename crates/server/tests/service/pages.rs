//! The script and the demo form.

use std::io::Read;

use flate2::read::GzDecoder;

use crate::client::TestClient;
use crate::node::TestNode;

#[tokio::test]
async fn the_script_is_served_gzipped_to_any_origin_under_every_vendor_path() {
    let node = TestNode::start(|config| config.path_prefix = "/captcha".into()).await;
    let plain = node.create_client().get("/api.js").await;
    for path in ["/1/api.js", "/recaptcha/api.js?render=explicit", "/turnstile/v0/api.js"] {
        let response = node
            .create_client()
            .send_raw(&format!("GET /captcha{path} HTTP/1.0\r\nAccept-Encoding: br, gzip\r\n\r\n"))
            .await;
        let mut decompressed = Vec::new();
        GzDecoder::new(&response.body[..]).read_to_end(&mut decompressed).unwrap();
        assert!(
            decompressed == plain.body && response.head.contains("access-control-allow-origin: *")
        );
    }
    let etag = plain.head.lines().find_map(|line| line.strip_prefix("etag: ")).unwrap();
    let again = node
        .create_client()
        .send("GET", "/api.js", &format!("If-None-Match: {etag}\r\n"), "")
        .await;
    assert_eq!(again.status, 304);
    assert_eq!(node.create_client().get("/assets/../Cargo.toml").await.status, 404);
}

#[tokio::test]
async fn the_demo_verifies_once_and_is_removed_once_a_site_exists() {
    let node = TestNode::start_without_site(|_| {}).await;
    let sitekey = node.info.demo_sitekey.unwrap();
    let foreign = TestClient { sitekey: sitekey.into(), ..node.create_client() };
    assert_eq!(foreign.get_site_info().await["code"], "wrong_host");

    let client = TestClient { origin: node.info.url.clone(), ..foreign };
    assert!(client.get("/").await.text().contains(sitekey));
    let form = format!("gaptcha-response={}", client.request_token().await);
    for duplicate in [false, true] {
        let page = client.send("POST", "/", "", &form).await.text();
        assert_eq!(
            [page.contains("timeout-or-duplicate"), !page.contains("challenge_ts")],
            [duplicate; 2]
        );
    }

    node.add_site("shop").await;
    assert_eq!(client.get("/").await.status, 404);
    assert_eq!(client.get_site_info().await["code"], "unknown_site");
    assert_eq!(
        node.start_second_node(|config| config.demo = true)
            .await
            .create_client()
            .get("/")
            .await
            .status,
        200
    );
}
