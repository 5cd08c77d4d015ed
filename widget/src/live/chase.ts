// The chase step: the rabbit follows the server's path, and the distractors move at random.

import { drawCarrot, drawDistractors, drawRabbit } from "../art/animals.ts";
import { lerp, smoothstep } from "../art/shapes.ts";
import { createSvg, setAttributes } from "../dom.ts";
import type { Hop, Prompt } from "../wire.ts";

/** A position in the mirrored view, in units of the frame's short side. */
export type ViewPoint = [x: number, y: number];

type ChasePrompt = Extract<Prompt, { kind: "chase" }>;
/** `hopHeight` runs from 0 to 1. */
type SpriteState = [position: ViewPoint, hopHeight: number];

/** Lengths of the view's short side per unit of the drawings. */
const RABBIT_SCALE = 0.0036;
const DISTRACTOR_SCALE = 0.0024;

/** The state at `clockMs` of an animal that starts at the first of `hops`. */
export function interpolateHops(hops: Hop[], clockMs: number): SpriteState {
  let position = hops[0]?.to ?? [0, 0];
  let hopHeight = 0;
  for (const { start, end, to } of hops.slice(1)) {
    const t = (clockMs - start) / (end - start || 1);
    position = lerp(position, to, smoothstep(t));
    hopHeight = Math.max(hopHeight, 4 * t * (1 - t));
  }
  return [position, hopHeight];
}

export function createChaseLayer() {
  const halo = createSvg("circle", "halo");
  const rabbit = drawRabbit();
  const carrot = drawCarrot();
  const distractors = drawDistractors().map((element) => ({ element, hops: [] as Hop[] }));
  const element = createSvg(
    "g",
    { display: "none" },
    ...distractors.map((distractor) => distractor.element),
    halo,
    rabbit,
    carrot,
  );

  function paintFrame(
    prompt: ChasePrompt | undefined,
    fingertip: ViewPoint | undefined,
    viewSize: ViewPoint,
    clockMs: number,
  ): void {
    setAttributes(element, { display: prompt ? "inline" : "none" });
    if (!prompt) return;
    const state = interpolateHops(prompt.hops, clockMs);
    const [cx, cy] = state[0];
    const isNear = fingertip && Math.hypot(fingertip[0] - cx, fingertip[1] - cy) < prompt.radius;
    setAttributes(element, isNear ? "chase caught" : "chase");
    setAttributes(halo, { cx, cy, r: prompt.radius });
    positionSprite(rabbit, state, RABBIT_SCALE);
    positionSprite(carrot, [fingertip ?? [0, 0], 0], fingertip ? RABBIT_SCALE : 0);
    for (const [column, distractor] of distractors.entries()) {
      const lastHop = distractor.hops.at(-1) ?? sampleHop(column, viewSize, clockMs);
      if (!distractor.hops.length || clockMs > lastHop.end)
        distractor.hops = [lastHop, sampleHop(column, viewSize, clockMs)];
      const distractorState = interpolateHops(distractor.hops, clockMs);
      positionSprite(distractor.element, distractorState, DISTRACTOR_SCALE);
    }
  }

  return { element, paintFrame };
}

/** A hop is drawn by scaling, so that the sprite stays at the position that the server judges. */
function positionSprite(sprite: SVGElement, [position, hopHeight]: SpriteState, scale: number) {
  const scaleXY = `${scale * (1 + 0.1 * hopHeight)} ${scale * (1 + 0.3 * hopHeight)}`;
  setAttributes(sprite, { transform: `translate(${position.join()})scale(${scaleXY})` });
}

/** A delayed hop within one third of the view. It is slower than the rabbit's, and less salient. */
function sampleHop(column: number, [width, height]: ViewPoint, clockMs: number): Hop {
  const start = clockMs + 300 + 1200 * Math.random();
  const sampleFraction = () => 0.2 + 0.65 * Math.random();
  const to: ViewPoint = [((column + sampleFraction()) * width) / 3, sampleFraction() * height];
  return { start, end: start + 900, to };
}
