// Each camera error has its own message, and the proof-of-work fallback still works.

import assert from "node:assert/strict";
import { test } from "node:test";
import { installFakeCamera } from "./harness/camera.ts";
import { PLAIN_HOST, launchChromium } from "./harness/launch.ts";
import type { TestService } from "./harness/service.ts";
import { type PageOptions, type PageDriver, createFixtures, messages } from "./harness/driver.ts";

// This browser has a camera, and denies every permission prompt.
const { openPage } = createFixtures(
  await launchChromium("--use-fake-device-for-media-stream", "--deny-permission-prompts"),
);
const withoutCamera = createFixtures(await launchChromium());

async function assertFallbackPasses(
  driver: PageDriver,
  service: TestService,
  message: string,
): Promise<void> {
  await driver.waitForText(message);
  await driver.click(messages.skip_camera);
  assert.equal((await service.verifyToken(await driver.waitForToken())).method, "work");
  await driver.waitForCleanup({ timerCount: 1 });
}

const withInitScript = (script: () => unknown): PageOptions => ({
  beforeLoad: (page) => page.evaluateOnNewDocument(script),
});

const DETECTED_BEFORE_PROMPT: [string, PageOptions, string][] = [
  ["a plain-http page", { host: PLAIN_HOST }, messages.error.insecure],
  [
    "Permissions-Policy: camera=()",
    { headers: { "Permissions-Policy": "camera=()" } },
    messages.error.forbidden,
  ],
  [
    "a browser without mediaDevices",
    withInitScript(() => Reflect.deleteProperty(Navigator.prototype, "mediaDevices")),
    messages.error.unsupported,
  ],
];

for (const [cause, options, message] of DETECTED_BEFORE_PROMPT) {
  test(`${cause} is reported before the camera is offered`, async (t) => {
    const { driver, service } = await openPage(t, options);
    await driver.openDialog();
    await assertFallbackPasses(driver, service, message);
  });
}

test("another origin's frame without allow=camera", async (t) => {
  const { driver, service } = await openPage(t);
  await driver.page.goto(`${driver.page.url()}framed`);
  driver.frame = await driver.page.waitForFrame((frame) => frame.url().includes("127.0.0.1"));
  await driver.openDialog();
  await assertFallbackPasses(driver, service, messages.error.embedded);
});

test("the visitor denies the camera", async (t) => {
  const { driver, service } = await openPage(t);
  await driver.startCamera();
  await assertFallbackPasses(driver, service, messages.error.denied);
});

test("the device has no camera", async (t) => {
  const { driver, service } = await withoutCamera.openPage(t);
  await driver.startCamera();
  await assertFallbackPasses(driver, service, messages.error.missing);
});

test("another app holds the camera", async (t) => {
  const { driver, service } = await openPage(
    t,
    withInitScript(() => {
      navigator.mediaDevices.getUserMedia = () =>
        Promise.reject(new DOMException("", "NotReadableError"));
    }),
  );
  await driver.startCamera();
  await assertFallbackPasses(driver, service, messages.error.in_use);
});

test("an in-app browser never settles getUserMedia, and a late camera is released", async (t) => {
  const { driver, service } = await openPage(t, { beforeLoad: installFakeCamera });
  await driver.page.evaluate(() => {
    const getUserMedia = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
    const permission = new Promise((resolve) => addEventListener("answer", resolve));
    navigator.mediaDevices.getUserMedia = () => permission.then(() => getUserMedia());
  });
  await driver.startCamera();
  await assertFallbackPasses(driver, service, messages.camera_pending);
  await driver.page.evaluate(() => dispatchEvent(new Event("answer")));
  await driver.waitUntil(() => probe.tracks[0]?.readyState === "ended");
});

test("the camera is unplugged mid-challenge", async (t) => {
  const { driver, service } = await openPage(t, { steps: "chase", beforeLoad: installFakeCamera });
  await driver.startCamera();
  await driver.waitForText(messages.chase);
  await driver.page.evaluate(() => probe.tracks[0]?.dispatchEvent(new Event("ended")));
  await assertFallbackPasses(driver, service, messages.error.stopped);
});

test("anti-fingerprinting scrambles the canvas, and no frame is sent", async (t) => {
  const { driver, service } = await openPage(t, { beforeLoad: installFakeCamera });
  await driver.page.evaluate(() => {
    const blank = document.createElement("canvas");
    HTMLCanvasElement.prototype.toDataURL = blank.toDataURL.bind(blank);
  });
  await driver.startCamera();
  await assertFallbackPasses(driver, service, messages.error.scrambled);
  assert.equal(await driver.page.evaluate(() => probe.frames.length), 0);
});

test("a muted track ends the challenge with a message, and a brief mute does not", async (t) => {
  const { driver, service } = await openPage(t, { beforeLoad: installFakeCamera });
  await driver.page.evaluate(() => (fakeCamera.isCovered = true));
  await driver.startCamera();
  const mutedAt = await driver.waitUntil(() => {
    if (!probe.frames.length) return 0;
    for (const type of ["mute", "unmute"]) probe.tracks[0]?.dispatchEvent(new Event(type));
    return performance.now();
  });
  await driver.waitUntil((mutedAt) => (probe.frameTimes.at(-1) ?? 0) > mutedAt + 2000, mutedAt);
  await driver.page.evaluate(() => probe.tracks[0]?.dispatchEvent(new Event("mute")));
  await assertFallbackPasses(driver, service, messages.error.paused);
});

test("hiding the tab releases the camera, and the message is there on return", async (t) => {
  const { driver, service } = await openPage(t, { steps: "chase", beforeLoad: installFakeCamera });
  await driver.startCamera();
  await driver.waitForText(messages.chase);
  const otherTab = await driver.page.browser().newPage();
  await otherTab.bringToFront();
  await driver.waitUntil(() => document.hidden && probe.tracks[0]?.readyState === "ended");
  await otherTab.close();
  await driver.page.bringToFront();
  await assertFallbackPasses(driver, service, messages.error.paused);
});
