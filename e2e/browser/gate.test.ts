// The gate behind real nginx, Caddy and Traefik.

import assert from "node:assert/strict";
import { once } from "node:events";
import { type IncomingMessage, createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { type TestContext, test } from "node:test";
import { assertAccessible, saveScreenshot } from "./harness/axe.ts";
import { createFixtures } from "./harness/driver.ts";
import { launchChromium } from "./harness/launch.ts";
import { PROXIES, startGateProxy } from "./harness/proxies.ts";
import { type TestService, startService } from "./harness/service.ts";

const browser = await launchChromium();
const { openTab } = createFixtures(browser);
const APPLICATION_PAGE = `<!doctype html><link rel="icon" href="data:,"><h1>The application</h1>
  <form method="post" action="/comments"><input name="comment" value="hello"><button>Post</button></form>`;
const PATH_SPELLINGS = [
  "/private",
  "/private/",
  "/PRIVATE",
  "//private",
  "/%70rivate",
  "/%2570rivate",
  "/private;a",
  "/private%2Fa",
  "/./private",
  "/a/../private",
  "/a/%2e%2e/private",
  "/a/..;/private",
  "/a\\..\\private",
  "/.well-known/../private",
  "/.well-known/..%2fprivate",
  "/robots.txt/../private",
  "/captcha/../private",
  "/captcha/%2e%2e/private",
];

async function startStack(t: TestContext, proxyName: keyof typeof PROXIES) {
  const applicationRequests: string[] = [];
  const application = createServer((incoming, response) => {
    void text(incoming).then((body) => {
      applicationRequests.push(`${incoming.method} ${incoming.url} ${body}`.trim());
      response.writeHead(200, { "content-type": "text/html" }).end(APPLICATION_PAGE);
    });
  });
  await once(application.listen(0, "127.0.0.1"), "listening");
  t.after(() => application.close().closeAllConnections());
  const service = await startService(t, { serveFlags: ["--path-prefix", "/captcha"] });
  const port = String((application.address() as AddressInfo).port);
  const origin = await startGateProxy(t, PROXIES[proxyName], service, port);
  await browser.deleteCookie(...(await browser.cookies()));
  return { service, origin, applicationRequests };
}

/** Sends `path` as it is written, which `fetch` would normalize. */
async function getStatus(origin: string, path: string, headers: Record<string, string> = {}) {
  const { host, port } = new URL(origin);
  const outgoing = request({ host: "127.0.0.1", port, path, headers: { host, ...headers } }).end();
  const [response] = (await once(outgoing, "response")) as [IncomingMessage];
  return response.resume().statusCode;
}

/** The cookie of `service`'s site for pages on `origin`. */
async function requestCookie(service: TestService, origin: string): Promise<string> {
  const response = await fetch(`${service.url}gate/session?sitekey=${service.sitekey}`, {
    method: "POST",
    headers: { origin },
    body: new URLSearchParams({ code: service.createPassCode() }),
  });
  return response.headers.get("set-cookie")?.split(";")[0] ?? assert.fail(await response.text());
}

for (const proxyName of ["nginx", "caddy", "traefik"] as const) {
  test(`${proxyName}: only a valid cookie or an allow rule reaches the application`, async (t) => {
    const { service, origin, applicationRequests } = await startStack(t, proxyName);
    service.runSiteCommand("set", "--gate-requests", "2");
    const cookie = await requestCookie(service, origin);
    const otherSite = await startService(t);
    const invalidCookies = [
      "",
      cookie.replace(/.{8}$/, "AAAAAAAA"),
      await requestCookie(service, "http://127.0.0.1"),
      (await requestCookie(otherSite, origin)).replace(otherSite.sitekey, service.sitekey),
    ];
    for (const invalid of invalidCookies)
      assert.equal(await getStatus(origin, "/invalid", { cookie: invalid }), 401, invalid);
    const forgedHeaders = { "x-forwarded-uri": "/robots.txt", "x-forwarded-method": "GET" };
    assert.equal(await getStatus(origin, "/forged", forgedHeaders), 401);
    assert.equal(await getStatus(origin, `/query?sitekey=${otherSite.sitekey}`), 401);

    for (const expected of [200, 200, 401])
      assert.equal(await getStatus(origin, "/budget", { cookie }), expected);
    for (const path of ["/robots.txt", "/.well-known/security.txt"])
      assert.equal(await getStatus(origin, path), 200);

    const rules = ["deny path=/internal", "challenge path=/private", "allow"];
    service.runSiteCommand("set", ...rules.flatMap((rule) => ["--gate-rule", rule]));
    assert.equal(await getStatus(origin, "/public"), 200);
    assert.equal(await getStatus(origin, "/internal"), 403);
    for (const path of PATH_SPELLINGS) assert.notEqual(await getStatus(origin, path), 200, path);

    await service.stop();
    assert.ok(((await getStatus(origin, "/public")) ?? 0) >= 500);
    const expectedPaths = [
      "/budget",
      "/budget",
      "/robots.txt",
      "/.well-known/security.txt",
      "/public",
    ];
    assert.deepEqual(
      applicationRequests,
      expectedPaths.map((path) => `GET ${path}`),
    );
  });

  test(`${proxyName}: a visitor lands on the requested URL, and a POST is not lost`, async (t) => {
    const { origin, applicationRequests } = await startStack(t, proxyName);
    const driver = await openTab(t);
    const url = `${origin}/a%20b/c?d=1&e=%2F#fragment`;
    await driver.page.goto(url);
    await driver.passWithoutCamera();
    await driver.waitForText("The application");
    assert.equal(driver.page.url(), url);
    const cookies = await browser.cookies();
    assert.deepEqual(
      cookies.map(({ httpOnly, sameSite }) => [httpOnly, sameSite]),
      [[true, "Lax"]],
    );

    await browser.deleteCookie(...cookies);
    await driver.click("Post");
    await driver.waitForText("has not reached the site");
    await driver.passWithoutCamera();
    driver.page.on("dialog", (dialog) => void dialog.accept());
    await driver.click("Send it again");
    await driver.waitForText("The application");
    assert.deepEqual(applicationRequests, [
      "GET /a%20b/c?d=1&e=%2F",
      "POST /comments comment=hello",
    ]);
  });
}

test("without JavaScript, the page explains itself and takes a pass code", async (t) => {
  const { service, origin } = await startStack(t, "nginx");
  const page = await browser.newPage();
  t.after(() => page.close());
  await page.setJavaScriptEnabled(false);
  await page.goto(`${origin}/article?id=7`);
  for (const [code, expectedText] of [
    ["0000-0000-0000", "That did not work"],
    [service.createPassCode(), "The application"],
  ] as const) {
    assert.match(await page.$eval("main", (main) => main.innerText), /needs JavaScript/);
    await page.type("#code", code);
    await Promise.all([page.waitForNavigation(), page.keyboard.press("Enter")]);
    assert.ok((await page.$eval("body", (body) => body.innerText)).includes(expectedText));
  }
  assert.equal(page.url(), `${origin}/article?id=7`);
});

test("every page of the gate is accessible on a phone and a desktop", async (t) => {
  const { service, origin } = await startStack(t, "nginx");
  service.runSiteCommand("set", "--gate-rule", "deny path=/internal", "--contact", "a@example.com");
  const driver = await openTab(t);
  const submitForm = (action: string, code = "") =>
    Promise.all([
      driver.page.waitForNavigation(),
      driver.page.evaluate(
        (action, value) => {
          const form = Object.assign(document.createElement("form"), { action, method: "post" });
          form.append(Object.assign(document.createElement("input"), { name: "code", value }));
          document.body.appendChild(form).submit();
        },
        action,
        code,
      ),
    ]);
  const sessionPath = `/captcha/gate/session?sitekey=${service.sitekey}`;
  const pages = {
    challenge: () => driver.page.goto(origin),
    post: () => submitForm("/comments"),
    retry: () => submitForm(sessionPath, "0000"),
    denied: () => driver.page.goto(`${origin}/internal`),
    passed: () => submitForm(sessionPath, service.createPassCode()),
  };
  for (const [name, navigate] of Object.entries(pages)) {
    await navigate();
    await driver.page.setViewport({ width: 1280, height: 800 });
    await saveScreenshot(driver, `gate-${name}-desktop`);
    await driver.page.setViewport({ width: 320, height: 640 });
    await assertAccessible(driver, `gate-${name}-phone`);
  }
});
