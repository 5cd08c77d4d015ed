// assets/demo.js: the demo page's illustration, its language switch and the service's URL.

import { prefersReducedMotion } from "./controls.ts";
import { createIllustration } from "./demo/illustration.ts";
import { LOOP_MS } from "./demo/timeline.ts";

/** The time shown under `prefers-reduced-motion`: a pose in its ring. */
const STILL_FRAME_MS = 6400;
/** Longer gaps between animation frames, as in a hidden tab, do not skip ahead. */
const MAX_STEP_MS = 100;

const drawAt = createIllustration(document.getElementById("illustration") as HTMLElement);
const playButton = document.getElementById("play") as HTMLButtonElement;
const container = document.querySelector<HTMLElement>(".gaptcha");
let isPlaying = false;
let timeMs = prefersReducedMotion() ? STILL_FRAME_MS : 0;
let animationFrame = 0;

function setPlaying(shouldPlay: boolean): void {
  isPlaying = shouldPlay;
  playButton.textContent = isPlaying ? "Pause" : "Play";
  cancelAnimationFrame(animationFrame);
  let previousAt: number | undefined;
  function advanceTime(now: number): void {
    timeMs = (timeMs + Math.min(now - (previousAt ?? now), MAX_STEP_MS)) % LOOP_MS;
    previousAt = now;
    drawAt(timeMs);
    animationFrame = requestAnimationFrame(advanceTime);
  }
  if (isPlaying) animationFrame = requestAnimationFrame(advanceTime);
}

/** Lists each language under its own name. The widget follows its container's `lang`. */
function initLanguageSelect(select: HTMLSelectElement, target: HTMLElement): void {
  for (const tag of LANGUAGES) {
    const name = new Intl.DisplayNames(tag, { type: "language" }).of(tag) ?? tag;
    select.add(Object.assign(new Option(name, tag, tag === "en", tag === "en"), { lang: tag }));
  }
  select.onchange = () => (target.lang = select.value);
}

// The first draw starts the prompt's transition, so that a still frame shows it finished.
drawAt(Math.max(timeMs - 500, 0));
drawAt(timeMs);
setPlaying(!prefersReducedMotion());
playButton.onclick = () => setPlaying(!isPlaying);
if (container) {
  // The animation would take CPU time and attention from the real challenge.
  container.addEventListener("click", () => setPlaying(false));
  initLanguageSelect(document.getElementById("language") as HTMLSelectElement, container);
}

for (const element of document.querySelectorAll(".base")) {
  element.textContent = new URL(".", location.href).href;
}
