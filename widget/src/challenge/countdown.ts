// The countdown to a `retry_after` time, shown by the checkbox and by the error screen.

import type { ChallengeModule } from "../contract.ts";

/**
 * Calls `onTick` with the remaining whole seconds, now and on each second, ending with 0.
 * Returns a function that stops the countdown.
 */
export function startCountdown(seconds: number, onTick: (remaining: number) => void): () => void {
  // Timers are throttled in a hidden tab, so the remaining time comes from the wall clock.
  const deadline = Date.now() + seconds * 1000;
  let timer: number | undefined;
  function tick(): void {
    const remainingMs = Math.max(deadline - Date.now(), 0);
    if (remainingMs) timer = window.setTimeout(tick, remainingMs % 1000 || 1000);
    onTick(Math.ceil(remainingMs / 1000));
  }
  tick();
  return () => clearTimeout(timer);
}

export const showRetryTime: ChallengeModule["showRetryTime"] = (element, delaySeconds, onEnd) =>
  startCountdown(delaySeconds, (seconds) => {
    element.textContent = new Date(seconds * 1000).toISOString().slice(14, 19);
    if (!seconds) onEnd();
  });
