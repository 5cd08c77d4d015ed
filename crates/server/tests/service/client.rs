//! The protocol's client side, over bare HTTP so that tests can send what no library would.

use gaptcha_challenge::PowPuzzle;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

#[derive(Clone)]
pub(crate) struct TestClient {
    pub url: String,
    pub sitekey: String,
    pub origin: String,
    pub ip: String,
}

pub(crate) struct HttpResponse {
    pub status: u16,
    pub head: String,
    pub body: Vec<u8>,
}

impl TestClient {
    pub(crate) fn authority(&self) -> &str {
        self.url.split('/').nth(2).unwrap()
    }

    /// `headers` are whole lines, and come first.
    pub(crate) async fn send(
        &self,
        method: &str,
        path: &str,
        headers: &str,
        body: &str,
    ) -> HttpResponse {
        let Self { origin, ip, .. } = self;
        let (host, length) = (self.authority(), body.len());
        let prefix = self.url.split_once(host).unwrap().1;
        let request = format!(
            "{method} {prefix}{path} HTTP/1.1\r\n{headers}Host: {host}\r\nOrigin: {origin}\r\n\
             X-Forwarded-For: {ip}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}"
        );
        self.send_raw(&request).await
    }

    pub(crate) async fn send_raw(&self, request: &str) -> HttpResponse {
        HttpResponse::receive(request, TcpStream::connect(self.authority()).await.unwrap()).await
    }

    /// The same, on a connection that has served a request before.
    pub(crate) async fn send_raw_on_reused_connection(&self, request: &str) -> HttpResponse {
        let mut socket = TcpStream::connect(self.authority()).await.unwrap();
        socket.write_all(b"GET /healthz HTTP/1.1\r\n\r\n").await.unwrap();
        while socket.read_u8().await.unwrap() != b'}' {}
        HttpResponse::receive(request, socket).await
    }

    pub(crate) async fn get(&self, path: &str) -> HttpResponse {
        self.send("GET", path, "", "").await
    }

    pub(crate) async fn post_json(&self, name: &str, body: &Value) -> Value {
        self.send("POST", &format!("/v1/{name}"), "", &body.to_string()).await.json()
    }

    pub(crate) async fn get_site_info(&self) -> Value {
        self.post_json("site", &json!({ "sitekey": self.sitekey })).await
    }

    pub(crate) async fn request_puzzle(&self, purpose: &str) -> Value {
        self.post_json("puzzle", &json!({ "sitekey": self.sitekey, "purpose": purpose })).await
    }

    pub(crate) async fn solve_puzzle(&self, purpose: &str) -> Value {
        let puzzle = self.request_puzzle(purpose).await;
        let seed = hex::decode(puzzle["seed"].as_str().unwrap_or_else(|| panic!("{puzzle}")));
        let threshold = puzzle["threshold"].as_u64().unwrap() as u32;
        let work = PowPuzzle { seed: seed.unwrap().try_into().unwrap(), threshold };
        json!({ "ticket": puzzle["ticket"], "nonces": work.solve() })
    }

    pub(crate) async fn request_token(&self) -> String {
        extract_token(&self.post_json("redeem", &self.solve_puzzle("token").await).await)
    }

    pub(crate) async fn post_siteverify(&self, form: &str) -> Value {
        let response = self.send("POST", "/siteverify", "", form).await;
        assert_eq!(response.status, 200);
        response.json()
    }
}

impl HttpResponse {
    async fn receive(request: &str, mut socket: TcpStream) -> Self {
        socket.write_all(request.as_bytes()).await.unwrap();
        let mut bytes = Vec::new();
        socket.read_to_end(&mut bytes).await.unwrap();
        let end = bytes.windows(4).position(|four| four == b"\r\n\r\n").unwrap();
        let body = bytes.split_off(end + 4);
        let head = String::from_utf8(bytes).unwrap();
        Self { status: head[9..12].parse().unwrap(), head, body }
    }

    pub(crate) fn text(&self) -> String {
        String::from_utf8(self.body.clone()).unwrap()
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}

pub(crate) fn extract_token(response: &Value) -> String {
    response["token"].as_str().unwrap_or_else(|| panic!("{response}")).into()
}

/// The response of `siteverify` for an error.
pub(crate) fn build_verify_error(code: &str) -> Value {
    json!({ "success": false, "error-codes": [code] })
}
