// An unmodified MediaWiki from Debian's package, behind the gate.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { createFixtures } from "./harness/driver.ts";
import { launchChromium } from "./harness/launch.ts";
import { findFreePort, startWebServer } from "./harness/process.ts";
import { PROXIES, startGateProxy } from "./harness/proxies.ts";
import { startService } from "./harness/service.ts";

const INSTALL_DIRECTORY = process.env.MEDIAWIKI ?? "/usr/share/mediawiki";
const PASSWORD = "correct-horse-battery-1";
const { openTab } = createFixtures(await launchChromium());
const workDirectory = mkdtempSync(join(tmpdir(), "gaptcha-mediawiki-"));
after(() => rmSync(workDirectory, { recursive: true }));

test("MediaWiki creates an account only for a visitor who passed the gate", async (t) => {
  const service = await startService(t, { serveFlags: ["--path-prefix", "/captcha"] });
  const port = await findFreePort();
  const origin = await startGateProxy(t, PROXIES.nginx, service, port);
  const env = { PATH: process.env.PATH, MW_CONFIG_FILE: join(workDirectory, "LocalSettings.php") };
  const installArgs = [
    ...["--dbtype=sqlite", `--dbpath=${workDirectory}`, `--confpath=${workDirectory}`],
    ...[`--server=${origin}`, "--scriptpath=", `--pass=${PASSWORD}`, "--skins=MonoBook"],
  ];
  const installer = join(INSTALL_DIRECTORY, "maintenance/install.php");
  execFileSync("php", [installer, ...installArgs, "Wiki", "Admin"], { env });
  const serverArgs = [
    "-d",
    "opcache.enable_cli=1",
    "-S",
    `127.0.0.1:${port}`,
    "-t",
    INSTALL_DIRECTORY,
  ];
  await startWebServer(t, port, "php", serverArgs, { env });
  const userExists = async () => {
    const query = "api.php?action=query&list=users&ususers=Visitor&format=json";
    return (await (await fetch(`http://127.0.0.1:${port}/${query}`)).text()).includes("userid");
  };

  const signUpUrl = `${origin}/index.php?title=Special:CreateAccount`;
  const apiBody = new URLSearchParams({ action: "createaccount", username: "Visitor" });
  assert.equal((await fetch(signUpUrl)).status, 401);
  assert.equal((await fetch(`${origin}/api.php`, { method: "POST", body: apiBody })).status, 401);

  const driver = await openTab(t);
  await driver.page.goto(signUpUrl);
  await driver.passWithoutCamera();
  await driver.waitUntil(() => !!document.getElementById("wpCreateaccount"));
  const fields = { wpName2: "Visitor", wpPassword2: PASSWORD, wpRetype: PASSWORD };
  for (const [id, value] of Object.entries(fields))
    await driver.page.$eval(`input#${id}`, (input, value) => (input.value = value), value);
  assert.equal(await userExists(), false);
  await driver.click("#wpCreateaccount");
  await driver.waitForText("Welcome, Visitor!");
  assert.equal(await userExists(), true);
});
