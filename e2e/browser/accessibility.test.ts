// axe-core and the layout on every screen. With SCREENSHOTS=DIR, each screen is also saved there.

import assert from "node:assert/strict";
import { test } from "node:test";
import arabic from "../../widget/src/lang/ar.json" with { type: "json" };
import german from "../../widget/src/lang/de.json" with { type: "json" };
import { assertAccessible } from "./harness/axe.ts";
import { TWO_CAMERA_FLAGS, installFakeCamera } from "./harness/camera.ts";
import { type PageDriver, createFixtures, messages } from "./harness/driver.ts";
import { launchChromium } from "./harness/launch.ts";
import { startService } from "./harness/service.ts";

const { openTab, openPage } = createFixtures(await launchChromium(...TWO_CAMERA_FLAGS));

const TRANSLATIONS = { en: messages, ar: arabic, de: german };
/** A desktop, a phone in portrait, and two phones in landscape. German has long texts. */
const DISPLAYS = [
  { width: 1280, height: 800, scheme: "light", lang: "en" },
  { width: 360, height: 700, scheme: "dark", lang: "en" },
  { width: 360, height: 700, scheme: "light", lang: "ar" },
  { width: 844, height: 340, scheme: "dark", lang: "ar" },
  { width: 568, height: 320, scheme: "light", lang: "de" },
] as const;
type DisplayConfig = (typeof DISPLAYS)[number];

async function emulateDisplay({ page }: PageDriver, { width, height, scheme }: DisplayConfig) {
  await page.setViewport({ width, height });
  await page.emulateMediaFeatures([{ name: "prefers-color-scheme", value: scheme }]);
}

/** The controls that cannot be seen without scrolling the dialog. */
const findClippedControls = ({ page }: PageDriver) =>
  page.evaluate(() => {
    const bottom = probe.queryAll("dialog")[0]?.getBoundingClientRect().bottom ?? Infinity;
    return probe
      .queryAll("dialog :is(button,summary,select,a,#code,.stage)")
      .filter((control) => control.getBoundingClientRect().bottom > Math.min(bottom, innerHeight))
      .map((control) => control.outerHTML);
  });

for (const display of DISPLAYS) {
  const displayName = Object.values(display).join("-");
  test(`every screen passes axe and shows all of its controls: ${displayName}`, async (t) => {
    const texts = TRANSLATIONS[display.lang];
    const { driver, service } = await openPage(t, {
      steps: "chase",
      lang: display.lang,
      siteFlags: ["--allowance", "1", "--contact", "https://shop.example/help"],
      beforeLoad: installFakeCamera,
    });
    const { page } = driver;
    const checkScreen = async (name: string, expectedText: string) => {
      await driver.waitForText(expectedText);
      await assertAccessible(driver, `${displayName}-${name}`);
      if (name !== "options") assert.deepEqual(await findClippedControls(driver), [], name);
    };
    await emulateDisplay(driver, display);
    if (display.width < display.height)
      await page.evaluate(() => Object.assign(fakeCamera.canvas, { width: 480, height: 640 }));
    await checkScreen("checkbox", texts.checkbox.label);
    await page.setOfflineMode(true);
    await driver.click(texts.checkbox.label);
    await checkScreen("checkbox-offline", texts.checkbox.offline);
    await page.setOfflineMode(false);

    await driver.openDialog();
    await checkScreen("intro", texts.intro_title);
    await driver.click(texts.options);
    await driver.click(texts.more_time);
    await checkScreen("options", texts.variant.poses);
    await page.evaluate(() => (fakeCamera.isCovered = true));
    await driver.click(texts.start_camera);
    await checkScreen("hint", texts.hint.too_dark);
    await page.evaluate(() => (fakeCamera.isCovered = false));
    await checkScreen("chase", texts.chase);
    await page.evaluate(() => (fakeCamera.isCovered = true));
    await driver.click(texts.chase_swap);
    await checkScreen("pose", texts.swap);
    await page.evaluate(() => probe.tracks[0]?.dispatchEvent(new Event("ended")));
    await checkScreen("error", texts.error.stopped);

    // The redeem request, and then the success screen's timer, wait for a `next` event.
    await page.evaluate(() => {
      const [originalFetch, startTimer] = [fetch, setTimeout];
      const waitForNext = () => new Promise((resolve) => addEventListener("next", resolve));
      Object.assign(window, {
        fetch: (url: string, init: RequestInit) =>
          url.endsWith("redeem")
            ? (probe.createSpy("solved")(),
              waitForNext().then(() => originalFetch(url, { ...init, signal: null })))
            : originalFetch(url, init),
        setTimeout: (callback: () => void, ms: number) =>
          ms === 700 ? void waitForNext().then(callback) : startTimer(callback, ms),
      });
    });
    await driver.click(texts.skip_camera);
    await driver.waitForCall("solved");
    await checkScreen("work", texts.working);
    await page.evaluate(() => dispatchEvent(new Event("next")));
    await checkScreen("success", texts.checkbox.verified);
    await page.evaluate(() => dispatchEvent(new Event("next")));
    await driver.waitForToken();
    await checkScreen("checkbox-verified", texts.checkbox.verified);

    await page.evaluate(() => gaptcha.reset());
    await driver.openDialog();
    await driver.click(texts.skip_camera);
    await checkScreen("allowance", texts.error.allowance_empty);
    await page.type(">>> #code", "nonsense\n");
    await checkScreen("bad-code", texts.error.bad_code);

    await page.evaluate(
      (sitekey) => gaptcha.render(".gaptcha", { sitekey, require: "gesture" }),
      service.sitekey,
    );
    await driver.openDialog();
    await driver.click(texts.use_pass_code);
    await checkScreen("pass-code", texts.pass_code_help);
  });
}

for (const display of DISPLAYS.slice(0, 2)) {
  test(`the demo's illustration plays, is labelled and sends no request: ${display.width} px`, async (t) => {
    const service = await startService(t);
    const driver = await openTab(t);
    await emulateDisplay(driver, display);
    await driver.page.goto(service.url);
    await driver.waitForText("Illustration");
    await driver.waitUntil(
      (prompt) => probe.queryAll(".prompt h2")[0]?.textContent === prompt,
      messages.pose.two,
    );
    await driver.click("Pause");
    await assertAccessible(driver, `${display.width}-demo`);
    assert.ok(!driver.requests.some((url) => url.includes("/v1/")));
    assert.deepEqual(
      await driver.page.evaluate(() => [probe.tracks.length, gaptcha.getResponse()]),
      [0, ""],
    );

    await driver.passWithoutCamera();
    await driver.waitForToken();
    await driver.click("Send");
    await driver.waitForText("The token was accepted");
    await assertAccessible(driver, `${display.width}-demo-result`);
  });
}

test("prompts and hints are in live regions, each written once", async (t) => {
  const { driver } = await openPage(t, { steps: "chase", beforeLoad: installFakeCamera });
  await driver.page.evaluate(() => (fakeCamera.isCovered = true));
  await driver.startCamera();
  await driver.waitUntil(
    (hint) => probe.queryAll("dialog [role=status]")[0]?.textContent === hint,
    messages.hint.too_dark,
  );
  const frameCount = await driver.page.evaluate(() => {
    const region = probe.queryAll("[aria-live=assertive]")[0] as HTMLElement;
    new MutationObserver(() =>
      probe.createSpy("announced")(region.innerText.replace(/\s+/g, " ")),
    ).observe(region, { childList: true, subtree: true });
    fakeCamera.isCovered = false;
    return probe.frames.length;
  });
  await driver.waitForCall("announced");
  await driver.waitUntil((previous) => probe.frames.length > previous + 12, frameCount);
  assert.deepEqual(await driver.page.evaluate(() => probe.calls), [
    ["announced", `Step 1 of 1 ${messages.chase}`],
  ]);
});
