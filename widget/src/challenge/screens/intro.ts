// The first screen: the explanation, the privacy notice and the accessibility options.

import { createHandDrawing } from "../../art/hand.ts";
import { type HandShape, POSES } from "../../art/shapes.ts";
import { detectCameraError } from "../../camera/device.ts";
import { createButton, formatMessage } from "../../controls.ts";
import { createDecorativeSvg, createHtml, createIcon } from "../../dom.ts";
import { createCameraError } from "../../errors.ts";
import type { Variant } from "../../wire.ts";
import { type DialogController, type ShowScreen, createFallbackButton } from "../screen.ts";

const LOCK_PATH = "M6 11h12v9H6zM8.5 11V8a3.5 3.5 0 0 1 7 0v3";

export const showIntroScreen: ShowScreen = (dialog) => {
  const { messages, baseUrl } = dialog.context;
  const errorCode = detectCameraError();
  if (errorCode) throw createCameraError(errorCode);
  dialog.setContent(
    "intro",
    createHtml("div", "cover", ...[POSES.two, POSES.palm, POSES.thumbs_up].map(drawPose)),
    createHtml("h2", { "aria-describedby": "summary privacy" }, messages.intro_title),
    createHtml("p", { id: "summary" }, messages.intro_text),
    createHtml(
      "p",
      { id: "privacy", class: "privacy" },
      createIcon(LOCK_PATH),
      formatMessage(messages.privacy, new URL(baseUrl).hostname),
    ),
    createButton(messages.start_camera, "primary", () => dialog.navigateTo("camera")),
    createFallbackButton(dialog, "secondary"),
    createOptionList(dialog),
  );
};

function drawPose(shape: HandShape): SVGElement {
  const hand = createHandDrawing();
  hand.drawShape(shape);
  return createDecorativeSvg("-66 -66 132 132", "", hand.element);
}

function createOption(
  type: "radio" | "checkbox",
  text: string,
  checked: boolean,
  onChange: (checked: boolean) => void,
): HTMLElement {
  const input = createHtml("input", { type, name: type });
  input.checked = checked;
  input.onchange = () => onChange(input.checked);
  return createHtml("label", {}, input, text);
}

function createOptionList({ context: { messages }, preferences }: DialogController): HTMLElement {
  const variants = (Object.keys(messages.variant) as Variant[]).map((variant) =>
    createOption(
      "radio",
      messages.variant[variant],
      variant === preferences.variant,
      () => (preferences.variant = variant),
    ),
  );
  return createHtml(
    "details",
    {},
    createHtml("summary", {}, messages.options),
    createHtml("div", { role: "radiogroup", "aria-label": messages.options }, ...variants),
    createOption(
      "checkbox",
      messages.more_time,
      preferences.moreTime,
      (checked) => (preferences.moreTime = checked),
    ),
  );
}
