// api.js works however, and however often, a page loads it.

import assert from "node:assert/strict";
import { request as sendRequest } from "node:http";
import { test } from "node:test";
import { createFixtures, messages } from "./harness/driver.ts";
import { DEFAULT_CONTAINER, type RouteHandler, bundleApp } from "./harness/host-page.ts";
import { launchChromium } from "./harness/launch.ts";
import { startService } from "./harness/service.ts";

const { openPage } = createFixtures(await launchChromium());

const WORK_MODE = ["--mode", "work"];

test("a second load applies its own render, onload and hl, and keeps the first one's widgets", async (t) => {
  const { driver, service } = await openPage(t, {
    siteFlags: WORK_MODE,
    script: "recaptcha/api.js?render=KEY",
    form: '<div class="g-recaptcha" data-sitekey="KEY"></div><div id="second"></div>',
    app: 'onSecond = () => grecaptcha.render("second", { sitekey: "other" })',
  });
  await driver.click(messages.checkbox.label);
  const token = await driver.waitForToken("g-recaptcha-response");
  const query = "render=explicit&onload=onSecond&hl=de";
  await driver.page.addScriptTag({ url: `${service.url}recaptcha/api.js?${query}` });
  await driver.waitForText("Ich bin ein Mensch");
  await driver.waitForText(messages.checkbox.label);
  assert.equal(await driver.page.evaluate("grecaptcha.getResponse(0)"), token);
});

test("a load after an explicit one renders the markup, and restores a deleted global", async (t) => {
  const { driver, service } = await openPage(t, {
    siteFlags: WORK_MODE,
    script: "recaptcha/api.js?render=explicit",
    form: '<div class="g-recaptcha" data-sitekey="KEY"></div>',
  });
  assert.equal(await driver.page.$("gaptcha-widget"), null);
  await driver.page.evaluate("delete window.grecaptcha");
  for (const path of ["recaptcha/api.js", "1/api.js", "recaptcha/api.js?render=v3-key"])
    await driver.page.addScriptTag({ url: service.url + path });
  assert.equal((await driver.page.$$("gaptcha-widget")).length, 1);
  const token = await driver.page.evaluate("grecaptcha.execute(0)");
  assert.ok((await service.verifyToken(token as string)).success);
  const code = await driver.page.evaluate('grecaptcha.execute("v3-key").catch((e) => e.code)');
  assert.equal(code, "unknown_site");
});

for (const [name, options] of Object.entries({
  'type="module"': {
    main: `<form>${DEFAULT_CONTAINER}</form><script type="module" src="SERVICE/api.js?hl=de"></script>`,
  },
  "a dynamic import": {
    main: `<form data-url="SERVICE/api.js?hl=de">${DEFAULT_CONTAINER}</form>`,
    app: "import(document.forms[0].dataset.url)",
  },
})) {
  test(`the script works as ${name}`, async (t) => {
    const { driver, service } = await openPage(t, {
      siteFlags: WORK_MODE,
      script: false,
      ...options,
    });
    await driver.click("Ich bin ein Mensch");
    assert.ok((await service.verifyToken(await driver.waitForToken())).success);
  });
}

test("jQuery evaluates the script inline when it is on the page's own origin", async (t) => {
  const service = await startService(t, { siteFlags: WORK_MODE });
  const proxyToService: RouteHandler = (request, response) => {
    const url = new URL((request.url ?? "").replace("/captcha/", ""), service.url);
    const { method, headers } = request;
    request.pipe(
      sendRequest(url, { method, headers }, (upstream) =>
        upstream.pipe(response.writeHead(upstream.statusCode ?? 502, upstream.headers)),
      ),
    );
  };
  const paths = ["api.js", "assets/challenge.js", "assets/lang/de.json"];
  const routes = Object.fromEntries(
    [...paths, "v1/site", "v1/puzzle", "v1/redeem"].map((path) => [
      `/captcha/${path}`,
      proxyToService,
    ]),
  );
  const app = bundleApp('import $ from "jquery"; window.$ = $');
  for (const loadScript of [
    `void $("form").append('<script src="/captcha/api.js?hl=de"></script>')`,
    // A header makes jQuery use XMLHttpRequest, as versions before 4 always do on one origin.
    'void $.getScript({ url: "/captcha/api.js?hl=de", headers: { "X-CSRF-Token": "1" } })',
  ]) {
    const { driver } = await openPage(
      t,
      {
        script: false,
        app,
        routes: { ...routes, "/static/api.js": (_, response) => response.end() },
        // The page's own file of the same name must not be mistaken for the widget.
        main: `<form>${DEFAULT_CONTAINER}</form><script src="/static/api.js"></script>`,
        withoutCsp: true,
      },
      service,
    );
    await driver.page.evaluate(loadScript);
    await driver.click("Ich bin ein Mensch");
    assert.ok((await service.verifyToken(await driver.waitForToken())).success);
  }
});
