// The SVG over the preview: the tracked hand, the target ring and the chase.

import { lerp } from "../art/shapes.ts";
import { createDecorativeSvg, createSvg, setAttributes } from "../dom.ts";
import type { Progress } from "../wire.ts";
import { type ViewPoint, createChaseLayer } from "./chase.ts";

/** The landmarks that each polyline joins, in MediaPipe's numbering. */
const BONES = [
  [4, 3, 2, 1, 0, 5, 6, 7, 8],
  [12, 11, 10, 9],
  [16, 15, 14, 13],
  [20, 19, 18, 17, 0],
  [5, 9, 13, 17],
];
const INDEX_TIP = 8;
/** The time constant with which drawn landmarks follow reported ones, which arrive at 12 Hz. */
const SMOOTHING_MS = 40;

export function createOverlay() {
  const mask = createSvg("path", "mask");
  const rim = createSvg("circle", { class: "rim", pathLength: 96 });
  const holdArc = createSvg("circle", { class: "hold", pathLength: 1 });
  const ringGroup = createSvg("g", { display: "none" }, mask, rim, holdArc);
  const bones = createSvg("path", "bones");
  const joints = createSvg("path", "joints");
  const chaseLayer = createChaseLayer();
  const layers = [ringGroup, bones, joints, chaseLayer.element];
  const element = createDecorativeSvg("0 0 1.333 1", "overlay", ...layers);
  let viewSize: ViewPoint = [4 / 3, 1];
  let prompt: Progress["prompt"] = null;
  let reportedPoints: ViewPoint[] | null = null;
  let drawnPoints: ViewPoint[] | undefined;
  let paintedAt = 0;

  function setSize(width: number, height: number): void {
    const shortSide = Math.min(width, height);
    viewSize = [width / shortSide, height / shortSide];
    setAttributes(element, { viewBox: `0 0 ${viewSize.join(" ")}` });
  }

  function setProgress(progress: Progress, hand: ViewPoint[] | null): void {
    prompt = progress.prompt;
    reportedPoints = hand;
    const ring = prompt?.kind === "pose" && prompt.ring;
    setAttributes(ringGroup, { display: ring ? "inline" : "none" });
    if (!ring) return;
    const [[cx, cy], r, { done }] = [ring.centre, ring.radius, progress];
    setAttributes(mask, { d: `M-2-2H5V5H-2ZM${cx} ${cy - r}a${r} ${r} 0 1 0 .0001 0Z` });
    setAttributes(rim, { cx, cy, r });
    setAttributes(holdArc, {
      cx,
      cy,
      r,
      "stroke-dasharray": `${done} 1`,
      opacity: Math.ceil(done),
    });
  }

  /** `clockMs` is on the challenge's clock. */
  function paintFrame(clockMs: number): void {
    const weight = Math.min(Math.abs(clockMs - paintedAt) / SMOOTHING_MS, 1);
    paintedAt = clockMs;
    const points = reportedPoints?.map((point, i) =>
      lerp(drawnPoints?.[i] ?? point, point, weight),
    );
    drawnPoints = points;
    const chasePrompt = prompt?.kind === "chase" ? prompt : undefined;
    const lines = points && BONES.map((bone) => `M${bone.map((i) => points[i]).join(" ")}`);
    const dots = chasePrompt ? [] : points?.map((point) => `M${point.join()}h0`);
    setAttributes(bones, { d: lines?.join("") ?? "", opacity: chasePrompt ? 0.4 : 1 });
    setAttributes(joints, { d: dots?.join("") ?? "" });
    chaseLayer.paintFrame(chasePrompt, points?.[INDEX_TIP], viewSize, clockMs);
  }

  return { element, setSize, setProgress, paintFrame };
}
