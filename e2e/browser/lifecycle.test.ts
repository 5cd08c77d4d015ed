// The widget follows its container through swaps, snapshots, morphs and hiding, with the real
// Turbo and htmx.

import assert from "node:assert/strict";
import { test } from "node:test";
import { installFakeCamera } from "./harness/camera.ts";
import { type PageDriver, createFixtures, messages } from "./harness/driver.ts";
import { DEFAULT_CONTAINER, bundleApp } from "./harness/host-page.ts";
import { launchChromium } from "./harness/launch.ts";
import type { TestService } from "./harness/service.ts";

const { openPage } = createFixtures(await launchChromium());

const WORK_MODE = ["--mode", "work"];
const FORM = `<form>${DEFAULT_CONTAINER}</form>`;
const TURBO = bundleApp('import "@hotwired/turbo"');
const HTMX = bundleApp('import htmx from "htmx.org"; window.htmx = htmx');
const MORPH_META = '<meta name="turbo-refresh-method" content="morph">';

/** Asserts that the page has one unchecked widget with an empty field, and that it works. */
async function assertFreshWidget(driver: PageDriver, service: TestService): Promise<void> {
  await driver.waitUntil(() => probe.queryAll("[aria-checked=false]").length === 1);
  assert.deepEqual(
    await driver.page.$$eval("textarea", (fields) => fields.map((field) => field.value)),
    [""],
  );
  await driver.click(messages.checkbox.label);
  assert.ok((await service.verifyToken(await driver.waitForToken())).success);
}

function refreshWithMorph({ page }: PageDriver): Promise<unknown> {
  return page.evaluate(`new Promise((resolve) => {
    addEventListener("turbo:load", resolve, { once: true });
    Turbo.visit(location.href, { action: "replace" });
  }).then(() => {})`);
}

test("Turbo: a visit renders the widget, and Back restores a working one without the old token", async (t) => {
  const { driver, service } = await openPage(t, {
    siteFlags: WORK_MODE,
    app: TURBO,
    head: "",
    withoutCsp: true,
    main: '<a href="/form">Sign up</a>',
    routes: { "/form": `${FORM}<a href="/done">Next</a>`, "/done": "Done" },
  });
  await driver.click("Sign up");
  await assertFreshWidget(driver, service);
  await driver.click("Next");
  await driver.waitForText("Done");
  await driver.page.evaluate(() => history.back());
  await assertFreshWidget(driver, service);
  assert.deepEqual([driver.countRequests("api.js"), driver.countRequests("/form")], [1, 1]);
});

test("Turbo: a snapshot of an explicitly rendered widget keeps its id and callback", async (t) => {
  const { driver, service } = await openPage(t, {
    siteFlags: WORK_MODE,
    script: "api.js?render=explicit",
    app: TURBO,
    head: "",
    withoutCsp: true,
    main: '<form><div id="captcha"></div></form><a href="/done">Next</a>',
    routes: { "/done": "Done" },
  });
  const id = await driver.page.evaluate(
    (sitekey) => gaptcha.render("captcha", { sitekey, callback: probe.createSpy("token") }),
    service.sitekey,
  );
  await assertFreshWidget(driver, service);
  await driver.click("Next");
  await driver.waitForText("Done");
  await driver.page.evaluate(() => history.back());
  await assertFreshWidget(driver, service);
  const [token] = await driver.waitForCall("token", 1);
  assert.equal(await driver.page.evaluate((id) => gaptcha.getResponse(id), id), token);
});

test("Turbo: a morph keeps an unspent token, and drops a spent one", async (t) => {
  const options = { siteFlags: WORK_MODE, app: TURBO, head: MORPH_META, withoutCsp: true };
  const { driver, service } = await openPage(t, options);
  await driver.click(messages.checkbox.label);
  const token = await driver.waitForToken();
  await Promise.all([
    driver.page.waitForResponse((response) => response.url().endsWith("v1/renew")),
    refreshWithMorph(driver),
  ]);
  assert.equal(await driver.waitForToken(), token);
  assert.ok((await service.verifyToken(token)).success);
  await refreshWithMorph(driver);
  await assertFreshWidget(driver, service);
});

test("Turbo: a morph does not interrupt a running challenge", async (t) => {
  const { driver, service } = await openPage(t, {
    app: TURBO,
    head: MORPH_META,
    withoutCsp: true,
    steps: "chase",
    beforeLoad: installFakeCamera,
  });
  await driver.startCamera();
  await driver.waitForText(messages.chase);
  await refreshWithMorph(driver);
  await driver.waitUntil(
    () =>
      probe.queryAll("dialog:modal").length &&
      !(probe.queryAll("video")[0] as HTMLVideoElement).paused,
  );
  assert.deepEqual(
    await driver.page.evaluate(() => probe.tracks.map((track) => track.readyState)),
    ["live"],
  );
  await driver.click(messages.skip_camera);
  assert.ok((await service.verifyToken(await driver.waitForToken())).success);
  assert.equal(await driver.getFocusedName(), messages.checkbox.label);
});

for (const swap of ["innerHTML", "innerMorph"]) {
  test(`htmx: a form that is swapped in by ${swap}, then swapped again, has a working widget`, async (t) => {
    const { driver, service } = await openPage(t, {
      siteFlags: WORK_MODE,
      app: HTMX,
      withoutCsp: true,
      main: `<button hx-get="/form" hx-select="form" hx-target="#target" hx-swap="${swap}">Load</button><div id="target"></div>`,
      routes: { "/form": FORM },
    });
    for (let round = 0; round < 2; round++) {
      await driver.click("Load");
      await assertFreshWidget(driver, service);
    }
  });
}

for (const [name, markup] of Object.entries({
  container: DEFAULT_CONTAINER,
  "bound button": '<button class="gaptcha" data-sitekey="KEY" data-callback="isNaN">Send</button>',
})) {
  test(`a ${name} that is restored from HTML, as by a history cache, loses the old token`, async (t) => {
    const { driver, service } = await openPage(t, { siteFlags: WORK_MODE, form: markup });
    const oldToken = await driver.page.evaluate(() => gaptcha.execute());
    const fieldValues = await driver.page.evaluate(async () => {
      const main = document.querySelector("main") as HTMLElement;
      const snapshot = main.innerHTML;
      main.innerHTML = snapshot;
      await Promise.resolve();
      return [...document.querySelectorAll("textarea")].map((field) => field.value);
    });
    assert.deepEqual(fieldValues, [""]);
    await driver.click(name === "container" ? messages.checkbox.label : "Send");
    const token = await driver.waitForToken();
    assert.ok(token !== oldToken && (await service.verifyToken(token)).success);
  });
}

test("a morph into another form drops the token, and one into other content drops the widget", async (t) => {
  const { driver, service } = await openPage(t, { siteFlags: WORK_MODE });
  await driver.page.evaluate(() => gaptcha.execute());
  await driver.page.$eval(".gaptcha", (container) => {
    container.setAttribute("data-action", "delete");
    container.replaceChildren();
  });
  await driver.waitUntil(() => probe.queryAll("[aria-checked=false]").length);
  const token = await driver.page.evaluate(() => gaptcha.execute());
  assert.equal((await service.verifyToken(token)).action, "delete");

  await driver.page.$eval(".gaptcha", (container) => {
    container.removeAttribute("data-sitekey");
    container.replaceChildren("Thank you");
  });
  await driver.waitForCleanup();
  assert.equal(
    await driver.page.$eval(".gaptcha", (container) => container.innerHTML),
    "Thank you",
  );
});

test("remove is not undone by implicit rendering, and detached widgets are not kept without bound", async (t) => {
  const { driver } = await openPage(t);
  const hostCounts = await driver.page.evaluate(async () => {
    const template = document.querySelector(".gaptcha")?.cloneNode() as HTMLElement;
    gaptcha.remove();
    const containers: Element[] = [];
    for (let count = 0; count < 30; count++) {
      const container = document.body.appendChild(template.cloneNode() as HTMLElement);
      containers.push(container);
      await Promise.resolve();
      container.remove();
    }
    return [document, containers[0], containers[29]].map(
      (parent) => parent?.querySelectorAll("gaptcha-widget").length,
    );
  });
  assert.deepEqual(hostCounts, [0, 0, 1]);
});

for (const [name, hideForm] of Object.entries({
  "display: none": () => document.querySelector("form")?.setAttribute("hidden", ""),
  "a closed details": () => document.querySelector("details")?.removeAttribute("open"),
})) {
  test(`the dialog stays usable when the form is hidden by ${name} mid-challenge`, async (t) => {
    const { driver, service } = await openPage(t, {
      main: `<details open><summary>Form</summary>${FORM}</details>`,
      steps: "chase",
      beforeLoad: installFakeCamera,
    });
    await driver.startCamera();
    await driver.waitForText(messages.chase);
    await driver.page.evaluate(hideForm);
    await driver.waitUntil(() => probe.queryAll("dialog:modal")[0]?.checkVisibility());
    await driver.click(messages.skip_camera);
    assert.ok((await service.verifyToken(await driver.waitForToken())).success);
    await driver.waitForCleanup({ timerCount: 1 });
  });
}
