// Pages written for reCAPTCHA, hCaptcha and Turnstile, with only the script's URL changed.

import assert from "node:assert/strict";
import { test } from "node:test";
import { bundleApp } from "./harness/host-page.ts";
import { launchChromium } from "./harness/launch.ts";
import { createFixtures, messages } from "./harness/driver.ts";

const { openPage } = createFixtures(await launchChromium());

/** A site that gives tokens without a dialog, for tests of what comes before and after. */
const INVISIBLE_FLAGS = ["--mode", "work"];
const KEY = 'const sitekey = document.querySelector("[data-key]").dataset.key;';

const VENDOR_PROFILES = [
  { script: "api.js", globalName: "gaptcha", className: "gaptcha", id: "string" },
  { script: "recaptcha/api.js", globalName: "grecaptcha", className: "g-recaptcha", id: "number" },
  { script: "1/api.js", globalName: "hcaptcha", className: "h-captcha", id: "string" },
  {
    script: "turnstile/v0/api.js",
    globalName: "turnstile",
    className: "cf-turnstile",
    id: "string",
  },
];

for (const { script, globalName, className, id } of VENDOR_PROFILES) {
  test(`${globalName}: markup renders under a prefix, and a callback is looked up late`, async (t) => {
    const { driver, service } = await openPage(t, {
      script,
      siteFlags: INVISIBLE_FLAGS,
      serveFlags: ["--path-prefix", "/captcha"],
      form: `<div class="${className}" data-sitekey="KEY" data-callback="late" data-action="login" data-cdata="a-1"></div>`,
    });
    await driver.page.evaluate('late = probe.createSpy("token")');
    await driver.click(messages.checkbox.label);
    const token = await driver.waitForToken(`${className}-response`);
    assert.deepEqual(await driver.waitForCall("token"), [token]);
    assert.equal(await driver.page.evaluate(`${globalName}.getResponse()`), token);
    const { success, action, cdata } = await service.verifyToken(token);
    assert.deepEqual({ success, action, cdata }, { success: true, action: "login", cdata: "a-1" });
  });

  test(`${globalName}: two explicit widgets keep their own ids, tokens and resets`, async (t) => {
    const { driver } = await openPage(t, {
      script: `${script}?render=explicit&onload=start`,
      siteFlags: INVISIBLE_FLAGS,
      form: `<div class="${className}" data-sitekey="KEY"></div><div id="a" data-key="KEY"></div><div id="b"></div>`,
      app: `${KEY} start = () => (ids = ["a", "#b"].map((at) => ${globalName}.render(at, { sitekey, callback: probe.createSpy(at) })))`,
    });
    const { page } = driver;
    const getResponses = () => page.evaluate(`ids.map((id) => ${globalName}.getResponse(id))`);
    await driver.click(messages.checkbox.label, 1);
    const [token] = await driver.waitForCall("#b");
    assert.deepEqual(await getResponses(), ["", token]);
    assert.equal(await page.evaluate("typeof ids[0]"), id);
    assert.equal(await page.evaluate(() => probe.queryAll("[role=checkbox]").length), 2);
    const elementIds = await page.$$eval("[id]", (all) => all.map((element) => element.id));
    assert.equal(new Set(elementIds).size, elementIds.length);

    await page.evaluate(`${globalName}.reset(ids[0])`);
    assert.deepEqual(await getResponses(), ["", token]);
    await page.evaluate(`${globalName}.reset(ids[1]); ${globalName}.remove(ids[0])`);
    assert.deepEqual(await getResponses(), ["", ""]);
    assert.equal(await page.evaluate(() => probe.queryAll("[aria-checked=false]").length), 1);
    await driver.waitForCleanup();
  });
}

test("reCAPTCHA: a bound button opens the dialog and calls back, and does not submit the form", async (t) => {
  const { driver, service } = await openPage(t, {
    script: "recaptcha/api.js",
    form: '<button class="g-recaptcha" data-sitekey="KEY" data-callback="onSubmit">Order</button>',
    app: 'onSubmit = probe.createSpy("token")',
  });
  await driver.click("Order");
  await driver.click(messages.skip_camera);
  const [token] = await driver.waitForCall("token");
  assert.equal(await driver.waitForToken("g-recaptcha-response"), token);
  assert.ok((await service.verifyToken(token as string)).success);
  assert.ok(!driver.page.url().includes("sent"));
});

test("a bound button without a callback submits its form with the token", async (t) => {
  const { driver, service } = await openPage(t, {
    siteFlags: INVISIBLE_FLAGS,
    form: '<button class="gaptcha" data-sitekey="KEY" name="do" value="order">Order</button>',
  });
  await driver.click("Order");
  const query = new URLSearchParams(await driver.waitUntil(() => location.search));
  assert.equal(query.get("do"), "order");
  assert.ok((await service.verifyToken(query.get("gaptcha-response") ?? "")).success);
});

test("reCAPTCHA v3: execute gives a token with a score, and each call its own", async (t) => {
  const { driver, service } = await openPage(t, {
    script: "recaptcha/api.js?render=KEY",
    siteFlags: INVISIBLE_FLAGS,
    form: '<i data-key="KEY"></i>',
    app: `${KEY} requestToken = () => new Promise(grecaptcha.ready).then(() => grecaptcha.execute(sitekey, { action: "shop/pay" }))`,
  });
  for (let round = 0; round < 2; round++) {
    const { success, action, score } = await service.verifyToken(
      (await driver.page.evaluate("requestToken()")) as string,
    );
    assert.deepEqual(
      { success, action, score: typeof score },
      { success: true, action: "shop/pay", score: "number" },
    );
  }
  const sequential = [
    await driver.page.evaluate("requestToken()"),
    await driver.page.evaluate("requestToken()"),
  ];
  for (const token of sequential) assert.ok((await service.verifyToken(token as string)).success);

  const concurrent =
    'Promise.all(["a", "a", "b"].map((action) => grecaptcha.execute(sitekey, { action })))';
  const tokens = (await driver.page.evaluate(concurrent)) as string[];
  const responses = await Promise.all(tokens.map((token) => service.verifyToken(token)));
  assert.deepEqual(
    responses.map(({ success, action }) => success && action),
    ["a", "a", "b"],
  );
});

test("reCAPTCHA: ready calls that were queued before the script loaded are run", async (t) => {
  const { driver, service } = await openPage(t, {
    script: false,
    app: 'grecaptcha = {}; ___grecaptcha_cfg = { fns: [() => probe.createSpy("ready")(typeof grecaptcha.render)] }',
  });
  await driver.page.addScriptTag({ url: `${service.url}recaptcha/api.js` });
  assert.deepEqual(await driver.waitForCall("ready"), ["function"]);
});

test("hCaptcha: async execute rejects when the dialog is closed, then resolves", async (t) => {
  const { driver, service } = await openPage(t, {
    script: "1/api.js",
    form: '<div hidden><div class="h-captcha" data-sitekey="KEY" data-size="invisible" data-open-callback="opened" data-close-callback="closed_"></div></div>',
    app: `opened = probe.createSpy("open"); closed_ = probe.createSpy("close");
      requestToken = () => void hcaptcha.execute({ async: true }).then(probe.createSpy("done"), probe.createSpy("failed"))`,
  });
  await driver.page.evaluate("requestToken()");
  await driver.waitForCall("open");
  await driver.page.keyboard.press("Escape");
  await driver.waitForCall("close");
  assert.deepEqual(await driver.waitForCall("failed"), ["challenge-closed"]);

  await driver.page.evaluate("requestToken()");
  await driver.click(messages.skip_camera);
  const [{ response }] = (await driver.waitForCall("done")) as [{ response: string }];
  assert.equal(await driver.waitForToken("g-recaptcha-response"), response);
  assert.ok((await service.verifyToken(response)).success);
});

test("Turnstile: execution waits for execute, with cData and a field of the page's naming", async (t) => {
  const { driver, service } = await openPage(t, {
    script: "turnstile/v0/api.js?render=explicit",
    siteFlags: INVISIBLE_FLAGS,
    form: '<div id="box" data-key="KEY"></div>',
    app: `${KEY} turnstile.ready(() => turnstile.render("#box", { sitekey, execution: "execute", appearance: "execute", cData: "cart-7", "response-field-name": "proof" }))`,
  });
  assert.equal(await driver.page.$eval("#box", (box) => box.clientHeight), 0);
  await driver.page.evaluate('void turnstile.execute("#box")');
  assert.equal((await service.verifyToken(await driver.waitForToken("proof"))).cdata, "cart-7");
});

test("Turnstile: an invisible widget starts automatically, and again after a reset", async (t) => {
  const { driver, service } = await openPage(t, {
    script: "turnstile/v0/api.js",
    siteFlags: INVISIBLE_FLAGS,
    form: '<div class="cf-turnstile" data-sitekey="KEY" data-size="invisible"></div>',
  });
  for (let round = 0; round < 2; round++) {
    assert.ok(
      (await service.verifyToken(await driver.waitForToken("cf-turnstile-response"))).success,
    );
    await driver.page.evaluate("turnstile.reset()");
  }
});

test("an ignored execute and a callback that throws leave nothing stuck or unhandled", async (t) => {
  const { driver } = await openPage(t, {
    form: '<div class="gaptcha" data-sitekey="KEY" data-callback="broken"></div>',
    app: 'broken = () => { throw new Error("the page\'s own bug") }',
  });
  await driver.page.evaluate(() => void gaptcha.execute());
  await driver.click(".close");
  await driver.passWithoutCamera();
  await driver.waitForToken();
  const errors = await driver.page.evaluate(() => probe.errors.splice(0));
  assert.equal(errors.length, 1);
  assert.doesNotMatch(errors.join(), /unhandled/);
});

test("a wrong site key is reported to the visitor and to the page", async (t) => {
  const { driver } = await openPage(t, {
    form: '<div class="gaptcha" data-sitekey="nonsense" data-error-callback="onError"></div>',
    app: 'onError = probe.createSpy("error")',
  });
  await driver.click(messages.checkbox.label);
  await driver.waitForText(messages.checkbox.misconfigured);
  assert.deepEqual(await driver.waitForCall("error"), ["unknown_site"]);
});

test("a script that is included twice renders one widget", async (t) => {
  const { driver, service } = await openPage(t, { siteFlags: INVISIBLE_FLAGS });
  await driver.click(messages.checkbox.label);
  const token = await driver.waitForToken();
  await driver.page.addScriptTag({ url: `${service.url}api.js` });
  assert.equal(await driver.page.evaluate(() => gaptcha.getResponse()), token);
  assert.equal(await driver.page.evaluate(() => probe.queryAll("[role=checkbox]").length), 1);
});

test("reCAPTCHA v3: two execute calls without an action each get a token that verifies", async (t) => {
  const { driver, service } = await openPage(t, {
    script: "recaptcha/api.js?render=KEY",
    siteFlags: INVISIBLE_FLAGS,
    form: "",
  });
  const call = `grecaptcha.execute("${service.sitekey}")`;
  const tokens = await driver.page.evaluate(
    `(async () => [await ${call}, await ${call}, ...(await Promise.all([${call}, ${call}]))])()`,
  );
  for (const token of tokens as string[]) assert.ok((await service.verifyToken(token)).success);
});

test("the package recaptcha-v3 renders without a container and executes", async (t) => {
  const { driver, service } = await openPage(t, {
    script: false,
    siteFlags: INVISIBLE_FLAGS,
    form: "",
    app: bundleApp('import { load } from "recaptcha-v3"; window.load = load;'),
  });
  const tokens = (await driver.page.evaluate(`
    load("${service.sitekey}", { customUrl: "${service.url}recaptcha/api.js" }).then((instance) =>
      Promise.all([instance.execute("login"), instance.execute(), instance.execute()]))
  `)) as string[];
  const responses = await Promise.all(tokens.map((token) => service.verifyToken(token)));
  assert.deepEqual(
    responses.map(({ success, action }) => success && action),
    ["login", "", ""],
  );
  assert.equal(await driver.page.$eval("gaptcha-widget", (host) => host.clientHeight), 0);
});

test("hCaptcha: a token's score is a risk, which a client with a maximum of 0.8 accepts", async (t) => {
  const { driver, service } = await openPage(t, {
    script: "1/api.js",
    siteFlags: INVISIBLE_FLAGS,
    form: '<div class="h-captcha" data-sitekey="KEY"></div>',
  });
  await driver.click(messages.checkbox.label);
  const { score } = await service.verifyToken(await driver.waitForToken("h-captcha-response"));
  assert.ok(score !== undefined && score < 0.5, `score ${String(score)}`);
});

for (const [script, className, selector, unknownSiteCode, networkCode] of [
  ["turnstile/v0/api.js", "cf-turnstile", "input[type=hidden]", "110100", "200500"],
  ["1/api.js", "h-captcha", "textarea", "invalid-data", "network-error"],
] as const) {
  test(`${className}: the field is a ${selector}, and error-callback gets the vendor's codes`, async (t) => {
    const { driver } = await openPage(t, {
      script,
      form: `<div class="${className}" data-sitekey="unknown" data-error-callback="onError"></div>`,
      app: 'onError = probe.createSpy("error")',
    });
    await driver.page.waitForSelector(`${selector}[name="${className}-response"]`);
    await driver.click(messages.checkbox.label);
    assert.deepEqual(await driver.waitForCall("error"), [unknownSiteCode]);
    await driver.page.setOfflineMode(true);
    await driver.click(messages.checkbox.label);
    assert.deepEqual(await driver.waitForCall("error", 1), [networkCode]);
  });
}

const BOUND_BUTTON = 'class="gaptcha" data-sitekey="KEY"';
for (const [name, main] of Object.entries({
  "outside its form": `<form id="f" action="/sent"></form><button form="f" ${BOUND_BUTTON}>Order</button>`,
  "in a novalidate form": `<form action="/sent" novalidate><input required><button ${BOUND_BUTTON}>Order</button></form>`,
  "with formnovalidate": `<form action="/sent"><input required><button formnovalidate ${BOUND_BUTTON}>Order</button></form>`,
})) {
  test(`a bound button ${name} submits with the token`, async (t) => {
    const { driver, service } = await openPage(t, { siteFlags: INVISIBLE_FLAGS, main });
    await driver.click("Order");
    const query = new URLSearchParams(await driver.waitUntil(() => location.search));
    assert.ok((await service.verifyToken(query.get("gaptcha-response") ?? "")).success);
  });
}
