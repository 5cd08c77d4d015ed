// The dialog's frame: title bar, close button and translation notice.

import artCss from "../art/art.css";
import type { Messages } from "../contract.ts";
import { LOGO_PATH, adoptStyles, createHtml, createIcon, setChildren } from "../dom.ts";
import liveCss from "../live/live.css";
import panelCss from "./panel.css";

/** Renders `panel` into `root`, and returns the element that contains the current screen. */
export function renderDialogFrame(
  root: ShadowRoot,
  panel: HTMLElement,
  messages: Messages,
  onClose?: () => void,
): HTMLElement {
  const closeButton = createHtml(
    "button",
    { class: "close", "aria-label": messages.close },
    createIcon("M7 7l10 10M17 7L7 17"),
  );
  closeButton.onclick = () => onClose?.();
  const body = createHtml("div", "screen");
  const titleBar = createHtml(
    "div",
    "bar",
    createIcon(LOGO_PATH),
    createHtml("span", { id: "title" }, messages.title),
    closeButton,
  );
  const notice = messages.translated && createHtml("p", "translated", messages.translated);
  panel.className = "panel";
  adoptStyles(root, panelCss + liveCss + artCss);
  setChildren(root, setChildren(panel, titleBar, body, notice));
  return body;
}
