// Starts a web application as a child process on loopback.

import assert from "node:assert/strict";
import { type SpawnOptionsWithoutStdio, spawn } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import type { TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

export async function findFreePort(): Promise<string> {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return String(port);
}

/** Resolves once `port` answers HTTP. The process is killed when the test ends. */
export async function startWebServer(
  t: TestContext,
  port: string,
  program: string,
  args: string[],
  options: SpawnOptionsWithoutStdio,
): Promise<void> {
  const child = spawn(program, args, options);
  const exited = once(child, "exit");
  let log = "";
  for (const stream of [child.stdout, child.stderr])
    stream.on("data", (text) => (log += String(text)));
  t.after(async () => {
    child.kill("SIGKILL");
    await exited;
  });
  while (!(await fetch(`http://127.0.0.1:${port}/`).catch(() => false))) {
    assert.equal(child.exitCode, null, log);
    await sleep(100);
  }
}
