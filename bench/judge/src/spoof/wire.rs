//! One spoof against a default challenge of a `gaptcha serve` that this benchmark starts.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use gaptcha_challenge::PowPuzzle;
use serde_json::{Value, json};
use tungstenite::client::IntoClientRequest;
use tungstenite::{Message, WebSocket};

use super::choices::ClientChoice;
use super::generator::Instruction;
use super::kinds::PreparedSpoof;
use crate::random::SeededRng;

/// A server on loopback with the demo site and default settings. It stops when dropped.
pub(crate) struct LocalServer {
    process: Child,
    /// Its IP address and port.
    address: String,
    sitekey: String,
    _data_directory: tempfile::TempDir,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum WireOutcome {
    GestureToken,
    /// The steps were done, and liveness was not confirmed.
    NotConfirmed,
    StepsNotDone,
}

impl LocalServer {
    pub(crate) fn start(binary: &Path, models_directory: &Path) -> Result<Self> {
        let data_directory = tempfile::tempdir()?;
        let mut process = Command::new(binary)
            .args(["serve", "--json", "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"])
            .arg("--data")
            .arg(data_directory.path())
            .arg("--models")
            .arg(models_directory)
            .stdout(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot start {}", binary.display()))?;
        let output = process.stdout.take().context("the server has no standard output")?;
        let mut server = Self {
            process,
            address: String::new(),
            sitekey: String::new(),
            _data_directory: data_directory,
        };
        let info: Value = serde_json::from_str(
            &BufReader::new(output).lines().next().context("the server exited")??,
        )?;
        server.address = info["url"]
            .as_str()
            .and_then(|url| url.strip_prefix("http://"))
            .context("the server printed no URL")?
            .into();
        server.sitekey =
            info["demo_sitekey"].as_str().context("the server has no demo site")?.into();
        Ok(server)
    }

    /// Plays one challenge in real time. Each `trial_index` is another subnet, so none has a backoff.
    pub(crate) fn play_challenge(
        &self,
        mut spoof: PreparedSpoof,
        choice: ClientChoice,
        trial_index: u16,
        rng: &mut SeededRng,
    ) -> Result<WireOutcome> {
        let client_ip = Ipv4Addr::from(10 << 24 | u32::from(trial_index) << 8 | 1).to_string();
        let mut request = format!("ws://{}/v1/stream", self.address).into_client_request()?;
        request.headers_mut().insert("origin", format!("http://{}", self.address).parse()?);
        request.headers_mut().insert("x-forwarded-for", client_ip.parse()?);
        let start = json!({ "type": "start", "answer": self.solve_puzzle(&client_ip)?, "variant": choice.variant });
        let connection = TcpStream::connect(&self.address)?;
        connection.set_nodelay(true)?;
        let (mut socket, _) = tungstenite::client(request, connection)?;
        let reply = exchange_message(&mut socket, Message::text(start.to_string()))?;
        ensure!(reply["type"] == "ready", "the server did not start a challenge: {reply}");
        if choice.is_slow {
            socket.send(Message::text(json!({ "type": "more_time" }).to_string()))?;
        }
        let (started_at, mut instruction) = (Instant::now(), Instruction::default());
        loop {
            let time = started_at.elapsed().as_secs_f32();
            if let Some((jpeg, _)) = spoof.generator.generate_frame(time, instruction, rng) {
                let reply = exchange_message(&mut socket, Message::binary(jpeg))?;
                match reply["type"].as_str() {
                    Some("progress") => {
                        instruction = Instruction::from_progress(&reply["progress"])
                    }
                    Some("dropped") => {}
                    Some("passed") => return Ok(WireOutcome::GestureToken),
                    _ if reply["steps_done"] == true => return Ok(WireOutcome::NotConfirmed),
                    _ => return Ok(WireOutcome::StepsNotDone),
                }
            }
            std::thread::sleep(
                Duration::from_secs_f32(time + choice.frame_rate.recip())
                    .saturating_sub(started_at.elapsed()),
            );
        }
    }

    fn solve_puzzle(&self, client_ip: &str) -> Result<Value> {
        let (address, body) =
            (&self.address, json!({ "sitekey": self.sitekey, "purpose": "stream" }).to_string());
        let headers = format!(
            "Host: {address}\r\nOrigin: http://{address}\r\nX-Forwarded-For: {client_ip}\r\nContent-Length: {}",
            body.len()
        );
        let (mut connection, mut response) = (TcpStream::connect(address)?, String::new());
        connection
            .write_all(format!("POST /v1/puzzle HTTP/1.0\r\n{headers}\r\n\r\n{body}").as_bytes())?;
        connection.read_to_string(&mut response)?;
        let puzzle: Value = serde_json::from_str(
            response.split_once("\r\n\r\n").context("the response has no body")?.1,
        )?;
        let (seed, threshold) = puzzle["seed"]
            .as_str()
            .zip(puzzle["threshold"].as_u64())
            .with_context(|| format!("not a puzzle: {puzzle}"))?;
        let nonces = PowPuzzle {
            seed: hex::decode(seed)?[..].try_into()?,
            threshold: threshold.try_into()?,
        }
        .solve();
        Ok(json!({ "ticket": puzzle["ticket"], "nonces": nonces }))
    }
}

impl Drop for LocalServer {
    fn drop(&mut self) {
        // Both fail only if the server has already exited.
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

fn exchange_message(socket: &mut WebSocket<TcpStream>, message: Message) -> Result<Value> {
    socket.send(message)?;
    Ok(serde_json::from_str(socket.read()?.to_text()?)?)
}
