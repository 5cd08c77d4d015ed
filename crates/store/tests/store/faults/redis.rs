//! Faults of a Redis primary and its replica. The nodes connect through a TCP proxy that stands for
//! a DNS name: repointing it affects only new connections.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::Duration;

use gaptcha_store::{Store, StoreLocation};
use rand::RngExt;
use rand::rngs::StdRng;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

use super::{FaultyDeployment, SiteNames};
use crate::redis_server::RedisServer;

/// Makes a full resynchronization take milliseconds.
const SERVER_OPTIONS: &[&str] = &["--repl-diskless-sync", "no", "--hz", "100"];

pub(super) struct RedisDeployment {
    primary: RedisServer,
    replica: RedisServer,
    proxy_port: u16,
    proxy_target: Arc<AtomicU16>,
    proxy_task: JoinHandle<()>,
    copies: Vec<RedisCopy>,
}

struct RedisCopy {
    rdb_file: Vec<u8>,
    /// Each key with its `DUMP`.
    dumped_keys: Vec<(Vec<u8>, Vec<u8>)>,
    sites: SiteNames,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum RedisFault {
    RestartNodes,
    RestartFromRdb,
    RestartEmpty,
    /// Restores a copy's keys into the running primary.
    RestoreKeys,
    /// The `FAILOVER` command, which loses nothing.
    PlannedFailover,
    /// Promotes a replica that is as old as a copy.
    LossyFailover,
    /// The same, and then promotes the first primary again before any node has noticed.
    LossyFailoverAndBack,
    KillConnections,
    Pause,
}

use RedisFault::*;

impl FaultyDeployment for RedisDeployment {
    type Fault = RedisFault;
    const FAULTS: &[RedisFault] = &[
        RestartNodes,
        RestartFromRdb,
        RestartEmpty,
        RestoreKeys,
        PlannedFailover,
        LossyFailover,
        LossyFailoverAndBack,
        KillConnections,
        Pause,
    ];

    async fn start() -> Self {
        let [primary, replica] = [(); 2].map(|()| RedisServer::start(SERVER_OPTIONS));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy_port = listener.local_addr().unwrap().port();
        let proxy_target = Arc::new(AtomicU16::new(primary.port));
        let proxy_task = tokio::spawn(run_proxy(listener, proxy_target.clone()));
        replicate(&replica, &primary).await;
        Self { primary, replica, proxy_port, proxy_target, proxy_task, copies: Vec::new() }
    }

    fn location(&self) -> StoreLocation {
        let redis_url = Some(format!("redis://127.0.0.1:{}", self.proxy_port));
        StoreLocation { redis_url, ..StoreLocation::default() }
    }

    fn take_copy(&mut self, _rng: &mut StdRng, sites: &SiteNames) {
        let keys: Vec<Vec<u8>> = self.primary.query(&["KEYS", "*"]);
        let dumped_keys = keys.into_iter().filter_map(|key| {
            let dump: Option<Vec<u8>> = self.primary.query(&[&b"DUMP"[..], &key]);
            Some((key, dump?))
        });
        let (dumped_keys, rdb_file) = (dumped_keys.collect(), self.primary.save_snapshot());
        self.copies.push(RedisCopy { rdb_file, dumped_keys, sites: sites.clone() });
    }

    fn stop_nodes(&mut self, fault: RedisFault, nodes: &mut Vec<Store>) {
        if let RestartNodes = fault {
            nodes.clear();
        }
    }

    async fn inject_fault(&mut self, fault: RedisFault, rng: &mut StdRng) -> Option<SiteNames> {
        tokio::time::sleep(Duration::from_millis(rng.random_range(0..10))).await;
        let copy = &self.copies[rng.random_range(0..self.copies.len())];
        let mut surviving_sites = Some(copy.sites.clone());
        match fault {
            RestartNodes => return None,
            KillConnections => {
                self.primary.query::<()>(&["CLIENT", "KILL", "TYPE", "normal"]);
                return None;
            }
            Pause => {
                // The longer pause exceeds the response timeout.
                let milliseconds = if rng.random_bool(0.1) { 2200 } else { 50 };
                self.primary.query::<()>(&["CLIENT", "PAUSE", &milliseconds.to_string()]);
                tokio::time::sleep(Duration::from_millis(milliseconds)).await;
                return None;
            }
            RestartFromRdb => self.primary.restart(Some(&copy.rdb_file), SERVER_OPTIONS),
            RestartEmpty => {
                self.primary.restart(None, SERVER_OPTIONS);
                surviving_sites = Some(SiteNames::new());
            }
            RestoreKeys => {
                self.primary.query::<()>(&["FLUSHALL"]);
                for (key, dump) in &copy.dumped_keys {
                    self.primary.query::<()>(&[&b"RESTORE"[..], key, b"0", dump, b"REPLACE"]);
                }
            }
            PlannedFailover => {
                self.primary.query::<()>(&["FAILOVER"]);
                wait_for_info(&self.replica, "role:master").await;
                wait_for_info(&self.primary, "master_failover_state:no-failover").await;
                self.swap_roles();
                surviving_sites = None;
            }
            LossyFailover => {
                self.replica.restart(Some(&copy.rdb_file), SERVER_OPTIONS);
                self.swap_roles();
            }
            LossyFailoverAndBack => {
                self.replica.restart(Some(&copy.rdb_file), SERVER_OPTIONS);
                replicate(&self.primary, &self.replica).await;
                self.primary.query::<()>(&["REPLICAOF", "NO", "ONE"]);
            }
        }
        replicate(&self.replica, &self.primary).await;
        surviving_sites
    }

    /// The nodes recover from every fault without help.
    fn repair_fault(&mut self, _fault: RedisFault, _nodes: &mut Vec<Store>) {}
}

impl RedisDeployment {
    fn swap_roles(&mut self) {
        std::mem::swap(&mut self.primary, &mut self.replica);
        self.proxy_target.store(self.primary.port, Ordering::Relaxed);
    }
}

impl Drop for RedisDeployment {
    fn drop(&mut self) {
        self.proxy_task.abort();
    }
}

async fn replicate(replica: &RedisServer, primary: &RedisServer) {
    // Without this, a replica of the same address would wait a second before it reconnects.
    replica.query::<()>(&["REPLICAOF", "NO", "ONE"]);
    replica.query::<()>(&["REPLICAOF", "127.0.0.1", &primary.port.to_string()]);
    wait_for_info(replica, "master_link_status:up").await;
    wait_for_info(primary, "state=online").await;
}

async fn wait_for_info(server: &RedisServer, expected: &str) {
    let poll = async {
        while !server.query::<String>(&["INFO", "replication"]).contains(expected) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_mins(1), poll).await.expect(expected);
}

async fn run_proxy(listener: TcpListener, target_port: Arc<AtomicU16>) {
    while let Ok((mut client, _)) = listener.accept().await {
        let port = target_port.load(Ordering::Relaxed);
        tokio::spawn(async move {
            let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
            client.set_nodelay(true).and(server.set_nodelay(true))?;
            tokio::io::copy_bidirectional(&mut client, &mut server).await
        });
    }
}
