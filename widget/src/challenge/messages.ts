// The page's overrides of individual messages, and the message for each error code.

import type { ChallengeContext, ChallengeModule, ErrorMessages } from "../contract.ts";
import {
  type WidgetError,
  type WidgetErrorCode,
  isBlockedError,
  isConfigurationError,
} from "../errors.ts";

/** Codes that use the message of another key. */
const MESSAGE_KEYS: Partial<Record<WidgetErrorCode, keyof ErrorMessages>> = {
  wait: "rate_limited",
  bad_frame: "scrambled",
  stream_limit: "failed",
};

/** Returns `messages` with the texts in `overrides`, which has the same nesting. */
export function applyOverrides<T extends object>(messages: T, overrides?: object | null): T {
  const merged = { ...messages } as Record<string, unknown>;
  for (const [key, override] of Object.entries(overrides ?? {}) as [string, unknown][]) {
    const original = merged[key];
    if (typeof override !== typeof original) console.error(`Gaptcha: invalid message: ${key}`);
    else if (typeof override === "string") merged[key] = override;
    else merged[key] = applyOverrides(original as object, override as object);
  }
  return merged as T;
}

export const getErrorState: ChallengeModule["getErrorState"] = (error) => {
  const { code } = error;
  if (isConfigurationError(error)) return "misconfigured";
  if (isBlockedError(error)) return "blocked";
  return code === "rate_limited" ? code : code === "network" ? "offline" : "unavailable";
};

/** An error of the connection or the service needs no download, which would fail or stall too. */
export async function loadErrorText(
  context: ChallengeContext,
  error: WidgetError,
): Promise<string> {
  const { checkbox, network_error, slow_link_error } = context.messages;
  const { code } = error;
  if (isConfigurationError(error) || isBlockedError(error) || /unavailable|no_camera/.test(code))
    return checkbox[getErrorState(error)];
  if (code === "bad_answer") return checkbox.expired;
  if (code === "slow_link") return slow_link_error;
  if (code === "network" || code === "silent") return network_error;
  const texts: Partial<Record<string, string>> = await context.loadErrorMessages().then(
    (loaded) => applyOverrides(loaded, context.overrides.error),
    () => ({}),
  );
  return texts[MESSAGE_KEYS[code] ?? code] ?? network_error;
}
