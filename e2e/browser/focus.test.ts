// Keyboard focus: in the dialog on every screen, and inside the page's own modals.

import assert from "node:assert/strict";
import { test } from "node:test";
import { installFakeCamera } from "./harness/camera.ts";
import { type PageDriver, createFixtures, messages } from "./harness/driver.ts";
import { DEFAULT_CONTAINER, bundleApp } from "./harness/host-page.ts";
import { launchChromium } from "./harness/launch.ts";

const { openPage } = createFixtures(await launchChromium());

/** Returns the name of the focused element after each press. */
async function pressTab(driver: PageDriver, pressCount: number, isBackward = false) {
  const { keyboard } = driver.page;
  const names = [];
  if (isBackward) await keyboard.down("Shift");
  while (names.length < pressCount) {
    await keyboard.press("Tab");
    names.push(await driver.getFocusedName());
  }
  await keyboard.up("Shift");
  return names;
}

/** Asserts that Tab cycles from the heading through `stops` and the close button, both ways. */
async function assertTabCycle(driver: PageDriver, heading: string, stops: string[]): Promise<void> {
  await driver.waitForText(heading);
  assert.equal(await driver.getFocusedName(), heading);
  const cycle = [...stops, messages.close];
  assert.deepEqual(await pressTab(driver, 2 * cycle.length), [...cycle, ...cycle]);
  assert.deepEqual(await pressTab(driver, cycle.length, true), [
    ...stops.toReversed(),
    messages.close,
  ]);
}

test("focus enters the dialog, stays in it on every screen, and returns to the checkbox", async (t) => {
  const { driver } = await openPage(t, {
    difficulty: 500_000_000,
    beforeLoad: installFakeCamera,
  });
  const { page } = driver;
  const { start_camera, skip_camera, options, swap, more_time } = messages;
  // The camera screen is held at its first state, since no stream puzzle is needed for that.
  await page.evaluate(() => {
    navigator.mediaDevices.getUserMedia = () =>
      new Promise((_, reject) => addEventListener("deny", () => reject(new Error())));
  });
  assert.deepEqual(await pressTab(driver, 1), [messages.checkbox.label]);
  await page.keyboard.press("Space");
  await assertTabCycle(driver, messages.intro_title, [start_camera, skip_camera, options]);
  await driver.click(options);
  assert.deepEqual(await pressTab(driver, 3), [
    messages.variant.standard,
    more_time,
    messages.close,
  ]);
  await driver.click(start_camera);
  await assertTabCycle(driver, messages.camera_starting, [swap, more_time, skip_camera]);
  await page.evaluate(() => dispatchEvent(new Event("deny")));
  await assertTabCycle(driver, messages.camera_error_title, [skip_camera, messages.retry]);
  await driver.click(skip_camera);
  await assertTabCycle(driver, messages.checkbox.checking, []);
  await page.keyboard.press("Escape");
  await driver.waitForCleanup();
  assert.equal(await driver.getFocusedName(), messages.checkbox.label);
});

const HOST_MODALS = {
  "a Radix dialog": {
    main: '<div id="root" data-key="KEY"></div>',
    app: bundleApp(`
      import * as Dialog from "@radix-ui/react-dialog";
      import { createRoot } from "react-dom/client";
      const root = document.getElementById("root");
      createRoot(root).render(
        <Dialog.Root defaultOpen onOpenChange={probe.createSpy("closed")}>
          <Dialog.Portal>
            <Dialog.Content aria-describedby={undefined}>
              <Dialog.Title>Sign up</Dialog.Title>
              <form>
                <input aria-label="Name" />
                <div className="gaptcha" data-sitekey={root.dataset.key} />
              </form>
            </Dialog.Content>
          </Dialog.Portal>
        </Dialog.Root>,
      );`),
  },
  "focus-trap": {
    form: `<input aria-label="Name">${DEFAULT_CONTAINER}`,
    app: bundleApp(`
      import { createFocusTrap } from "focus-trap";
      createFocusTrap("#form", { onDeactivate: probe.createSpy("closed") }).activate();`),
  },
  "a native dialog": {
    main: `<dialog id="host"><form><input aria-label="Name">${DEFAULT_CONTAINER}</form></dialog>`,
    app: 'host.onclose = probe.createSpy("closed"); host.showModal()',
  },
};

for (const [name, options] of Object.entries(HOST_MODALS)) {
  test(`inside ${name}, Tab reaches the checkbox and Escape closes only the top dialog`, async (t) => {
    const { driver, service } = await openPage(t, { ...options, withoutCsp: true });
    const { page } = driver;
    const waitForPanel = (count: number) =>
      driver.waitUntil((count) => probe.queryAll(".panel").length === count, count);
    await driver.waitUntil(
      () => document.activeElement?.ariaLabel === "Name" && probe.queryAll(".box").length,
    );
    assert.deepEqual(await pressTab(driver, 1), [messages.checkbox.label]);
    assert.deepEqual(await pressTab(driver, 1, true), ["Name"]);
    await pressTab(driver, 1);
    await page.keyboard.press("Space");
    const stops = [messages.start_camera, messages.skip_camera, messages.options];
    await assertTabCycle(driver, messages.intro_title, stops);
    await page.keyboard.press("Escape");
    await waitForPanel(0);
    assert.equal(await driver.getFocusedName(), messages.checkbox.label);

    await driver.click(messages.checkbox.label);
    await driver.waitUntil(() => probe.queryAll(".panel")[0]?.getAnimations().length === 0);
    await driver.click(messages.skip_camera);
    assert.ok((await service.verifyToken(await driver.waitForToken())).success);
    assert.deepEqual(await page.evaluate(() => probe.calls), []);
    await page.keyboard.press("Escape");
    await driver.waitForCall("closed");
  });
}
