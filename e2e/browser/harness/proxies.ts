// The gate's configurations in deploy/gate/, with only their addresses changed and TLS removed.

import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { findFreePort, startWebServer } from "./process.ts";
import { ROOT, type TestService } from "./service.ts";

interface ProxyLauncher {
  configName: string;
  /** Adapts the configuration to listen on `port`. */
  adaptConfig(config: string, port: string): string;
  buildCommand(configPath: string, directory: string, port: string): string[];
}

const NGINX_TEMP_PATHS = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
  .map((kind) => `${kind}_temp_path ${kind};`)
  .join("");

export const PROXIES = {
  nginx: {
    configName: "nginx.conf",
    adaptConfig: (config, port) =>
      "daemon off; master_process off; pid nginx.pid; events {}\n" +
      `http { access_log off; ${NGINX_TEMP_PATHS}\n` +
      config.replace("443 ssl", `127.0.0.1:${port}`).replace(/ssl_certificate.*/g, "") +
      "}",
    buildCommand: (configPath, directory) => [
      "nginx",
      ...["-e", "stderr", "-p", directory, "-c", configPath],
    ],
  },
  caddy: {
    configName: "Caddyfile",
    adaptConfig: (config, port) =>
      "{\nadmin off\nauto_https off\n}\n" +
      config.replace("example.com {", `http://:${port} {\nbind 127.0.0.1`),
    buildCommand: (configPath) => ["caddy", "run", "--config", configPath],
  },
  traefik: {
    configName: "traefik.yaml",
    adaptConfig: (config) =>
      config.replaceAll("Host(`example.com`)", "HostRegexp(`.`)").replaceAll("tls: {}", ""),
    buildCommand: (configPath, _, port) => [
      process.env.TRAEFIK ?? "traefik",
      `--entryPoints.web.address=127.0.0.1:${port}`,
      `--providers.file.filename=${configPath}`,
      "--global.checkNewVersion=false",
      "--global.sendAnonymousUsage=false",
    ],
  },
} satisfies Record<string, ProxyLauncher>;

/** Starts `launcher`'s proxy before the application, and returns its origin. */
export async function startGateProxy(
  t: TestContext,
  launcher: ProxyLauncher,
  service: TestService,
  applicationPort: string,
): Promise<string> {
  const [port, directory] = [await findFreePort(), mkdtempSync(join(tmpdir(), "gaptcha-proxy-"))];
  const template = readFileSync(join(ROOT, "deploy/gate", launcher.configName), "utf8");
  const config = template
    .replace(/127\.0\.0\.1:(8080|3000)\b/g, (_, originalPort) =>
      originalPort === "8080" ? new URL(service.url).host : `127.0.0.1:${applicationPort}`,
    )
    .replace("SITEKEY", service.sitekey);
  const configPath = join(directory, launcher.configName);
  writeFileSync(configPath, launcher.adaptConfig(config, port));
  const [program = "", ...args] = launcher.buildCommand(configPath, directory, port);
  const env = { PATH: `${process.env.PATH}:/usr/sbin`, HOME: directory };
  await startWebServer(t, port, program, args, { env });
  t.after(() => rmSync(directory, { recursive: true }));

  // Traefik listens before it has loaded its routes.
  const origin = `http://localhost:${port}`;
  const deadline = Date.now() + 60_000;
  while (!(await fetch(`${origin}/captcha/healthz`)).ok) assert.ok(Date.now() < deadline);
  return origin;
}
