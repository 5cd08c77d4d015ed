//! A server in this process, with one site.

use std::sync::Arc;

use gaptcha_server::{Server, ServerConfig, ServerInfo};
use gaptcha_store::{Site, Store, Timestamp};
use serde_json::Value;
use tempfile::TempDir;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::camera::{ConfigLog, create_fake_backend};
use crate::client::TestClient;

pub(crate) const HOST: &str = "shop.example";

pub(crate) struct TestNode {
    pub info: ServerInfo,
    pub store: Store,
    pub sitekey: String,
    pub secret: String,
    pub stop: Option<oneshot::Sender<()>>,
    pub running: JoinHandle<()>,
    pub challenge_configs: ConfigLog,
    directory: Arc<TempDir>,
}

impl TestNode {
    pub(crate) async fn start(configure: impl FnOnce(&mut ServerConfig)) -> Self {
        let mut node = Self::start_without_site(configure).await;
        (node.sitekey, node.secret) = node.add_site("shop").await;
        node
    }

    pub(crate) async fn start_without_site(configure: impl FnOnce(&mut ServerConfig)) -> Self {
        Self::start_in_directory(Arc::new(tempfile::tempdir().unwrap()), configure).await
    }

    /// Another server on the same store.
    pub(crate) async fn start_second_node(
        &self,
        configure: impl FnOnce(&mut ServerConfig),
    ) -> Self {
        let second_node = Self::start_in_directory(self.directory.clone(), configure).await;
        Self { sitekey: self.sitekey.clone(), secret: self.secret.clone(), ..second_node }
    }

    /// The new site's key and secret.
    pub(crate) async fn add_site(&self, name: &str) -> (String, String) {
        let mut site = Site::new(name, vec![HOST.parse().unwrap()]);
        let secret = site.rotate_secret(Timestamp::now());
        self.store.add_site(&site).await.unwrap();
        (site.key, secret)
    }

    pub(crate) async fn update_site<T>(&self, edit: impl Fn(&mut Site) -> T) -> T {
        self.store.update_site(&self.sitekey, edit).await.unwrap().1
    }

    /// A browser on the site's page, behind a proxy on loopback.
    pub(crate) fn create_client_at(&self, ip: &str) -> TestClient {
        TestClient {
            url: self.info.url.clone(),
            sitekey: self.sitekey.clone(),
            origin: format!("https://{HOST}"),
            ip: ip.into(),
        }
    }

    pub(crate) fn create_client(&self) -> TestClient {
        self.create_client_at("192.0.2.1")
    }

    pub(crate) async fn post_siteverify(&self, token: &str) -> Value {
        self.create_client()
            .post_siteverify(&format!("secret={}&response={token}", self.secret))
            .await
    }

    /// A page of the admin listener.
    pub(crate) async fn get_admin_page(&self, path: &str) -> String {
        TestClient { url: self.info.admin_url.clone(), ..self.create_client() }
            .get(path)
            .await
            .text()
    }

    async fn start_in_directory(
        directory: Arc<TempDir>,
        configure: impl FnOnce(&mut ServerConfig),
    ) -> Self {
        let mut config = ServerConfig::default();
        config.listen = "127.0.0.1:0".parse().ok();
        config.admin_listen = config.listen;
        config.storage.data = directory.path().into();
        config.limits.work_price = 1000;
        config.limits.frame_rate = 1000;
        config.limits.streams = Some(20);
        configure(&mut config);
        let challenge_configs = ConfigLog::default();
        let backend = create_fake_backend(challenge_configs.clone());
        let server = Server::bind(config, Some(backend)).await.unwrap();
        let (stop, stopped) = oneshot::channel();
        Self {
            info: server.info().clone(),
            store: Store::open_sqlite(directory.path()).await.unwrap(),
            sitekey: String::new(),
            secret: String::new(),
            stop: Some(stop),
            running: tokio::spawn(server.run_until(async { _ = stopped.await })),
            challenge_configs,
            directory,
        }
    }
}
