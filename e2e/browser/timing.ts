// A benchmark: how long a visitor waits in Chromium, on this machine and as on a slow phone.

import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { createClipCameraFlags } from "./harness/camera.ts";
import { launchChromium } from "./harness/launch.ts";
import { throttleService } from "./harness/relay.ts";
import { startService } from "./harness/service.ts";
import { serveHostPage } from "./harness/host-page.ts";
import { createFixtures, messages } from "./harness/driver.ts";

const BASE_DIFFICULTY = 1_200_000;
const SLOW_PHONE_SLOWDOWN = 6;
const NETWORK_PROFILES = {
  fast: { uplinkKbps: 1e6, roundTripMs: 0 },
  slow: { uplinkKbps: 400, roundTripMs: 300 },
};
const SAMPLE_SECONDS = 4;

const { openTab, openPage } = createFixtures(
  await launchChromium(...createClipCameraFlags({ slowdown: 3 })),
);

async function measureSeconds(work: () => Promise<unknown>): Promise<number> {
  const started = performance.now();
  await work();
  return (performance.now() - started) / 1000;
}

for (const [slowdown, runs] of [
  [1, 20],
  [SLOW_PHONE_SLOWDOWN, 9],
] as const) {
  test(`proof of work, click to token, CPU at 1/${slowdown}`, async (t) => {
    // An exempt address stays at the base difficulty, however many tokens it gets.
    const siteFlags = ["--mode", "work", "--exempt", "127.0.0.0/8"];
    const { driver } = await openPage(t, { difficulty: BASE_DIFFICULTY, siteFlags });
    await driver.page.emulateCPUThrottling(slowdown);
    const acquireToken = () => driver.page.evaluate(() => (gaptcha.reset(), gaptcha.execute()));
    const times: number[] = [];
    while (times.length < runs) times.push(await measureSeconds(acquireToken));
    times.sort((a, b) => a - b);
    const formatQuantile = (fraction: number) =>
      times[Math.ceil(fraction * runs) - 1]?.toFixed(2) ?? "";
    t.diagnostic(
      `${runs} runs: median ${formatQuantile(0.5)} s, 95th percentile ${formatQuantile(0.95)} s`,
    );
  });
}

for (const [slowdown, profile] of [
  [1, "fast"],
  [SLOW_PHONE_SLOWDOWN, "fast"],
  [SLOW_PHONE_SLOWDOWN, "slow"],
] as const) {
  test(`the camera, CPU at 1/${slowdown}, on a ${profile} link`, async (t) => {
    const direct = await startService(t, { steps: "chase", difficulty: BASE_DIFFICULTY });
    const pageUrl = await serveHostPage(
      t,
      await throttleService(t, direct, NETWORK_PROFILES[profile]),
      {},
    );
    const driver = await openTab(t);
    await driver.page.emulateCPUThrottling(slowdown);
    const stages = {
      "to the checkbox": () =>
        driver.page.goto(pageUrl).then(() => driver.waitForText(messages.checkbox.label)),
      "to the dialog": () => driver.openDialog(),
      "to the first prompt": () =>
        driver
          .click(messages.start_camera)
          .then(() => driver.waitUntil(() => probe.progress?.prompt)),
    };
    for (const [name, stage] of Object.entries(stages))
      t.diagnostic(`${name}: ${(await measureSeconds(stage)).toFixed(2)} s`);

    const countFrames = () => driver.page.evaluate(() => probe.frames.length);
    const before = await countFrames();
    await sleep(SAMPLE_SECONDS * 1000);
    t.diagnostic(
      `frames a second: ${(((await countFrames()) - before) / SAMPLE_SECONDS).toFixed(1)}`,
    );
  });
}
