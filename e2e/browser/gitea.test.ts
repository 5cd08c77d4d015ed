// An unmodified Gitea, with the settings in docs/migrating.md.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type TestContext, after, test } from "node:test";
import { type PageDriver, createFixtures } from "./harness/driver.ts";
import { launchChromium } from "./harness/launch.ts";
import { findFreePort, startWebServer } from "./harness/process.ts";
import { type TestService, startService } from "./harness/service.ts";

const { openTab } = createFixtures(await launchChromium());
const workDirectory = mkdtempSync(join(tmpdir(), "gaptcha-gitea-"));
after(() => rmSync(workDirectory, { recursive: true }));

async function startGitea(t: TestContext, service: TestService): Promise<string> {
  const port = await findFreePort();
  const url = `http://localhost:${port}/`;
  const configPath = join(workDirectory, "app.ini");
  writeFileSync(
    configPath,
    `I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${port}
ROOT_URL = ${url}
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[oauth2]
ENABLED = false
[cron.update_checker]
ENABLED = false
[service]
ENABLE_CAPTCHA = true
CAPTCHA_TYPE = recaptcha
RECAPTCHA_URL = ${service.url}recaptcha/
RECAPTCHA_SITEKEY = ${service.sitekey}
RECAPTCHA_SECRET = ${service.secret}
`,
  );
  const args = ["web", "--config", configPath, "--work-path", workDirectory];
  const env = { PATH: process.env.PATH, HOME: workDirectory, USER: "git" };
  await startWebServer(t, port, process.env.GITEA ?? "gitea", args, { env });
  return url;
}

async function fillSignUpForm({ page }: PageDriver, url: string, userName: string): Promise<void> {
  await page.goto(`${url}user/sign_up`);
  const password = "correct-horse-1";
  const fields = {
    user_name: userName,
    email: `${userName}@example.com`,
    password,
    retype: password,
  };
  for (const [id, value] of Object.entries(fields))
    await page.$eval(`input#${id}`, (input, value) => (input.value = value), value);
}

test("Gitea's sign-up rejects a form without a token, and accepts one with it", async (t) => {
  const service = await startService(t);
  const url = await startGitea(t, service);
  const driver = await openTab(t);
  const userExists = async () => (await fetch(`${url}api/v1/users/visitor`)).ok;

  await fillSignUpForm(driver, url, "visitor");
  await driver.click("Register Account");
  await driver.waitForText("The CAPTCHA code is incorrect.");
  assert.equal(await userExists(), false);

  await fillSignUpForm(driver, url, "visitor");
  await driver.passWithoutCamera();
  const token = await driver.waitUntil(
    () => document.querySelector<HTMLTextAreaElement>("[name=g-recaptcha-response]")?.value,
  );
  await Promise.all([driver.page.waitForNavigation(), driver.click("Register Account")]);
  assert.equal(await userExists(), true);
  assert.deepEqual((await service.verifyToken(token))["error-codes"], ["timeout-or-duplicate"]);
});
