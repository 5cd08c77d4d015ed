// Drives a page by visible text, with real input events. Every wait polls a condition.

import assert from "node:assert/strict";
import { type TestContext, after } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import type { Browser, ElementHandle, Frame, Page } from "puppeteer-core";
import english from "../../../widget/src/lang/en.json" with { type: "json" };
import { type HostPageOptions, serveHostPage } from "./host-page.ts";
import { installProbe } from "./probe.ts";
import { type ServiceOptions, type TestService, startService } from "./service.ts";

export const messages = english;
/** Only a failing test waits this long. */
const TIMEOUT_MS = 60_000;
const POLL_INTERVAL_MS = 40;

export class PageDriver {
  readonly page: Page;
  /** The frame that contains the widget: the main frame, unless a test selects an iframe. */
  frame: Frame;
  readonly requests: string[] = [];

  constructor(page: Page) {
    this.page = page;
    this.frame = page.mainFrame();
    page.on("request", (request) => this.requests.push(request.url()));
  }

  /** Evaluates `predicate` in the page until its result is truthy, and returns that result. */
  async waitUntil<T, Argument = undefined>(
    predicate: (argument: Argument) => T,
    argument?: Argument,
  ): Promise<NonNullable<T>> {
    const deadline = Date.now() + TIMEOUT_MS;
    while (Date.now() < deadline) {
      // Evaluation fails during a navigation.
      const result = await this.frame
        .evaluate(predicate as () => T, argument as never)
        .catch(() => undefined);
      if (result) return result;
      await sleep(POLL_INTERVAL_MS);
    }
    const visibleText = await this.frame.evaluate(() =>
      probe.queryAll(".box,dialog").map((element) => element.innerText),
    );
    assert.fail(
      `timeout: ${String(predicate)} with ${JSON.stringify(argument)}; visible: ${JSON.stringify(visibleText)}`,
    );
  }

  async waitForText(text: string): Promise<void> {
    await this.waitUntil(
      (expected) =>
        probe.queryAll("body,.box,dialog").some((element) => element.innerText.includes(expected)),
      text,
    );
  }

  /** Clicks the control at `index` among those with this text, or else with this selector. */
  async click(textOrSelector: string, index = 0): Promise<void> {
    const clickId = `${Date.now()}`;
    await this.waitUntil(
      ([query, index, clickId]) => {
        const byText = probe
          .queryAll("button,summary,label,a")
          .filter((control) => control.innerText.trim() === query);
        const isSelector = !byText.length && /^[.#[]/.test(query);
        const control = (isSelector ? probe.queryAll(query) : byText)[index];
        const isAnimating = probe.queryAll("dialog")[0]?.getAnimations().length;
        if (!control || isAnimating || control.ariaDisabled === "true") return false;
        return (control.dataset.clickId = clickId);
      },
      [textOrSelector, index, clickId] as const,
    );
    const control = await this.frame.evaluateHandle(
      (clickId) => probe.queryAll(`[data-click-id="${clickId}"]`)[0],
      clickId,
    );
    await (control as ElementHandle).click();
  }

  async openDialog(index = 0): Promise<void> {
    await this.click("[role=checkbox]", index);
    await this.waitUntil(() => probe.queryAll("dialog h2").length);
  }

  async startCamera(): Promise<void> {
    await this.openDialog();
    await this.click(messages.start_camera);
  }

  async passWithoutCamera(): Promise<void> {
    await this.openDialog();
    await this.click(messages.skip_camera);
    await this.waitUntil(() => !probe.queryAll("dialog").length);
  }

  /** Returns the token in the first form, once there is one. */
  waitForToken(fieldName = "gaptcha-response"): Promise<string> {
    return this.waitUntil((name) => new FormData(document.forms[0]).get(name) as string, fieldName);
  }

  /** Returns the arguments of the call at `index` to the spy with this name. */
  async waitForCall(name: string, index = 0): Promise<unknown[]> {
    const call = await this.waitUntil(
      ([name, index]) => probe.calls.filter((call) => call[0] === name)[index],
      [name, index] as const,
    );
    return call.slice(1);
  }

  /** Waits until no camera track, socket or dialog is open, and `timerCount` timers remain. */
  async waitForCleanup({ timerCount = 0 } = {}): Promise<void> {
    await this.waitUntil(
      (timerCount) =>
        probe.tracks.every((track) => track.readyState === "ended") &&
        probe.sockets.every((socket) => socket.readyState === WebSocket.CLOSED) &&
        probe.pendingTimers.size === timerCount &&
        !probe.queryAll("dialog").length,
      timerCount,
    );
  }

  /** The accessible name of the focused element, also inside shadow roots. */
  getFocusedName(): Promise<string | undefined> {
    return this.frame.evaluate(() => {
      let element = document.activeElement as HTMLElement | null;
      while (element?.shadowRoot?.activeElement)
        element = element.shadowRoot.activeElement as HTMLElement;
      if (!element || element === document.body) return undefined;
      const label = (element as Partial<HTMLInputElement>).labels?.[0];
      return element.ariaLabel ?? (label ?? element).innerText;
    });
  }

  countRequests(pathSuffix: string): number {
    return this.requests.filter((url) => url.endsWith(pathSuffix)).length;
  }
}

export interface PageOptions extends ServiceOptions, HostPageOptions {
  beforeLoad?: (page: Page) => Promise<unknown>;
}

export interface BrowserFixtures {
  /** Opens a tab in which any uncaught error or CSP violation fails the test. */
  openTab: (t: TestContext) => Promise<PageDriver>;
  /** Starts a service (unless one is given), serves a page that embeds it, and opens that page. */
  openPage: (
    t: TestContext,
    options?: PageOptions,
    service?: TestService,
  ) => Promise<{ driver: PageDriver; service: TestService }>;
}

/** Shares one browser among a file's tests. */
export function createFixtures(browser: Browser): BrowserFixtures {
  after(() => browser.close());

  async function openTab(t: TestContext): Promise<PageDriver> {
    const page = await browser.newPage();
    page.setDefaultTimeout(TIMEOUT_MS);
    await page.setViewport({ width: 1280, height: 800 });
    await page.evaluateOnNewDocument(installProbe);
    const driver = new PageDriver(page);
    t.after(async () => {
      const errors = await driver.frame.evaluate(() => probe.errors).finally(() => page.close());
      assert.deepEqual(errors, []);
    });
    return driver;
  }

  async function openPage(t: TestContext, options: PageOptions = {}, existing?: TestService) {
    const service = existing ?? (await startService(t, options));
    const url = await serveHostPage(t, service, options);
    const driver = await openTab(t);
    await options.beforeLoad?.(driver.page);
    await driver.page.goto(url);
    return { driver, service };
  }

  return { openTab, openPage };
}
