// One error type for every failure: an API error, a camera error or a network error.

import type { ApiError, ErrorCode } from "./wire.ts";

export type CameraErrorCode =
  | "insecure"
  | "unsupported"
  | "forbidden"
  | "embedded"
  | "denied"
  | "missing"
  | "in_use"
  | "stopped"
  | "paused"
  | "scrambled";

/** The steps failed; no hand was detected; the steps were done and liveness was not confirmed. */
export type ChallengeErrorCode = "failed" | "no_hand" | "unconfirmed";

export type WidgetErrorCode =
  ErrorCode | CameraErrorCode | ChallengeErrorCode | "network" | "closed";

type ErrorDetails = Partial<Omit<ApiError, "code">> & { isCameraError?: true };

/** A plain `Error` with fields: the loader and the challenge are two bundles and share no class. */
export type WidgetError = Error & ErrorDetails & { code: WidgetErrorCode };

export function createError(code: WidgetErrorCode, details?: ErrorDetails): WidgetError {
  return Object.assign(new Error(code), details, { code });
}

export const createCameraError = (code: CameraErrorCode) =>
  createError(code, { isCameraError: true });

/** Exceptions from `fetch`, `import` and timeouts have no string `code`, and become `network`. */
export function toWidgetError(error: unknown): WidgetError {
  const hasCode = typeof (error as Partial<WidgetError> | undefined)?.code === "string";
  return hasCode ? (error as WidgetError) : createError("network", { message: String(error) });
}

/** Whether the site key, the host or an option is wrong, so that no retry can succeed. */
export const isConfigurationError = ({ code }: WidgetError) => /_site|_host|_request/.test(code);

/** Whether a CIDR rule denies the client, which the API reports as a rate limit with no end. */
export const isBlockedError = (error: WidgetError) =>
  error.code === "rate_limited" && error.retry_after == null;
