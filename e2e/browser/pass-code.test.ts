// Pass codes: where the field is offered, and that a spent code always yields its token.

import assert from "node:assert/strict";
import { test } from "node:test";
import { assertAccessible } from "./harness/axe.ts";
import { type PageDriver, createFixtures, messages } from "./harness/driver.ts";
import { launchChromium } from "./harness/launch.ts";

const { openPage } = createFixtures(await launchChromium());

/** Holds each `v1/pass` response back until the page receives a `release` event. */
function delayPassResponses({ page }: PageDriver): Promise<void> {
  return page.evaluate(() => {
    const originalFetch = fetch;
    const released = new Promise((resolve) => addEventListener("release", resolve));
    window.fetch = async (url, init) => {
      const response = await originalFetch(url, init);
      if (response.url.endsWith("v1/pass")) await released;
      return response;
    };
  });
}

test("with the allowance empty, a pass code works once, by keyboard alone", async (t) => {
  const contact = "mailto:help@shop.example";
  const { driver, service } = await openPage(t, {
    siteFlags: ["--allowance", "1", "--contact", contact],
  });
  const { page } = driver;
  await driver.passWithoutCamera();
  const code = service.createPassCode();

  async function pressTabUntil(selector: string, text = ""): Promise<void> {
    for (let pressCount = 0; pressCount < 10; pressCount++) {
      await page.keyboard.press("Tab");
      if (
        await page.evaluate(
          (s, text) => probe.queryAll(`${s}:focus`)[0]?.textContent.includes(text),
          selector,
          text,
        )
      )
        return;
    }
    assert.fail(`Tab never reaches ${selector}`);
  }
  async function enterCode(): Promise<void> {
    await page.reload();
    await pressTabUntil("[role=checkbox]");
    await page.keyboard.press("Space");
    await driver.waitForText(messages.intro_title);
    await pressTabUntil("button", messages.skip_camera);
    await page.keyboard.press("Enter");
    await driver.waitForText(messages.error.allowance_empty);
    await driver.waitForText("You can try again in ");
    await pressTabUntil(`a[href="${contact}"]`);
    await pressTabUntil("#code");
    await page.keyboard.type(`${code.toLowerCase()}\n`);
  }

  await enterCode();
  assert.equal((await service.verifyToken(await driver.waitForToken())).method, "pass");
  await enterCode();
  await driver.waitForText(messages.error.bad_code);
});

for (const [action, interrupt] of Object.entries({
  "submits twice": (driver: PageDriver) => driver.page.keyboard.press("Enter"),
  "goes to another screen": (driver: PageDriver) => driver.click(messages.start_camera),
  "closes the dialog": (driver: PageDriver) => driver.click(".close"),
})) {
  test(`a visitor who ${action} while a code is being sent gets the token from one request`, async (t) => {
    const { driver, service } = await openPage(t, { siteFlags: ["--allowance", "0"] });
    await delayPassResponses(driver);
    await driver.openDialog();
    await driver.click(messages.use_pass_code);
    await driver.page.type(">>> #code", `${service.createPassCode()}\n`);
    await interrupt(driver);
    await driver.page.evaluate(() => dispatchEvent(new Event("release")));
    assert.equal((await service.verifyToken(await driver.waitForToken())).method, "pass");
    assert.equal(driver.countRequests("v1/pass"), 1);
  });
}

test("a client that a CIDR rule denies is told so, and can use a pass code", async (t) => {
  const { driver, service } = await openPage(t, {
    siteFlags: ["--deny", "127.0.0.0/8", "--contact", "https://shop.example/help"],
    form: '<div class="gaptcha" data-sitekey="KEY" data-error-callback="onError"></div>',
    app: 'onError = probe.createSpy("error")',
  });
  await driver.openDialog();
  await driver.waitForText(messages.checkbox.blocked);
  await driver.waitForText(messages.contact);
  await assertAccessible(driver, "blocked");
  await driver.click(".close");
  assert.deepEqual(await driver.waitForCall("error"), ["rate_limited"]);
  await driver.openDialog();
  await driver.page.type(">>> #code", `${service.createPassCode()}\n`);
  assert.equal((await service.verifyToken(await driver.waitForToken())).method, "pass");
});
