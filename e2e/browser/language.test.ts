// Language selection, text direction and the page's overrides.

import assert from "node:assert/strict";
import { test } from "node:test";
import arabic from "../../widget/src/lang/ar.json" with { type: "json" };
import hebrew from "../../widget/src/lang/he.json" with { type: "json" };
import brazilian from "../../widget/src/lang/pt-BR.json" with { type: "json" };
import taiwanese from "../../widget/src/lang/zh-TW.json" with { type: "json" };
import { type PageDriver, createFixtures, messages } from "./harness/driver.ts";
import { launchChromium } from "./harness/launch.ts";
import { startService } from "./harness/service.ts";

const { openPage, openTab } = createFixtures(await launchChromium());

const getStyle = ({ page }: PageDriver, selector: string, property: string) =>
  page.evaluate(
    (selector, property) =>
      getComputedStyle(probe.queryAll(selector)[0] as Element).getPropertyValue(property),
    selector,
    property,
  );

test("the page's lang selects the messages, loaded on demand, and its variables the colours", async (t) => {
  const { driver } = await openPage(t, { lang: "pt-BR" });
  await driver.waitForText(brazilian.checkbox.label);
  await driver.page.evaluate(() =>
    document.forms[0]?.style.setProperty("--gaptcha-accent", "rgb(0, 100, 0)"),
  );
  await driver.openDialog();
  await driver.waitForText(brazilian.translated);
  assert.deepEqual(
    driver.requests.flatMap((url) => /lang\/.*/.exec(url) ?? []),
    ["lang/pt-BR.json"],
  );
  assert.equal(await getStyle(driver, ".primary", "background-color"), "rgb(0, 100, 0)");
});

test("a change of lang after load is followed, with its direction", async (t) => {
  const { driver } = await openPage(t);
  await driver.waitForText(messages.checkbox.label);
  await driver.page.evaluate(() => (document.documentElement.lang = "ar"));
  await driver.waitForText(arabic.checkbox.label);
  await driver.openDialog();
  await driver.waitForText(arabic.intro_title);
  assert.equal(await getStyle(driver, ".box", "direction"), "rtl");
  assert.equal(await getStyle(driver, "dialog", "direction"), "rtl");
});

test("a widget in a shadow root follows the page's language", async (t) => {
  const { driver, service } = await openPage(t, { lang: "he", form: "" });
  await driver.page.evaluate((sitekey) => {
    const host = document.body.appendChild(document.createElement("div"));
    const root = host.attachShadow({ mode: "open" });
    gaptcha.render(root.appendChild(document.createElement("div")), { sitekey });
  }, service.sitekey);
  await driver.waitForText(hebrew.checkbox.label);
  assert.equal(await getStyle(driver, ".box", "direction"), "rtl");
  await driver.page.evaluate(() => (document.documentElement.lang = "zh-Hant-TW"));
  await driver.waitForText(taiwanese.checkbox.label);
  assert.equal(await getStyle(driver, ".box", "direction"), "ltr");
});

test("the page overrides any text, which stays text, and invalid JSON leaves the defaults", async (t) => {
  const overrides = JSON.stringify({
    checkbox: { label: "<b>Not a robot</b>" },
    start_camera: "Go",
    error: { missing: "No lens" },
  });
  const { driver } = await openPage(t, {
    form: `<div class="gaptcha" data-sitekey="KEY" data-messages='${overrides}'></div>
      <div class="gaptcha" data-sitekey="KEY" data-messages="{oops"></div>`,
  });
  const errorLogs: string[] = [];
  driver.page.on("console", (entry) => errorLogs.push(entry.text()));
  await driver.page.reload();
  await driver.waitForText(messages.checkbox.label);
  await driver.click("<b>Not a robot</b>");
  await driver.waitForText(messages.intro_title);
  await driver.click("Go");
  await driver.waitForText("No lens");
  assert.deepEqual(
    errorLogs.flatMap((text) => /^Gaptcha: [^:]*/.exec(text) ?? []),
    ["Gaptcha: data-messages"],
  );
});

test("the demo's language switch changes the widget", async (t) => {
  const service = await startService(t);
  const driver = await openTab(t);
  await driver.page.goto(service.url);
  await driver.page.select("#language", "he");
  await driver.waitForText(hebrew.checkbox.label);
  await driver.openDialog();
  await driver.waitForText(hebrew.intro_title);
});
