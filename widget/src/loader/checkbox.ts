// The checkbox on the page.

import type { ChallengeModule, CheckboxState } from "../contract.ts";
import {
  CHECK_MARK_PATH,
  LOGO_PATH,
  adoptStyles,
  createDecorativeSvg,
  createHtml,
  createIcon,
  createSvg,
  setAttributes,
  setChildren,
  setTextIfChanged,
} from "../dom.ts";
import type { WidgetError } from "../errors.ts";
import { checkbox as english } from "../lang/en.json";
import checkboxCss from "./checkbox.css";
import { loadMessages } from "./http.ts";
import { getDirection } from "./language.ts";
import themeCss from "./theme.css";

export type CheckboxView = ReturnType<typeof createCheckbox>;

/** An invisible checkbox is displayed only to report an error. */
export function createCheckbox(host: HTMLElement, isInvisible: boolean, overrides?: object) {
  // Focus traps search the light DOM only. They focus the host, which delegates to the button.
  const root = host.attachShadow({ mode: "open", delegatesFocus: true });
  const arc = createSvg("circle", { cx: 12, cy: 12, r: 10.5, pathLength: 1 });
  const label = createHtml("span");
  const status = createHtml("span", { role: "status" });
  // Outside the live region, which would announce every second.
  const countdown = createHtml("span", { role: "timer" });
  const mark = createHtml(
    "span",
    "mark",
    createIcon(CHECK_MARK_PATH),
    createDecorativeSvg("0 0 24 24", "spinner", arc),
  );
  const button = createHtml("button", { type: "button", role: "checkbox" }, mark, label);
  const box = createHtml(
    "div",
    {},
    button,
    createHtml("span", "status", status, " ", countdown),
    createHtml("span", { class: "brand", "aria-hidden": "true" }, createIcon(LOGO_PATH), "Gaptcha"),
  );
  let messages = { ...english, ...overrides };
  let state: CheckboxState = "idle";
  let language: string | undefined;
  let stopCountdown: (() => void) | undefined;

  function updateText(): void {
    setTextIfChanged(label, messages.label);
    setTextIfChanged(status, state === "idle" ? "" : messages[state]);
  }

  /** `fraction`, from 0 to 1, fills the spinner in the state `checking`. */
  function setState(newState: CheckboxState, fraction = 0): void {
    stopCountdown?.();
    state = newState;
    const isError = !/idle|checking|verified|expired/.test(state);
    setAttributes(box, `box ${isError ? "error" : state}`).hidden = isInvisible && !isError;
    setAttributes(button, { "aria-checked": String(state === "verified") });
    setAttributes(arc, { "stroke-dasharray": `${0.2 + 0.8 * fraction} 1` });
    setTextIfChanged(countdown, "");
    updateText();
  }

  /** Without `module`, the error is its failed download. */
  function showError(error: WidgetError, module?: ChallengeModule): void {
    setState(module?.getErrorState(error) ?? "offline");
    if (error.retry_after)
      stopCountdown = module?.showRetryTime(countdown, error.retry_after, () => setState("idle"));
  }

  /** Repeats a failed download only with `force`, since this runs on every DOM mutation. */
  async function setLanguage(tag: string, force?: boolean): Promise<void> {
    if (tag === language && !force) return;
    language = tag;
    const loaded = tag === "en" ? english : (await loadMessages(tag)).checkbox;
    if (tag !== language) return;
    messages = { ...loaded, ...overrides };
    setAttributes(host, { lang: tag, dir: getDirection(tag) });
    updateText();
  }

  adoptStyles(root, themeCss + checkboxCss);
  setChildren(root, box);
  setState("idle");
  return { root, button, setState, showError, setLanguage };
}
