// Starts the machine's own browsers, which can reach nothing but loopback.

import { execFileSync } from "node:child_process";
import { type Browser, launch } from "puppeteer-core";

/** A name for loopback that browsers do not treat as secure. */
export const PLAIN_HOST = "shop.test";

function findExecutable(variable: string, program: string): string {
  return process.env[variable] ?? execFileSync("which", [program], { encoding: "utf8" }).trim();
}

export function launchChromium(...flags: string[]): Promise<Browser> {
  return launch({
    executablePath: findExecutable("CHROMIUM", "chromium"),
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--disable-component-update",
      `--host-resolver-rules=MAP ${PLAIN_HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost`,
      ...(process.getuid?.() === 0 ? ["--no-sandbox"] : []),
      ...flags,
    ],
  });
}

export function launchFirefox(): Promise<Browser> {
  return launch({
    browser: "firefox",
    executablePath: findExecutable("FIREFOX", "firefox-esr"),
    extraPrefsFirefox: {
      "network.dns.forceResolve": "127.0.0.1",
      // A camera that shows plain colours, already allowed.
      "media.navigator.streams.fake": true,
      "media.navigator.permission.disabled": true,
    },
  });
}
