// The liveness outcomes: a confirmed real clip, and an unconfirmed still image.

import assert from "node:assert/strict";
import { test } from "node:test";
import { createClipCameraFlags, installFakeCamera } from "./harness/camera.ts";
import { launchChromium } from "./harness/launch.ts";
import { type VerifyResponse, startService } from "./harness/service.ts";
import { createFixtures, messages } from "./harness/driver.ts";

const { openTab, openPage } = createFixtures(
  await launchChromium(
    ...createClipCameraFlags({ clip: "sequences/p01-count", paddingSeconds: 2 }),
  ),
);

test("a real recording of four poses is confirmed, and the demo's token verifies once", async (t) => {
  const service = await startService(t, { steps: "one,two,three,four", liveness: true });
  const driver = await openTab(t);
  const { page } = driver;
  const readVerifyResponse = async () =>
    JSON.parse(await page.$eval("#verdict", (pre) => pre.textContent)) as VerifyResponse;
  await page.goto(service.url);
  await driver.startCamera();
  await driver.waitForToken();

  await driver.click("Send");
  await driver.waitForText("The token was accepted");
  assert.equal((await readVerifyResponse()).method, "gesture");

  await page.reload();
  await driver.waitForText("The token was refused");
  assert.deepEqual((await readVerifyResponse())["error-codes"], ["timeout-or-duplicate"]);
});

const STILL_IMAGE = { steps: "one", liveness: true, beforeLoad: installFakeCamera };

test("steps that are done without confirmed liveness continue into proof of work, with no error", async (t) => {
  const { driver, service } = await openPage(t, STILL_IMAGE);
  await driver.openDialog();
  await driver.page.evaluate(() => {
    const screen = probe.queryAll(".screen")[0] as HTMLElement;
    new MutationObserver(() => probe.createSpy("screen")(screen.className)).observe(screen, {
      attributeFilter: ["class"],
    });
  });
  await driver.click(messages.start_camera);
  assert.equal((await service.verifyToken(await driver.waitForToken())).method, "work");
  assert.deepEqual(
    await driver.page.evaluate(() => probe.calls.map(([, className]) => className)),
    ["screen live", "screen notice", "screen notice passed"],
  );
  await driver.waitForCleanup({ timerCount: 1 });
});

test("where gestures are required, unconfirmed liveness gets advice and a retry", async (t) => {
  const { driver } = await openPage(t, { ...STILL_IMAGE, siteFlags: ["--require", "gesture"] });
  await driver.startCamera();
  await driver.waitForText(messages.error.unconfirmed);
  await driver.waitForText(messages.use_pass_code);
  await driver.click(messages.retry);
  await driver.waitUntil(() => probe.sockets.length === 2);
  assert.equal(driver.countRequests("v1/redeem"), 0);
});
