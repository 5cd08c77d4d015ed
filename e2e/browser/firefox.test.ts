import assert from "node:assert/strict";
import { test } from "node:test";
import { launchFirefox } from "./harness/launch.ts";
import { createFixtures, messages } from "./harness/driver.ts";

const { openPage } = createFixtures(await launchFirefox());

test("Firefox passes without a camera, under a strict CSP", async (t) => {
  const { driver, service } = await openPage(t);
  await driver.passWithoutCamera();
  const token = await driver.waitForToken();
  assert.equal((await service.verifyToken(token)).method, "work");
  assert.equal((await service.verifyToken(token)).success, false);
});

test("Firefox's camera frames are judged, and the camera is released", async (t) => {
  const { driver } = await openPage(t);
  await driver.startCamera();
  await driver.waitUntil(() => probe.progress?.hint);
  await driver.waitForText(messages.raise_hand);
  await driver.click(".close");
  await driver.waitForCleanup();
});
