// The modal dialog: its position in the document, its keyboard handling and its current screen.

import type { ChallengeContext } from "../contract.ts";
import { prefersReducedMotion } from "../controls.ts";
import { createHtml, setAttributes, setChildren } from "../dom.ts";
import { type WidgetError, toWidgetError } from "../errors.ts";
import type { TokenResponse } from "../wire.ts";
import { renderDialogFrame } from "./panel.ts";
import type { DialogController, ScreenName, ScreenTable } from "./screen.ts";

/** The tab stops, and the heading, from which the first Tab on each screen starts. */
const FOCUS_SELECTOR = "h2,button,summary,select,a,input:not([type=radio]),input:checked";

export function openDialog(
  context: ChallengeContext,
  screens: ScreenTable,
  initialState: ScreenName | WidgetError,
): Promise<TokenResponse | undefined> {
  const widgetHost = context.root.host as HTMLElement;
  const host = createHtml("div");
  const root = host.attachShadow({ mode: "open" });
  const panel = createHtml("dialog", { "aria-labelledby": "title" });
  const lifetime = new AbortController();
  const { signal } = lifetime;
  let screenLifetime = new AbortController();

  for (const name of ["data-theme", "lang", "dir"]) {
    host.setAttribute(name, widgetHost.getAttribute(name) ?? "");
  }
  root.adoptedStyleSheets = [...context.root.adoptedStyleSheets];

  return new Promise((resolve) => {
    const body = renderDialogFrame(root, panel, context.messages, closeDialog);
    const dialog: DialogController = {
      context,
      preferences: { variant: prefersReducedMotion() ? "still" : "standard", moreTime: false },
      navigateTo,
      setContent(className, ...content) {
        setChildren(setAttributes(body, `screen ${className}`), ...content);
        focusHeading();
      },
      closeDialog,
    };

    function focusHeading(): void {
      const heading = body.querySelector("h2");
      if (heading) setAttributes(heading, { tabindex: -1 }).focus();
    }

    function navigateTo(screen: ScreenName): void {
      if (signal.aborted) return;
      screenLifetime.abort();
      const screenSignal = (screenLifetime = new AbortController()).signal;
      (async () => screens[screen](dialog, screenSignal))().catch((error: unknown) => {
        if (!screenSignal.aborted) showError(toWidgetError(error), screen);
      });
    }

    function showError(error: WidgetError, screen: ScreenName): void {
      dialog.failure = [error, screen];
      navigateTo("error");
    }

    /** Also reopens the dialog, which loses its modality whenever it or an ancestor is moved. */
    function showIn(parent: ParentNode): void {
      if (host.parentNode !== parent) parent.append(host);
      // Unlike `close()`, this fires no event.
      panel.open = false;
      panel.showModal();
      focusHeading();
    }

    function closeDialog(): void {
      lifetime.abort();
      screenLifetime.abort();
      visibilityObserver.disconnect();
      panel.close();
      host.remove();
      resolve(dialog.result);
    }

    // A modal dialog with a hidden ancestor is not rendered, yet keeps the page inert.
    const visibilityObserver = new IntersectionObserver(
      (entries) => {
        if (entries.at(-1)?.isIntersecting) return;
        if (host.parentNode === document.body) closeDialog();
        else showIn(document.body);
      },
      { root: document },
    );

    function handleKeyDown(event: KeyboardEvent): void {
      if (event.isComposing || !/^(Tab|Escape)$/.test(event.key)) return;
      event.preventDefault();
      event.stopImmediatePropagation();
      if (event.key === "Tab") {
        moveFocus(root, event.shiftKey);
        return;
      }
      closeDialog();
      // Some modals close on `keyup`.
      addEventListener("keyup", (keyUp) => keyUp.stopPropagation(), { capture: true, once: true });
    }

    function handleReattach(): void {
      // The dialog returns focus to the element that has it when it opens.
      widgetHost.focus();
      showIn(context.root);
    }

    // The page's modals and focus traps listen on `document`, some in the capture phase.
    addEventListener("keydown", handleKeyDown, { capture: true, signal });
    panel.onkeydown = (event) => event.stopPropagation();
    panel.onclose = closeDialog;
    context.signal.addEventListener("abort", closeDialog, { signal });
    widgetHost.addEventListener("attach", handleReattach, { signal });
    // Inside the widget, the dialog inherits the page's CSS variables and is within any focus trap.
    showIn(widgetHost.getClientRects().length ? context.root : document.body);
    visibilityObserver.observe(panel);
    if (typeof initialState === "string") navigateTo(initialState);
    else showError(initialState, "intro");
    context.onOpen();
  });
}

/** Cycles through the tab stops. A native modal dialog lets focus move to the browser's toolbar. */
function moveFocus(root: ShadowRoot, isBackward: boolean): void {
  const elements = [...root.querySelectorAll<HTMLElement>(FOCUS_SELECTOR)];
  if (isBackward) elements.reverse();
  const start = elements.indexOf(root.activeElement as HTMLElement) + 1;
  for (const element of [...elements.slice(start), ...elements]) {
    if (element.tabIndex < 0) continue;
    // This has no effect inside a closed `details`.
    element.focus();
    if (root.activeElement === element) return;
  }
}
