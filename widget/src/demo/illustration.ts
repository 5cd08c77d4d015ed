// The dialog's own live view, driven by the timeline instead of a camera and a server.

import { createHandDrawing } from "../art/hand.ts";
import { renderDialogFrame } from "../challenge/panel.ts";
import { createButton } from "../controls.ts";
import {
  CHECK_MARK_PATH,
  adoptStyles,
  setChildren,
  createHtml,
  createIcon,
  createDecorativeSvg,
  setAttributes,
  createSvg,
} from "../dom.ts";
import messages from "../lang/en.json";
import { type LiveView, createLiveView } from "../live/view.ts";
import themeCss from "../loader/theme.css";
import illustrationCss from "./illustration.css";
import { HAND_SCALE, PASSED_AT, getHandAt, computeLandmarks, getProgressAt } from "./timeline.ts";

/** A wall, a window, a shelf and a plant, on a grid of 400 by 300. */
const ROOM = [
  ["M0 0H400V300H0Z", "#2c3868"],
  ["M0 246H400V300H0Z", "#242f5a"],
  ["M34 30H150V160H34Z", "#38467e"],
  ["M41 37H89V92H41ZM95 37H143V92H95ZM41 98H89V153H41ZM95 98H143V153H95Z", "#46579a"],
  ["M290 96H400V103H290ZM306 58H317V96H306ZM320 66H333V96H320ZM340 60l10-3 11 36-10 3Z", "#38467e"],
  [
    "M52 226C20 214 20 186 24 176C44 184 52 204 52 226C50 196 62 176 82 170C86 196 74 218 52 226Z",
    "#3b6a83",
  ],
  ["M34 224H72L66 262H40Z", "#46579a"],
] as const;

/** Fills `host` with the dialog. Returns a function that draws it at `timeMs` on the timeline. */
export function createIllustration(host: HTMLElement): (timeMs: number) => void {
  const root = host.attachShadow({ mode: "open" });
  const panel = createHtml("div", { inert: "" });
  adoptStyles(root, themeCss);
  const body = setAttributes(renderDialogFrame(root, panel, messages), "screen live");
  adoptStyles(root, illustrationCss);

  root.querySelector(".close")?.before(createHtml("span", "label", "Illustration"));

  const hand = createHandDrawing();
  hand.element.prepend(createSvg("path", { class: "sleeve", d: "M-18 58H20L34 260H-28Z" }));
  const arm = createSvg("g", {}, hand.element);
  const room = createSvg(
    "g",
    { transform: `scale(${1 / 300})` },
    ...ROOM.map(([d, fill]) => createSvg("path", { d, fill })),
  );
  const scene = createDecorativeSvg("0 0 1.333 1", "scene", room, arm);
  const successScreen = createHtml(
    "div",
    "screen notice passed",
    createHtml("div", "badge", createIcon(CHECK_MARK_PATH)),
    createHtml("h2", {}, messages.checkbox.verified),
  );
  let view: LiveView | undefined;
  let previousMs = Infinity;

  return (timeMs) => {
    if (!view || timeMs < previousMs) {
      view = createLiveView(messages, scene, createButton(messages.skip_camera, "link"));
      setChildren(body, ...view.elements, successScreen);
    }
    previousMs = timeMs;
    const { shape, position } = getHandAt(timeMs);
    hand.drawShape(shape);
    setAttributes(arm, { transform: `translate(${position.join()})scale(${HAND_SCALE})` });
    view.setProgress(
      getProgressAt(timeMs),
      position[1] < 0.9 ? computeLandmarks(shape, position) : null,
      timeMs,
    );
    view.paintFrame(timeMs);
    successScreen.hidden = timeMs < PASSED_AT;
  };
}
