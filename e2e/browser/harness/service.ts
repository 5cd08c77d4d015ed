// The real service on loopback, with a data directory of its own for each test.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { TestContext } from "node:test";
import { PLAIN_HOST } from "./launch.ts";

export const ROOT = join(import.meta.dirname, "../../..");
export const BINARY_DIRECTORY = join(process.env.CARGO_TARGET_DIR ?? join(ROOT, "target"), "debug");
/** In expected hashes. Only tests of the proof of work need to wait for it. */
const LOW_DIFFICULTY = 20_000;

export interface ServiceOptions {
  /** The steps that every camera stream asks for. Without it, they are random. */
  steps?: string;
  /** Off unless requested: a looped clip has a cut, and the fake camera shows a still. */
  liveness?: boolean;
  difficulty?: number;
  /** More flags for `serve`, and for `site add`. */
  serveFlags?: string[];
  siteFlags?: string[];
}

export interface VerifyResponse {
  success: boolean;
  "error-codes": string[];
  method?: string;
  action?: string;
  cdata?: string;
  score?: number;
}

export interface TestService {
  /** Ends in a slash. */
  url: string;
  sitekey: string;
  secret: string;
  adminUrl: string;
  verifyToken(token: string, fields?: Record<string, string>): Promise<VerifyResponse>;
  createPassCode(): string;
  stop(): Promise<void>;
  /** Runs `gaptcha site COMMAND shop ARGS`. */
  runSiteCommand(command: string, ...args: string[]): unknown;
  /** In Prometheus's text format. */
  fetchMetrics(): Promise<string>;
}

export function requireEnv(variable: string): string {
  return process.env[variable] ?? assert.fail(`set ${variable}: see e2e/README.md`);
}

export async function startService(
  t: TestContext,
  options: ServiceOptions = {},
): Promise<TestService> {
  const dataDirectory = mkdtempSync(join(tmpdir(), "gaptcha-e2e-"));
  const runSiteCommand = (command: string, ...args: string[]): unknown =>
    JSON.parse(
      execFileSync(
        join(BINARY_DIRECTORY, "gaptcha"),
        ["site", command, "shop", ...args, "--data", dataDirectory, "--json"],
        {
          encoding: "utf8",
        },
      ),
    );
  const hosts = ["localhost", "127.0.0.1", PLAIN_HOST].flatMap((host) => ["--host", host]);
  const keys = runSiteCommand("add", ...hosts, ...(options.siteFlags ?? [])) as Pick<
    TestService,
    "sitekey" | "secret"
  >;

  const server = spawn(
    join(BINARY_DIRECTORY, "gaptcha-test-server"),
    [
      ...[
        "--listen",
        "127.0.0.1:0",
        "--data",
        dataDirectory,
        "--models",
        requireEnv("GAPTCHA_MODELS"),
      ],
      ...["--admin-listen", "127.0.0.1:0", "--streams", "8"],
      ...["--demo", "--work-price", String(options.difficulty ?? LOW_DIFFICULTY)],
      ...(options.steps ? ["--script", options.steps] : []),
      ...(options.liveness ? [] : ["--without-liveness"]),
      ...(options.serveFlags ?? []),
    ],
    { stdio: ["ignore", "pipe", "pipe"] },
  );
  let log = "";
  server.stderr.on("data", (text) => (log += String(text)));
  const exited = once(server, "exit");
  const stop = async () => {
    server.kill("SIGKILL");
    await exited;
  };
  t.after(async () => {
    await stop();
    rmSync(dataDirectory, { recursive: true });
  });
  const [line] = (await Promise.race([
    once(createInterface(server.stdout), "line"),
    exited,
  ])) as unknown[];
  assert.ok(typeof line === "string", `the server did not start:\n${log}`);
  const serverInfo = JSON.parse(line) as { url: string; admin_url: string };
  const url = serverInfo.url.replace(/\/?$/, "/");

  return {
    url,
    sitekey: keys.sitekey,
    secret: keys.secret,
    adminUrl: serverInfo.admin_url,
    async verifyToken(response, fields) {
      const body = new URLSearchParams({ secret: keys.secret, response, ...fields });
      return (await (
        await fetch(`${url}siteverify`, { method: "POST", body })
      ).json()) as VerifyResponse;
    },
    fetchMetrics: async () => (await fetch(new URL("/metrics", serverInfo.admin_url))).text(),
    createPassCode: () => (runSiteCommand("pass") as { code: string }).code,
    runSiteCommand,
    stop,
  };
}
