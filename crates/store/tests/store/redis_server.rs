//! A Redis server for one test, on a free loopback port.

use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use gaptcha_store::{Store, StoreError, StoreLocation};
use redis::{FromRedisValue, RedisResult, ToRedisArgs};

pub(crate) struct RedisServer {
    pub port: u16,
    process: Child,
    directory: tempfile::TempDir,
}

impl RedisServer {
    pub(crate) fn start(options: &[&str]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        // Another test can take a port between its release here and the server's bind.
        for _ in 0..5 {
            let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            if let Some(process) = spawn_server(directory.path(), port, options) {
                return Self { port, process, directory };
            }
        }
        panic!("redis-server exits with the options {options:?}");
    }

    /// Kills the server and starts it from `snapshot`, or empty.
    pub(crate) fn restart(&mut self, snapshot: Option<&[u8]>, options: &[&str]) {
        self.kill();
        let path = self.directory.path().join("dump.rdb");
        match snapshot {
            Some(bytes) => std::fs::write(path, bytes).unwrap(),
            None => _ = std::fs::remove_file(path),
        }
        self.process = spawn_server(self.directory.path(), self.port, options).unwrap();
        // The port opens before the snapshot is loaded.
        while self.try_query::<()>(&["PING"]).is_err() {
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    pub(crate) fn save_snapshot(&self) -> Vec<u8> {
        // Fails while a replica's background save is running.
        while self.try_query::<()>(&["SAVE"]).is_err() {
            std::thread::sleep(Duration::from_millis(5));
        }
        std::fs::read(self.directory.path().join("dump.rdb")).unwrap()
    }

    pub(crate) fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub(crate) fn location(&self) -> StoreLocation {
        StoreLocation { redis_url: Some(self.url()), ..StoreLocation::default() }
    }

    pub(crate) async fn connect_store(&self) -> Result<Store, StoreError> {
        Store::connect_redis(&self.url()).await
    }

    pub(crate) fn query<T: FromRedisValue>(&self, words: &[impl ToRedisArgs]) -> T {
        self.try_query(words).unwrap()
    }

    fn try_query<T: FromRedisValue>(&self, words: &[impl ToRedisArgs]) -> RedisResult<T> {
        let mut command = redis::Cmd::new();
        words.iter().for_each(|word| _ = command.arg(word));
        command.query(&mut redis::Client::open(self.url())?.get_connection()?)
    }

    fn kill(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

impl Drop for RedisServer {
    fn drop(&mut self) {
        self.kill();
    }
}

/// `None` if the server exits instead of listening.
fn spawn_server(directory: &Path, port: u16, options: &[&str]) -> Option<Child> {
    let mut process = Command::new("redis-server")
        .args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--save", ""])
        .args(options)
        .current_dir(directory)
        .stdout(Stdio::null())
        .spawn()
        .expect("redis-server is installed");
    while process.try_wait().unwrap().is_none() {
        if TcpStream::connect(("127.0.0.1", port)).is_ok() {
            return Some(process);
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    None
}
