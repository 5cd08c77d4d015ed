// Each directory of examples/, started as its README says.

import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { launchChromium } from "./harness/launch.ts";
import { findFreePort, startWebServer } from "./harness/process.ts";
import { ROOT, startService } from "./harness/service.ts";
import { createFixtures } from "./harness/driver.ts";

const { openTab } = createFixtures(await launchChromium());

async function startExample(t: TestContext, directory: string): Promise<string> {
  const { url, sitekey, secret } = await startService(t);
  const PORT = await findFreePort();
  const [program, args] =
    directory === "django"
      ? [process.env.PYTHON ?? "python3", ["app.py", "runserver", "--noreload", PORT]]
      : [process.execPath, ["server.js"]];
  const env = {
    ...process.env,
    PORT,
    GAPTCHA_URL: url.slice(0, -1),
    GAPTCHA_SITEKEY: sitekey,
    GAPTCHA_SECRET: secret,
  };
  await startWebServer(t, PORT, program, args, { cwd: join(ROOT, "examples", directory), env });
  return `http://localhost:${PORT}/`;
}

for (const directory of ["html", "django"]) {
  test(`the ${directory} example refuses a form without a token, and takes one with it`, async (t) => {
    const url = await startExample(t, directory);
    const driver = await openTab(t);
    await driver.page.goto(url);
    await driver.click("Send");
    await driver.waitForText("Please complete the check.");
    await driver.page.goto(url);
    await driver.passWithoutCamera();
    await driver.waitForToken();
    await driver.click("Send");
    await driver.waitForText("Thank you.");
  });
}

test("the React example sends a token, then resets", async (t) => {
  const url = await startExample(t, "react");
  const driver = await openTab(t);
  await driver.page.goto(url);
  await driver.passWithoutCamera();
  await driver.waitUntil(() => !document.querySelector("button")?.disabled);
  await driver.click("Send");
  await driver.waitForText("Thank you.");
  await driver.waitUntil(() => probe.queryAll("[aria-checked=false],button:disabled").length === 2);
});
