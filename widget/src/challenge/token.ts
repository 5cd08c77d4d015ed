// Renews a token while the visitor fills in the form, and detects that it is spent or expired.

import type { ChallengeModule } from "../contract.ts";
import { toWidgetError } from "../errors.ts";
import type { TokenResponse } from "../wire.ts";

/** The fraction of a token's lifetime at which renewal starts, leaving time for a slow link. */
const RENEWAL_FRACTION = 0.8;
const RETRY_MS = 5000;

export const renewToken: ChallengeModule["renewToken"] = (post, { token }) =>
  post("renew", { token }).catch((error: unknown) => {
    if (toWidgetError(error).code === "bad_token") return undefined;
    throw error;
  });

export const watchToken: ChallengeModule["watchToken"] = (
  post,
  stored,
  autoRenew,
  maybeSpent,
  onEnd,
) => {
  const controller = new AbortController();
  const { signal } = controller;
  const getDelayMs = (fraction: number) =>
    stored.receivedAt + stored.expires_in * 1000 * fraction - Date.now();
  let timer: number | undefined;

  function stopWatching(): void {
    controller.abort();
    clearTimeout(timer);
  }
  function finish(renewed?: TokenResponse): void {
    if (signal.aborted) return;
    stopWatching();
    onEnd(renewed);
  }
  function setTimer(delayMs: number, callback: () => void): void {
    clearTimeout(timer);
    if (!signal.aborted) timer = window.setTimeout(callback, delayMs);
  }
  function tryRenewal(): void {
    renewToken(post, stored).then(finish, () =>
      getDelayMs(1) > RETRY_MS ? setTimer(RETRY_MS, tryRenewal) : finish(),
    );
  }
  function scheduleTimer(): void {
    if (autoRenew && stored.renewable) setTimer(getDelayMs(RENEWAL_FRACTION), tryRenewal);
    else setTimer(getDelayMs(1), finish);
  }
  // The renewed token is discarded: a callback here could make the page re-render in a loop.
  function checkUnspent(): void {
    renewToken(post, stored).then((renewed) => renewed ?? finish(), console.error);
  }

  // Timers are suspended in a frozen tab, and a page from the back/forward cache was likely submitted.
  document.addEventListener("visibilitychange", scheduleTimer, { signal });
  addEventListener("pageshow", (event) => event.persisted && checkUnspent(), { signal });
  scheduleTimer();
  if (maybeSpent) checkUnspent();
  return stopWatching;
};
