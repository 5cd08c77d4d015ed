// The README's picture: the illustration stopped at each of its three steps.

import { createHtml } from "../dom.ts";
import { createIllustration } from "./illustration.ts";

const STOP_TIMES_MS = [3500, 6500, 8950];

// The distractors move by `Math.random`, which is seeded here to make the image reproducible.
let seed = 7;
Math.random = () => (seed = (seed * 16807) % 2147483647) / 2147483647;

for (const stopTimeMs of STOP_TIMES_MS) {
  const drawAt = createIllustration(document.body.appendChild(createHtml("div")));
  for (let timeMs = 0; timeMs <= stopTimeMs; timeMs += 20) drawAt(timeMs);
}
