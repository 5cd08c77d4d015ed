// Buttons and message formatting, shared by the screens and the live view.

import { createHtml } from "./dom.ts";

export function createButton(
  text: string,
  className: "primary" | "secondary" | "link",
  onClick?: () => void,
): HTMLButtonElement {
  const button = createHtml("button", className, text);
  button.onclick = () => {
    if (button.getAttribute("aria-disabled") !== "true") onClick?.();
  };
  return button;
}

/** Replaces each `{}` in `template` with the next of `values`. */
export function formatMessage(template: string, ...values: (string | number)[]): string {
  return template.replace(/{}/g, () => String(values.shift() ?? ""));
}

export const prefersReducedMotion = () => matchMedia("(prefers-reduced-motion)").matches;
