// A scripted challenge, as a function of time: the server's progress and the hand's position.

import {
  type DigitCurve,
  KNUCKLES,
  POSES,
  type HandShape,
  lerpShape,
  lerp,
  smoothstep,
} from "../art/shapes.ts";
import { type ViewPoint, interpolateHops } from "../live/chase.ts";
import type { Hop, Progress, Prompt } from "../wire.ts";

/** Lengths of the view's short side per unit of the drawn hand. */
export const HAND_SCALE = 0.0046;
export const PASSED_AT = 11_600;
export const LOOP_MS = 13_400;

const RING_AT = 4200;
const CHASE_AT = 7000;
const STEP_MS = 10_000;
/** The typical delay of a fingertip behind the rabbit. */
const LAG_MS = 170;

const RING: ViewPoint = [0.5, 0.6];
const HOP_TARGETS: ViewPoint[] = [
  [0.62, 0.27],
  [0.9, 0.26],
  [0.74, 0.54],
  [0.27, 0.3],
  [0.66, 0.24],
];
const HOPS: Hop[] = HOP_TARGETS.map((to, i) => ({
  start: 7750 + 750 * i,
  end: 8150 + 750 * i,
  to,
}));

/** Each step's prompt, when it is shown, and when its bar starts and stops filling. */
const STEPS: [Prompt, number, number, number][] = [
  [{ kind: "pose", pose: "two", ring: null }, 1500, 3100, 4000],
  [{ kind: "pose", pose: "ell", ring: { centre: RING, radius: 0.2 } }, RING_AT, 5900, 6800],
  [{ kind: "chase", hops: HOPS, radius: 0.13 }, CHASE_AT, 8400, PASSED_AT],
];

export function getProgressAt(now: number): Progress {
  const step = STEPS.findLastIndex(([, shownAt]) => now >= shownAt);
  const [prompt, shownAt, from, to] = STEPS[step] ?? [null, 0, Infinity, 0];
  return {
    now,
    step: Math.max(step, 0),
    steps: STEPS.length,
    prompt,
    done: now < from ? 0 : Math.min((now - from) / (to - from), 1),
    deadline: shownAt + STEP_MS,
    hint: null,
    can_swap: !!prompt,
    can_extend: !!prompt,
  };
}

export function getHandAt(now: number): { shape: HandShape; position: ViewPoint } {
  const easeFrom = (start: number, ms: number) => smoothstep((now - start) / ms);
  let shape = lerpShape(POSES.palm, POSES.two, easeFrom(2500, 500));
  shape = lerpShape(shape, POSES.ell, easeFrom(RING_AT + 700, 450));
  shape = lerpShape(shape, POSES.one, easeFrom(CHASE_AT + 400, 400));

  const [[rabbitX, rabbitY]] = interpolateHops(HOPS, now - LAG_MS);
  const [, , , , tipX, tipY] = POSES.one[0];
  let position = lerp<ViewPoint>([1.02, 1.4], [0.94, 0.56], easeFrom(300, 900));
  position = lerp<ViewPoint>(
    position,
    [RING[0] - 0.06, RING[1] - 0.06],
    easeFrom(RING_AT + 900, 800),
  );
  position = lerp(
    position,
    [rabbitX - tipX * HAND_SCALE + 0.03, rabbitY - tipY * HAND_SCALE + 0.07],
    easeFrom(CHASE_AT + 600, 700),
  );
  return {
    shape,
    position: [
      position[0] + 0.004 * Math.sin(now / 310),
      position[1] + 0.005 * Math.sin(now / 430),
    ],
  };
}

/** The 21 landmarks that a tracker would find on the drawn hand, which is never rotated here. */
export function computeLandmarks(shape: HandShape, [x, y]: ViewPoint): ViewPoint[] {
  const digits = [4, 0, 1, 2, 3].flatMap((i): ViewPoint[] => {
    const [jointX, jointY, controlX, controlY, tipX, tipY] = shape[i] as DigitCurve;
    const halfway: ViewPoint = [
      (jointX + 2 * controlX + tipX) / 4,
      (jointY + 2 * controlY + tipY) / 4,
    ];
    return [KNUCKLES[i] as ViewPoint, [jointX, jointY], halfway, [tipX, tipY]];
  });
  const [shiftX, shiftY] = shape[5];
  return [[1, 44] as ViewPoint, ...digits].map(([handX, handY]) => [
    x + (handX + shiftX) * HAND_SCALE,
    y + (handY + shiftY) * HAND_SCALE,
  ]);
}
