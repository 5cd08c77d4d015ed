import assert from "node:assert/strict";
import { test } from "node:test";
import { createClipCameraFlags } from "./harness/camera.ts";
import { launchChromium } from "./harness/launch.ts";
import { createFixtures, messages } from "./harness/driver.ts";

const { openPage } = createFixtures(
  await launchChromium(...createClipCameraFlags({ clip: "ipn/swipe_left_ref_01" })),
);

test("a real throw to the person's own left answers the prompt that says left", async (t) => {
  const { driver, service } = await openPage(t, { steps: "throw_left" });
  await driver.startCamera();
  assert.equal((await service.verifyToken(await driver.waitForToken())).method, "gesture");
});

test("the same throw fails the prompt that says right", async (t) => {
  const { driver } = await openPage(t, { steps: "throw_right" });
  await driver.startCamera();
  await driver.waitForText(messages.movement.throw_right);
  await driver.waitForText(messages.error.failed);
});
