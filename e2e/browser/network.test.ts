// Slow and broken links.

import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { CLIP_STEPS, createClipCameraFlags } from "./harness/camera.ts";
import { launchChromium } from "./harness/launch.ts";
import { type NetworkProfile, throttleService } from "./harness/relay.ts";
import { startService } from "./harness/service.ts";
import { serveHostPage } from "./harness/host-page.ts";
import { createFixtures, messages } from "./harness/driver.ts";

const { openTab, openPage } = createFixtures(
  await launchChromium(...createClipCameraFlags({ slowdown: 3 })),
);

const FAST_LINK = { uplinkKbps: 1e6, roundTripMs: 0 };
const SLOW_LINK = { uplinkKbps: 400, roundTripMs: 300 };

async function openThrottledPage(t: TestContext, profile: NetworkProfile, steps: string) {
  const service = await throttleService(t, await startService(t, { steps }), profile);
  const driver = await openTab(t);
  await driver.page.goto(await serveHostPage(t, service, {}));
  return { driver, service };
}

test("400 kbit/s with a 300 ms round trip sustains 8 frames a second", async (t) => {
  const { driver } = await openThrottledPage(t, SLOW_LINK, "fist");
  await driver.startCamera();
  // The first two seconds adapt the frame size.
  const { times, sizes, maxInFlight } = await driver.waitUntil(() => {
    const [firstAt = Infinity] = probe.frameTimes;
    const start = probe.frameTimes.findIndex((time) => time > firstAt + 2000);
    return (probe.frameTimes.at(-1) ?? 0) > firstAt + 7000
      ? {
          times: probe.frameTimes.slice(start),
          sizes: probe.frames.slice(start).map((frame) => frame.size),
          maxInFlight: probe.maxInFlight,
        }
      : undefined;
  });
  const meanBytes = sizes.reduce((sum, size) => sum + size) / sizes.length;
  const frameRate = ((times.length - 1) * 1000) / ((times.at(-1) ?? 0) - (times[0] ?? 0));
  t.diagnostic(`${frameRate.toFixed(1)} frames a second, ${meanBytes.toFixed(0)} B each`);
  assert.ok(frameRate >= 8, `${frameRate} frames a second`);
  assert.ok(maxInFlight <= 12, `${maxInFlight} frames in flight`);
});

test("a challenge passes at 400 kbit/s with a 300 ms round trip", async (t) => {
  const { driver, service } = await openThrottledPage(t, SLOW_LINK, CLIP_STEPS);
  await driver.startCamera();
  assert.equal((await service.verifyToken(await driver.waitForToken())).method, "gesture");
});

test(
  "a slower link gets the proof-of-work fallback, and no failure is counted",
  { timeout: 120_000 },
  async (t) => {
    const { driver, service } = await openThrottledPage(
      t,
      { uplinkKbps: 80, roundTripMs: 300 },
      "chase",
    );
    await driver.startCamera();
    await driver.waitForText(messages.slow_link_error);
    while (!(await service.fetchMetrics()).includes('reason="slow_link"'))
      await sleep(100, null, { signal: t.signal });
    assert.doesNotMatch(await service.fetchMetrics(), /outcome="failed".* [1-9]/);
    await driver.click(messages.skip_camera);
    assert.equal((await service.verifyToken(await driver.waitForToken())).method, "work");
  },
);

test("a connection that drops mid-challenge is reported, and can be retried", async (t) => {
  const { driver, service } = await openThrottledPage(t, FAST_LINK, "chase");
  await driver.startCamera();
  await driver.waitForText(messages.chase);
  service.dropConnections();
  await driver.waitForText(messages.network_error);
  await driver.click(messages.retry);
  await driver.waitForText(messages.chase);
});

test("a click while offline reports an error, and a later click works", async (t) => {
  const { driver, service } = await openPage(t, {
    form: '<div class="gaptcha" data-sitekey="KEY" data-error-callback="onError"></div>',
    app: 'onError = probe.createSpy("error")',
  });
  await driver.page.setOfflineMode(true);
  await driver.click(messages.checkbox.label);
  await driver.waitForText(messages.checkbox.offline);
  assert.deepEqual(await driver.waitForCall("error"), ["network"]);

  await driver.page.setOfflineMode(false);
  await driver.passWithoutCamera();
  assert.ok((await service.verifyToken(await driver.waitForToken())).success);
});

test("a server that stalls mid-step is reported without another request", async (t) => {
  const { driver, service } = await openThrottledPage(t, FAST_LINK, "chase");
  await driver.startCamera();
  await driver.waitForText(messages.chase);
  const requestCount = driver.requests.length;
  service.setStalled(true);
  await driver.waitForText(messages.network_error);
  assert.equal(driver.requests.length, requestCount);
  assert.equal(await driver.page.evaluate(() => probe.tracks[0]?.readyState), "ended");
});

for (const path of ["assets/challenge.js", "v1/site"]) {
  test(`a request for ${path} that hangs times out, and the next click works`, async (t) => {
    const { driver, service } = await openPage(t);
    // Shortens the 15 s timeouts, for the first click only.
    await driver.page.evaluate(() => {
      const [startTimer, createSignal] = [setTimeout, AbortSignal.timeout.bind(AbortSignal)];
      const scaleDelay = (ms: number) => (ms === 15_000 && !probe.calls.length ? 2000 : ms);
      AbortSignal.timeout = (ms) => createSignal(scaleDelay(ms));
      Object.assign(window, {
        setTimeout: (callback: () => void, ms: number, ...args: []) =>
          startTimer(callback, scaleDelay(ms), ...args),
      });
    });
    let hasHung = false;
    await driver.page.setRequestInterception(true);
    driver.page.on("request", (request) => {
      if (hasHung || !request.url().endsWith(path)) void request.continue();
      else hasHung = true;
    });
    await driver.click(messages.checkbox.label);
    await driver.waitForText(messages.checkbox.offline);
    await driver.page.evaluate(() => probe.createSpy("timed out")());
    await driver.passWithoutCamera();
    assert.ok((await service.verifyToken(await driver.waitForToken())).success);
  });
}
