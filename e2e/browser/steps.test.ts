// Prompts, the chase and the visitor's choices, with a still of a real hand that the test moves.

import assert from "node:assert/strict";
import { test } from "node:test";
import { TWO_CAMERA_FLAGS, installFakeCamera } from "./harness/camera.ts";
import { launchChromium } from "./harness/launch.ts";
import { type PageDriver, createFixtures, messages } from "./harness/driver.ts";

const { openPage } = createFixtures(await launchChromium(...TWO_CAMERA_FLAGS));

const waitForVariant = (driver: PageDriver) =>
  driver.waitUntil(() => probe.sentMessages.find((message) => message.type === "start")?.variant);

/** Where an element's centre is on the screen, as fractions of the preview. */
function waitForPosition(driver: PageDriver, selector: string): Promise<[number, number]> {
  return driver.waitUntil((selector) => {
    const [stage, element] = [".stage", selector].map((query) =>
      probe.queryAll(query)[0]?.getBoundingClientRect(),
    );
    if (!stage || !element?.width) return undefined;
    return [
      (element.x + element.width / 2 - stage.x) / stage.width,
      (element.y + element.height / 2 - stage.y) / stage.height,
    ] as [number, number];
  }, selector);
}

test("the preview is mirrored and inline, the frames are not mirrored, and the drawing is on the hand", async (t) => {
  const { driver } = await openPage(t, {
    steps: "two@0.2:0.52",
    beforeLoad: installFakeCamera,
    lang: "ar",
  });
  await driver.openDialog();
  await driver.click(".primary");
  // The hand is on the camera's left, so a mirror shows it on the right, also in Arabic.
  const [[handX], [ringX, ringY]] = [
    await waitForPosition(driver, ".bones"),
    await waitForPosition(driver, ".rim"),
  ];
  assert.ok(handX > 0.7, `the hand is drawn at ${handX}`);
  assert.ok(
    Math.hypot(ringX - 0.8, ringY - 0.52) < 0.02,
    `the ring is drawn at ${ringX}, ${ringY}`,
  );
  const video = await driver.page.evaluate(() => {
    const element = probe.queryAll("video")[0] as HTMLVideoElement;
    return {
      scale: getComputedStyle(element).scale,
      inline: element.playsInline,
      muted: element.muted,
    };
  });
  assert.deepEqual(video, { scale: "-1 1", inline: true, muted: true });
});

test("a phone that is rotated mid-challenge continues, with upright frames", async (t) => {
  const { driver } = await openPage(t, { steps: "chase", beforeLoad: installFakeCamera });
  await driver.startCamera();
  await driver.waitForText(messages.chase);
  await driver.page.setViewport({ width: 360, height: 740 });
  await driver.page.evaluate(() => Object.assign(fakeCamera.canvas, { width: 480, height: 640 }));
  await driver.waitUntil(async () => {
    const { width, height } = await createImageBitmap(probe.frames.at(-1) as Blob);
    const [, , viewWidth, viewHeight] =
      probe.queryAll(".overlay")[0]?.getAttribute("viewBox")?.split(" ").map(Number) ?? [];
    return width / height === 0.75 && viewWidth === 1 && viewHeight === 4 / 3 && probe.hand;
  });
  await driver.waitForText(messages.chase);
  assert.equal(await driver.page.evaluate(() => probe.sockets.length), 1);
});

test("a fingertip that follows the rabbit on the screen passes the chase", async (t) => {
  const { driver, service } = await openPage(t, { steps: "chase", beforeLoad: installFakeCamera });
  await driver.page.evaluate(() => (fakeCamera.scale = 0.6));
  await driver.startCamera();
  await driver.waitForText(messages.chase);
  assert.equal(await driver.page.evaluate(() => probe.queryAll(".overlay .animal").length), 5); // With the carrot.
  await driver.waitUntil(() => {
    const tip = probe.hand?.[8];
    if (!tip) return false;
    const [tipX, tipY] = [640 - tip[0] * 480, tip[1] * 480];
    setInterval(() => {
      const [stage, rabbit] = [".stage", ".halo"].map((query) =>
        probe.queryAll(query)[0]?.getBoundingClientRect(),
      );
      if (!stage || !rabbit) return;
      const x = (rabbit.x + rabbit.width / 2 - stage.x) / stage.width;
      const y = (rabbit.y + rabbit.height / 2 - stage.y) / stage.height;
      fakeCamera.offset = [640 * (1 - x) - tipX, 480 * y - tipY];
    }, 30);
    return true;
  });
  assert.equal((await service.verifyToken(await driver.waitForToken())).method, "gesture");
});

test("the chase can be swapped for still steps", async (t) => {
  const { driver } = await openPage(t, { steps: "chase", beforeLoad: installFakeCamera });
  await driver.startCamera();
  await driver.click(messages.chase_swap);
  await driver.waitUntil(
    () => probe.progress?.prompt?.kind === "pose" && probe.queryAll(".steps i").length > 1,
  );
  assert.equal(
    await driver.page.evaluate(() => probe.queryAll(".halo")[0]?.getBoundingClientRect().width),
    0,
  );
});

test("a movement's prompt moves", async (t) => {
  const { driver } = await openPage(t, { steps: "open_twice", beforeLoad: installFakeCamera });
  await driver.startCamera();
  await driver.waitForText(messages.movement.open_twice);
  for (const folded of [1, 0, 1]) {
    await driver.waitUntil(
      (folded) =>
        Math.round(Number(probe.queryAll(".figure .shade")[0]?.getAttribute("opacity"))) === folded,
      folded,
    );
  }
});

test("a gesture can be swapped, and more time requested", async (t) => {
  const { driver } = await openPage(t, { steps: "chase", beforeLoad: installFakeCamera });
  await driver.startCamera();
  await driver.waitForText(messages.chase);
  const deadline = await driver.waitUntil(() => probe.progress?.deadline);
  await driver.click(messages.more_time);
  await driver.waitUntil((previous) => (probe.progress?.deadline ?? 0) > previous, deadline);

  await driver.page.evaluate(() => (fakeCamera.isCovered = true));
  await driver.waitForText(messages.hint.too_dark);
  await driver.click(messages.chase_swap);
  const steps = await driver.waitUntil(
    () => probe.progress?.prompt?.kind === "pose" && probe.progress.steps,
  );
  await driver.click(messages.swap);
  await driver.waitUntil((previous) => (probe.progress?.steps ?? 0) > Number(previous), steps);
});

test("prefers-reduced-motion selects still steps", async (t) => {
  const { driver } = await openPage(t, { beforeLoad: installFakeCamera });
  await driver.page.emulateMediaFeatures([{ name: "prefers-reduced-motion", value: "reduce" }]);
  await driver.startCamera();
  assert.equal(await waitForVariant(driver), "still");
});

test("poses alone and more time can be chosen before the camera starts", async (t) => {
  const { driver } = await openPage(t, { beforeLoad: installFakeCamera });
  await driver.openDialog();
  for (const choice of [
    messages.options,
    messages.variant.poses,
    messages.more_time,
    messages.start_camera,
  ])
    await driver.click(choice);
  assert.equal(await waitForVariant(driver), "poses");
  await driver.waitUntil(() => probe.sentMessages.some((message) => message.type === "more_time"));
});

test("another camera can be chosen, and the first is released", async (t) => {
  const { driver } = await openPage(t);
  await driver.startCamera();
  await driver.waitUntil(() => probe.frames.length);
  const other = await driver.waitUntil(() =>
    probe.queryAll("option:not(:checked)")[0]?.getAttribute("value"),
  );
  await driver.page.select(">>> select", other);
  await driver.waitUntil(
    (id) => probe.tracks[1]?.getSettings().deviceId === id && probe.sockets.length === 2,
    other,
  );
  assert.equal(await driver.page.evaluate(() => probe.tracks[0]?.readyState), "ended");
});
