// Each movement is animated between two hand shapes, once or twice, beside an arrow.

import type { Movement } from "../wire.ts";
import {
  ONE_DIPPED,
  PINCH,
  POSES,
  SPREAD,
  type HandShape,
  TWO_DIPPED,
  TWO_TOGETHER,
  lerpShape,
  withTransform,
  smoothstep,
} from "./shapes.ts";

/** `arrow` is the position of an arrow, and its clockwise rotation from pointing up. */
type MovementAnimation = [
  from: HandShape,
  to: HandShape,
  cycleCount: number,
  arrow?: [number, number, number],
];

/** The cycle count of a movement that does not return to its first shape. */
const ONE_WAY = 0.5;
const LOOP_MS = 2200;
const START_DELAY_MS = 450;
const STROKE_MS = 260;

const { fist, palm, one } = POSES;

function createThrow(
  x: number,
  y: number,
  degrees: number,
  arrow: MovementAnimation[3],
): MovementAnimation {
  const from = withTransform(fist, [-x, -y - 10, -degrees / 3, 1]);
  return [from, withTransform(palm, [x, y, degrees, 1]), ONE_WAY, arrow];
}

export const MOVEMENTS: Record<Movement, MovementAnimation> = {
  click_one: [one, ONE_DIPPED, 1, [-46, -28, 180]],
  click_two: [TWO_TOGETHER, TWO_DIPPED, 1, [-46, -28, 180]],
  double_click_one: [one, ONE_DIPPED, 2, [-46, -28, 180]],
  double_click_two: [TWO_TOGETHER, TWO_DIPPED, 2, [-46, -28, 180]],
  // A hand that opens without travelling about 1.5 palm lengths is recognized as `open_twice`.
  throw_up: [
    withTransform(fist, [0, 50, 0, 1]),
    withTransform(palm, [0, -12, 0, 1]),
    ONE_WAY,
    [54, 10, 0],
  ],
  throw_down: [
    withTransform(fist, [0, -34, 0, 1]),
    withTransform(palm, [0, 14, -140, 1]),
    ONE_WAY,
    [-52, -42, 180],
  ],
  throw_left: createThrow(-14, 0, -50, [46, -52, -90]),
  throw_right: createThrow(14, 0, 50, [-46, -52, 90]),
  open_twice: [withTransform(fist, palm[5]), palm, 2],
  zoom_in: [PINCH, SPREAD, ONE_WAY, [-50, -46, 20]],
  zoom_out: [SPREAD, PINCH, ONE_WAY, [-50, -46, 200]],
};

/** The hand `elapsedMs` into a movement, which repeats after a pause. */
export function getMovementShape(movement: Movement, elapsedMs: number): HandShape {
  const [from, to, cycleCount] = MOVEMENTS[movement];
  const strokeMs = cycleCount === ONE_WAY ? 2 * STROKE_MS : STROKE_MS;
  const strokeCount = Math.min(
    Math.max(((elapsedMs % LOOP_MS) - START_DELAY_MS) / strokeMs, 0),
    2 * cycleCount,
  );
  return lerpShape(from, to, smoothstep(1 - Math.abs(1 - (strokeCount % 2))));
}
