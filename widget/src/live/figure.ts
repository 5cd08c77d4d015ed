// The drawing beside the prompt's text. The hand is interpolated from each pose to the next.

import { drawRabbit } from "../art/animals.ts";
import { createHandDrawing } from "../art/hand.ts";
import { MOVEMENTS, getMovementShape } from "../art/movements.ts";
import { type HandShape, POSES, lerpShape, smoothstep } from "../art/shapes.ts";
import { prefersReducedMotion } from "../controls.ts";
import { createDecorativeSvg, createSvg, setAttributes, setChildren } from "../dom.ts";
import type { Prompt } from "../wire.ts";

const TRANSITION_MS = 280;

export function createPromptFigure() {
  const hand = createHandDrawing();
  const element = createDecorativeSvg("-70 -70 140 140", "figure", hand.element);
  const transitionMs = prefersReducedMotion() ? 1 : TRANSITION_MS;
  let getTargetShape: (elapsedMs: number) => HandShape = () => POSES.palm;
  let startShape = POSES.palm;
  let drawnShape = startShape;
  let promptName = "";
  let promptedAt = 0;

  function setPrompt(prompt: Prompt | null, now: number): void {
    if (!prompt) return;
    const name =
      prompt.kind === "pose" ? prompt.pose : prompt.kind === "movement" ? prompt.movement : "chase";
    if (name === promptName) return;
    promptName = name;
    promptedAt = now;
    startShape = drawnShape;
    if (prompt.kind === "chase") {
      setChildren(element, setAttributes(drawRabbit(), { transform: "translate(0 20)scale(1.9)" }));
    } else if (prompt.kind === "pose") {
      getTargetShape = () => POSES[prompt.pose as keyof typeof POSES];
      setChildren(element, hand.element);
    } else {
      const [, , cycleCount, arrow] = MOVEMENTS[prompt.movement];
      const repeatLabel = cycleCount === 2 && createSvg("text", { x: 48, y: -42 }, "2×");
      getTargetShape = (elapsedMs) => getMovementShape(prompt.movement, elapsedMs);
      setChildren(element, hand.element, arrow && drawArrow(...arrow), repeatLabel);
    }
  }

  function paintFrame(now: number): void {
    const elapsedMs = now - promptedAt;
    const targetShape = getTargetShape(elapsedMs);
    const isSettled = elapsedMs > transitionMs;
    if (isSettled && targetShape === drawnShape) return;
    drawnShape = isSettled
      ? targetShape
      : lerpShape(startShape, targetShape, smoothstep(elapsedMs / transitionMs));
    hand.drawShape(drawnShape);
  }

  hand.drawShape(drawnShape);
  return { element, setPrompt, paintFrame };
}

function drawArrow(x: number, y: number, degrees: number): SVGElement {
  const transform = `translate(${x} ${y})rotate(${degrees})`;
  return createSvg("path", { class: "arrow", d: "M0 14V-14M-8-6l8-8 8 8", transform });
}
