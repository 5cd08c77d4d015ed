// A real clip goes through Chromium's own capture path to the real tracker and judge.

import assert from "node:assert/strict";
import { test } from "node:test";
import { CLIP_STEPS, createClipCameraFlags } from "./harness/camera.ts";
import { launchChromium } from "./harness/launch.ts";
import { startService } from "./harness/service.ts";
import { createFixtures, messages } from "./harness/driver.ts";

const { openTab, openPage } = createFixtures(
  await launchChromium(...createClipCameraFlags(), "--ignore-certificate-errors"),
);

test("the demo works over the self-signed https of --lan", async (t) => {
  const { port } = new URL(
    (await startService(t, { steps: CLIP_STEPS, serveFlags: ["--lan"] })).url,
  );
  const driver = await openTab(t);
  await driver.page.goto(`https://127.0.0.1:${port}/`);
  await driver.startCamera();
  await driver.waitForToken();
  await driver.click("Send");
  await driver.waitForText("The token was accepted");
});

test("the clip fails fist, palm; the visitor can retry or continue without a camera", async (t) => {
  const { driver, service } = await openPage(t, { steps: "fist,palm" });
  await driver.startCamera();
  await driver.waitForText(messages.pose.fist);
  await driver.waitForText(messages.error.failed);
  assert.equal(await driver.page.evaluate(() => gaptcha.getResponse()), "");
  assert.ok(
    await driver.page.evaluate(() => probe.tracks.every((track) => track.readyState === "ended")),
  );

  await driver.click(messages.retry);
  await driver.waitForText(messages.pose.fist);
  await driver.click(messages.skip_camera);
  assert.equal((await service.verifyToken(await driver.waitForToken())).method, "work");
});

test("under a strict CSP and a sub-path, a challenge requests only our host and releases the camera", async (t) => {
  const { driver, service } = await openPage(t, {
    steps: CLIP_STEPS,
    serveFlags: ["--path-prefix", "/tools/captcha"],
    headers: {
      "Content-Security-Policy-Report-Only": "require-trusted-types-for 'script'",
      "Referrer-Policy": "no-referrer",
    },
  });
  await driver.openDialog();
  await driver.waitForText(messages.privacy.replace("{}", "127.0.0.1"));
  assert.equal(
    await driver.page.evaluate(() => probe.tracks.length),
    0,
    "the camera was asked for before the explanation",
  );
  await driver.click(messages.start_camera);
  assert.equal((await service.verifyToken(await driver.waitForToken())).method, "gesture");
  await driver.waitForCleanup({ timerCount: 1 }); // The token's renewal.

  const serviceRequests = driver.requests.filter((url) => !url.startsWith(driver.page.url()));
  assert.ok(service.url.endsWith("/tools/captcha/"));
  assert.deepEqual(serviceRequests.map((url) => url.replace(service.url, "")).sort(), [
    "api.js",
    "assets/challenge.js",
    "assets/lang/en.json",
    "v1/puzzle",
    "v1/site",
  ]);
  assert.deepEqual(await driver.page.browser().cookies(), []);
});

test("the camera works in another origin's frame that allows it", async (t) => {
  const { driver } = await openPage(t, { steps: CLIP_STEPS });
  await driver.page.goto(`${driver.page.url()}framed?allow`);
  driver.frame = await driver.page.waitForFrame((frame) => frame.url().includes("127.0.0.1"));
  await driver.startCamera();
  await driver.waitForToken();
});

for (const [cause, interrupt] of Object.entries({
  "the page removes the form": () => document.forms[0]?.remove(),
  "the page calls remove": () => gaptcha.remove(),
  "the page calls reset": () => gaptcha.reset(),
  "the visitor closes the dialog": () => probe.queryAll(".close")[0]?.click(),
})) {
  test(`no camera, socket or timer is left when ${cause} mid-challenge`, async (t) => {
    const { driver } = await openPage(t, { steps: "chase" });
    await driver.startCamera();
    await driver.waitForText(messages.chase);
    assert.ok(
      await driver.page.evaluate(
        () => probe.tracks[0]?.readyState === "live" && probe.pendingTimers.size,
      ),
    );
    await driver.page.evaluate(interrupt);
    await driver.waitForCleanup();
  });
}
