// The sprites of the chase step. Each is a face about 40 units wide, centred on the origin.

import { createSvg } from "../dom.ts";

const HEAD_PATH = "M-20 2C-20-20 20-20 20 2S-20 24-20 2";

const drawFilled = (d: string, fill: string) => createSvg("path", { d, fill });
const drawStroke = (d: string, className = "") =>
  createSvg("path", { d, class: className, fill: "none" });

/** Draws the left half as given, and the right as its mirror image. */
function drawMirrored(d: string, fill: string): SVGElement[] {
  return [drawFilled(d, fill), createSvg("path", { d, fill, transform: "scale(-1 1)" })];
}

function drawFace(furColour: string, earPath: string, ...features: SVGElement[]): SVGElement {
  return createSvg(
    "g",
    "animal",
    ...drawMirrored(earPath, furColour),
    drawFilled(HEAD_PATH, furColour),
    ...features,
  );
}

const drawEyes = (y = 0, x = 8) => drawStroke(`M${-x} ${y}v1M${x} ${y}v1`, "eyes");

export function drawRabbit(): SVGElement {
  return drawFace(
    "#fff",
    "M-13-8C-27-50 3-52-2-8",
    createSvg(
      "g",
      "blush",
      ...drawMirrored("M-8-16C-17-40-3-40-8-16M-17 8a3 2.4 0 1 1 0 .1", "#ffa3b8"),
    ),
    drawEyes(),
    drawStroke("M-11 1q3-5 6 0M5 1q3-5 6 0", "happy-eyes"),
    drawFilled("M-2 5h4l-2 2z", "#ffa3b8"),
    drawStroke("M-5 10q3 3 5-2 2 5 5 2"),
  );
}

/** A fox, a bear and a frog. None is white or long-eared. */
export function drawDistractors(): SVGElement[] {
  return [
    drawFace(
      "#f2924b",
      "M-19-2l-1-22 17 11",
      drawFilled("M-20 3Q-6 2 0 12 6 2 20 3C19 23-19 23-20 3", "#ffe6cc"),
      drawEyes(-2),
      drawEyes(10, 0),
    ),
    drawFace(
      "#b5835a",
      "M-17-5a7.5 7.5 0 1 1 10-8",
      drawFilled("M-7 10a7 6 0 1 1 0 .1", "#ecd2b4"),
      drawEyes(-2),
      drawEyes(8, 0),
    ),
    drawFace("#7cc576", "M-18-5a9 9 0 1 1 15-8", drawEyes(-16, 11), drawStroke("M-10 5q10 9 20 0")),
  ];
}

/** Marks the visitor's fingertip. Its tip is at the origin. */
export function drawCarrot(): SVGElement {
  return createSvg(
    "g",
    "animal",
    drawFilled("M13 15l12 2-4 3 2 6-6-2-3 3z", "#5cb85c"),
    drawFilled("M0 0Q22 8 17 16T0 0", "#ff8a2b"),
  );
}
