// The drawn hand's joints for each pose: a right hand as its owner sees it in a mirror.

import type { Pose } from "../wire.ts";

/**
 * A digit leaves its knuckle straight for a first joint, then curves past a control point to its
 * tip. `folded`, from 0 to 1, shades it, so that the raised fingers are easy to count.
 */
export type DigitCurve = [
  jointX: number,
  jointY: number,
  controlX: number,
  controlY: number,
  tipX: number,
  tipY: number,
  folded: number,
];

/** The whole hand's translation and rotation. A `flip` of -1 mirrors it before the rotation. */
export type HandTransform = [x: number, y: number, degrees: number, flip: number];

export type HandShape = [
  index: DigitCurve,
  middle: DigitCurve,
  ring: DigitCurve,
  little: DigitCurve,
  thumb: DigitCurve,
  transform: HandTransform,
];

export const KNUCKLES = [
  [-19, 0],
  [-5, -2],
  [9, 0],
  [22, 5],
  [-11, 31],
] as const;

const index: DigitCurve = [-21, -17, -22, -28, -24, -42, 0];
const middle: DigitCurve = [-5, -20, -5, -34, -5, -49, 0];
const ring: DigitCurve = [11, -17, 12, -28, 14, -42, 0];
const little: DigitCurve = [26, -8, 28, -16, 32, -27, 0];
const thumb: DigitCurve = [-27, 21, -35, 9, -46, 3, 0];

const indexDown: DigitCurve = [-19, -9, -19, 0, -18, 8, 1];
const middleDown: DigitCurve = [-5, -12, -5, 0, -5, 10, 1];
const ringDown: DigitCurve = [9, -10, 9, 0, 8, 11, 1];
const littleDown: DigitCurve = [22.5, -4, 23, 4, 22, 12, 1];
const thumbIn: DigitCurve = [-17.6, 27, -25, 3, 1, 13, 1];

const indexUp: DigitCurve = [-19, -17, -19, -28, -19, -45, 0];
const indexWide: DigitCurve = [-23, -17, -26, -28, -29, -41, 0];
const middleWide: DigitCurve = [-3, -20, -1, -34, 2, -48, 0];
const littleWide: DigitCurve = [31, -7, 36, -14, 42, -22, 0];
const thumbWide: DigitCurve = [-27, 21, -40, 15, -55, 17, 0];
const thumbOut: DigitCurve = [-26, 20, -37, 11, -53, 13, 0];

const upright: HandTransform = [0, 0, 0, 1];
const closed = [indexDown, middleDown, ringDown, littleDown] as const;

export const POSES: Record<Exclude<Pose, "none">, HandShape> = {
  fist: [...closed, thumbIn, [0, -14, 0, 1]],
  palm: [index, middle, ring, little, thumb, [5, 0, 0, 1]],
  one: [indexUp, middleDown, ringDown, littleDown, thumbIn, upright],
  two: [indexWide, middleWide, ringDown, littleDown, thumbIn, upright],
  three: [index, middle, ring, littleDown, thumbIn, upright],
  four: [index, middle, ring, little, thumbIn, upright],
  ell: [indexUp, middleDown, ringDown, littleDown, thumbWide, [14, 0, 0, 1]],
  thumbs_up: [...closed, thumbOut, [22, 14, 90, 1]],
  call: [indexDown, middleDown, ringDown, littleWide, thumbOut, [5, -6, 25, 1]],
  thumbs_down: [...closed, thumbOut, [22, -14, 90, -1]],
  ok: [
    [-25, -14, -47, -24, -51, -3, 0],
    middle,
    ring,
    little,
    [-26, 27, -46, 26, -51, 8, 0],
    [8, 0, 0, 1],
  ],
  rock: [index, middleDown, ringDown, [25, -8, 27, -18, 29, -31, 0], thumbIn, upright],
};

// Shapes that only movements pass through.
const indexDipped: DigitCurve = [-19, -22, -20, -16, -21, -8, 1];
const middleDipped: DigitCurve = [-5, -25, -6, -18, -7, -10, 1];
const outerFolded = [ringDown, littleDown] as const;

export const ONE_DIPPED: HandShape = [indexDipped, middleDown, ...outerFolded, thumbIn, upright];
export const TWO_TOGETHER: HandShape = [indexUp, middle, ...outerFolded, thumbIn, upright];
export const TWO_DIPPED: HandShape = [indexDipped, middleDipped, ...outerFolded, thumbIn, upright];
export const PINCH: HandShape = [
  [-24, -10, -40, -17, -53, 0, 0],
  [-12, -19, -40, -38, -57, -9, 0],
  ...outerFolded,
  [-26, 26, -44, 24, -54, 11, 0],
  [14, 0, 0, 1],
];
export const SPREAD: HandShape = [index, middle, ...outerFolded, thumbWide, [14, 0, 0, 1]];

export function withTransform(shape: HandShape, transform: HandTransform): HandShape {
  return [...shape.slice(0, 5), transform] as HandShape;
}

/** The shape a fraction `t` of the way from one to another. */
export function lerpShape(from: HandShape, to: HandShape, t: number): HandShape {
  return from.map((part, i) => lerp(part, to[i] as number[], t)) as HandShape;
}

export function lerp<Values extends readonly number[]>(
  from: Values,
  to: Values,
  t: number,
): Values {
  return from.map((value, i) => value + ((to[i] as number) - value) * t) as unknown as Values;
}

/** Eases in and out over 0..1, and clamps outside that range. */
export function smoothstep(t: number): number {
  return t <= 0 ? 0 : t >= 1 ? 1 : t * t * (3 - 2 * t);
}
