// Requests, solves and redeems proof-of-work puzzles, on the click or ahead of it.

import type { ChallengeContext, ChallengeModule, WidgetContext } from "../contract.ts";
import { toWidgetError } from "../errors.ts";
import type { PowSolution, PuzzlePurpose, TokenResponse } from "../wire.ts";
import { type ProgressCallback, solvePuzzle } from "./solver.ts";

/** A presolved puzzle is discarded this long before it expires, leaving time to redeem it. */
const EXPIRY_MARGIN_SECONDS = 30;
/** The minimum interval between attempts to presolve, which bounds requests after an error. */
const PRESOLVE_RETRY_MS = 60_000;

interface PresolveJob {
  /** `undefined` if the site does not accept proof of work, or after an error. */
  solution?: Promise<PowSolution | undefined>;
  /** The wall-clock time after which the job is replaced. */
  staleAt: number;
  controller: AbortController;
  onProgress?: ProgressCallback;
}

/** Keyed by the widget's shadow root. */
const presolveJobs = new WeakMap<ShadowRoot, PresolveJob>();

export async function requestSolution(
  { post, siteRequest: { sitekey } }: WidgetContext,
  purpose: PuzzlePurpose,
  signal: AbortSignal,
  onProgress?: ProgressCallback,
  onPuzzle?: (expiresInSeconds: number) => void,
): Promise<PowSolution> {
  const puzzle = await post("puzzle", { sitekey, purpose });
  onPuzzle?.(puzzle.expires_in);
  return { ticket: puzzle.ticket, nonces: await solvePuzzle(puzzle, signal, onProgress) };
}

export async function redeemProofOfWork(
  context: ChallengeContext,
  signal: AbortSignal,
  onProgress: ProgressCallback,
): Promise<TokenResponse> {
  const redeemSolution = (solution: PowSolution) => {
    signal.throwIfAborted();
    return context.post("redeem", { ...context.metadata, ...solution });
  };
  const presolved = await takePresolved(context, signal, onProgress);
  try {
    if (presolved) return await redeemSolution(presolved);
  } catch (error) {
    // A key rotation or a change of policy invalidates a puzzle before its expiry.
    if (toWidgetError(error).code !== "bad_answer") throw error;
  }
  return redeemSolution(await requestSolution(context, "token", signal, onProgress));
}

export const startPresolving: ChallengeModule["startPresolving"] = (context, form) => {
  const { root, signal } = context;

  async function solveAhead(job: PresolveJob): Promise<PowSolution | undefined> {
    const site = await context.post("site", { ...context.siteRequest, prefetch: true });
    if (!site.work) return undefined;
    return requestSolution(
      context,
      "token",
      job.controller.signal,
      (fraction) => job.onProgress?.(fraction),
      (seconds) => (job.staleAt = Date.now() + (seconds - EXPIRY_MARGIN_SECONDS) * 1000),
    );
  }

  // Only input starts a job, so an idle page computes nothing when a puzzle expires.
  function handleInput(): void {
    const isFresh = Date.now() < (presolveJobs.get(root)?.staleAt ?? 0);
    if (isFresh || signal.aborted || root.querySelector(".verified,.checking")) return;
    cancelPresolving(root);
    const job: PresolveJob = {
      staleAt: Date.now() + PRESOLVE_RETRY_MS,
      controller: new AbortController(),
    };
    job.solution = solveAhead(job).catch(() => undefined);
    presolveJobs.set(root, job);
  }

  form.addEventListener("input", handleInput, { signal });
  signal.addEventListener("abort", () => {
    cancelPresolving(root);
    presolveJobs.delete(root);
  });
  handleInput();
};

/** Stops an unfinished job. A finished one keeps its solution. */
export function cancelPresolving(root: ShadowRoot): void {
  presolveJobs.get(root)?.controller.abort();
}

/** Removes the widget's job and awaits its solution, which is valid once. */
async function takePresolved(
  { root }: WidgetContext,
  signal: AbortSignal,
  onProgress: ProgressCallback,
): Promise<PowSolution | undefined> {
  const job = presolveJobs.get(root);
  if (!job) return undefined;
  presolveJobs.delete(root);
  job.onProgress = onProgress;
  signal.addEventListener("abort", () => job.controller.abort());
  if (Date.now() < job.staleAt) return job.solution;
  job.controller.abort();
  return undefined;
}
