import assert from "node:assert/strict";
import { test } from "node:test";
import { bundleApp } from "./harness/host-page.ts";
import { installFakeCamera } from "./harness/camera.ts";
import { launchChromium } from "./harness/launch.ts";
import { createFixtures, messages } from "./harness/driver.ts";

const { openPage } = createFixtures(await launchChromium());
const app = bundleApp('import "./wrappers.tsx"');

for (const name of [
  "react-google-recaptcha",
  "@hcaptcha/react-hcaptcha",
  "@marsidev/react-turnstile",
]) {
  test(`${name} mounts, solves, resets and unmounts`, async (t) => {
    const { driver, service } = await openPage(t, {
      script: false,
      form: '<div id="root"></div>',
      app,
      steps: "chase",
      beforeLoad: installFakeCamera,
    });
    const { page } = driver;
    await page.evaluate((...args) => mountWrapper(...args), name, service.url, service.sitekey);
    await driver.passWithoutCamera();
    const [token] = (await driver.waitForCall("token")) as [string];
    const { height } = await page.$eval("gaptcha-widget", (host) => ({
      height: host.clientHeight,
    }));
    assert.equal(height, 65, "the checkbox does not fit Turnstile's box");
    assert.equal((await service.verifyToken(`${token}x`)).success, false);
    assert.equal((await service.verifyToken(token.padEnd(1 << 20, "A"))).success, false);
    assert.equal((await service.verifyToken(token)).success, true);
    assert.equal((await service.verifyToken(token)).success, false);

    await page.evaluate(() => mounted.reset());
    await driver.waitUntil(() => probe.queryAll("[aria-checked=false]").length === 1);
    await driver.startCamera();
    await driver.waitForText(messages.chase);
    await page.evaluate(() => mounted.unmount());
    await driver.waitForCleanup();
    assert.deepEqual(
      driver.requests.filter((url) => !url.startsWith(service.url) && !url.startsWith(page.url())),
      [],
    );
  });
}
