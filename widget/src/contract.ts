// The interface between the loader, which every page runs, and the lazily loaded challenge bundle.

import type { WidgetError } from "./errors.ts";
import type english from "./lang/en.json";
import type * as wire from "./wire.ts";

/** The group `error` is a separate download, which most visitors never need. */
export type Messages = Omit<typeof english, "error">;
export type ErrorMessages = typeof english.error;

export type CheckboxState = "idle" | Exclude<keyof Messages["checkbox"], "label">;

export interface StoredToken extends wire.TokenResponse {
  /** Wall-clock time, which advances while the device sleeps. */
  receivedAt: number;
}

interface EndpointTypes {
  site: [wire.SiteRequest, wire.SiteInfo];
  puzzle: [wire.PuzzleRequest, wire.PuzzleResponse];
  redeem: [wire.PowSolution, wire.TokenResponse];
  pass: [wire.PassCodeRequest, wire.TokenResponse];
  renew: [wire.RenewRequest, wire.TokenResponse];
}

/** Rejects with a `WidgetError` when the server returns an API error. */
export type PostRequest = <Name extends keyof EndpointTypes>(
  name: Name,
  body: EndpointTypes[Name][0],
) => Promise<EndpointTypes[Name][1]>;

export interface WidgetContext {
  post: PostRequest;
  /** The body of `v1/site`. */
  siteRequest: wire.SiteRequest;
  /** The checkbox's shadow root, whose styles and theme the dialog adopts. */
  root: ShadowRoot;
  /** Aborting it stops the camera, the solver and every timer. */
  signal: AbortSignal;
}

export interface ChallengeContext extends WidgetContext {
  /** The service's URL, ending in a slash. */
  baseUrl: string;
  site: wire.SiteInfo;
  metadata: wire.TokenMetadata;
  messages: Messages;
  loadErrorMessages: () => Promise<ErrorMessages>;
  /** The `messages` option. */
  overrides: { checkbox?: object; error?: object };
  /** The progress of a proof of work that runs without a dialog, from 0 to 1. */
  onProgress: (fraction: number) => void;
  onOpen: () => void;
}

/** The exports of assets/challenge.js. */
export interface ChallengeModule {
  /** Resolves with `undefined` if the visitor closes the dialog. */
  runChallenge: (
    context: Omit<ChallengeContext, "site">,
    siteResponse: Promise<wire.SiteInfo>,
  ) => Promise<wire.TokenResponse | undefined>;
  getErrorState: (error: WidgetError) => Exclude<CheckboxState, "idle">;
  /** Counts down in `element`, as mm:ss. Returns a function that stops the countdown. */
  showRetryTime: (element: Element, delaySeconds: number, onEnd: () => void) => () => void;
  /** Solves a puzzle now, and again on input in `form` once that solution is used or expired. */
  startPresolving: (context: WidgetContext, form: EventTarget) => void;
  /** Resolves with a new token for the same challenge, or `undefined` if it is spent or too old. */
  renewToken: (post: PostRequest, stored: StoredToken) => Promise<wire.TokenResponse | undefined>;
  /**
   * Calls `onEnd` once, with the renewed token or, on expiry, with `undefined`.
   * With `maybeSpent`, first asks the server whether the token is still unspent.
   * Returns a function that stops watching.
   */
  watchToken: (
    post: PostRequest,
    stored: StoredToken,
    autoRenew: boolean,
    maybeSpent: boolean,
    onEnd: (renewed?: wire.TokenResponse) => void,
  ) => () => void;
}
