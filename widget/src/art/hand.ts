// Draws a `HandShape`. Every part is a wide dark stroke under a narrower light one: parts painted in
// the same pass merge into one silhouette, and a later pass keeps its outline over the earlier.

import { setAttributes, createSvg } from "../dom.ts";
import { type DigitCurve, KNUCKLES, type HandShape } from "./shapes.ts";

const PALM = "M-25 0L-5-5 27.5 4C29 22 27 34 18 43V52H-16V43C-25 37-26 22-25 0Z";
/** Covers the root of the thumb's outline, so that the thumb grows out of the palm. */
const THUMB_ROOT = "M-24.5 25H-6V43H-16Q-23 38-24.5 25Z";
const CREASE = "M-15 19Q-3 23-2 36";
const CUFF = "M-16 49H18q3 0 3 3v6q0 3-3 3H-16q-3 0-3-3v-6q0-3 3-3";
const DIGIT_WIDTHS = [11.8, 11.8, 11.8, 10.6, 13.4];
const OUTLINE_WIDTH = 4.6;

export interface HandDrawing {
  element: SVGElement;
  drawShape(shape: HandShape): void;
}

/** A hand about 120 units tall, centred on the origin. */
export function createHandDrawing(): HandDrawing {
  const createStroke = (className: string, width: number) =>
    createSvg("path", { class: className, "stroke-width": width });
  const digits = DIGIT_WIDTHS.map((width) => ({
    silhouette: createStroke("outline", width + OUTLINE_WIDTH),
    outline: createStroke("outline", width + OUTLINE_WIDTH),
    skin: createStroke("skin", width),
    shade: createStroke("shade", width),
  }));
  const crease = createSvg("path", { class: "crease", d: CREASE });
  const element = createSvg(
    "g",
    "hand",
    createSvg("path", { class: "outline", d: PALM, "stroke-width": OUTLINE_WIDTH }),
    ...digits.map((digit) => digit.silhouette),
    createSvg("path", { class: "palm", d: PALM }),
    ...digits.flatMap(({ outline, skin, shade }) => [outline, skin, shade]),
    createSvg("path", { class: "palm", d: THUMB_ROOT }),
    crease,
    createSvg("path", { class: "cuff", d: CUFF }),
  );

  function drawShape(shape: HandShape): void {
    digits.forEach(({ silhouette, outline, skin, shade }, i) => {
      const [x, y, controlX, controlY, tipX, tipY, folded] = shape[i] as DigitCurve;
      const end = `${x} ${y}Q${controlX} ${controlY} ${tipX} ${tipY}`;
      const digitPath = { d: `M${String(KNUCKLES[i])}L${end}` };
      setAttributes(silhouette, digitPath);
      setAttributes(skin, digitPath);
      setAttributes(outline, { d: `M${end}`, opacity: i < 4 ? 1 : folded });
      setAttributes(shade, { d: `M${end}`, opacity: i < 4 ? folded : 0 });
    });
    const [x, y, degrees, flip] = shape[5];
    setAttributes(crease, { opacity: 1 - shape[4][6] });
    setAttributes(element, { transform: `translate(${x} ${y})rotate(${degrees})scale(${flip} 1)` });
  }

  return { element, drawShape };
}
