// The proof-of-work solver. It runs on the main thread in time slices: a strict CSP blocks workers.

import type { PuzzleResponse } from "../wire.ts";
import { createHasher } from "./sha256.ts";

/** Under one frame at 60 Hz, so that typing and scrolling stay smooth. */
const SLICE_MS = 12;
/** Hashes between reads of the clock. */
const BATCH_SIZE = 256;

export type ProgressCallback = (fraction: number) => void;

/** Resolves with the first `count` nonces whose hash is below `threshold`. */
export async function solvePuzzle(
  { seed, count, threshold }: Pick<PuzzleResponse, "seed" | "count" | "threshold">,
  signal: AbortSignal,
  onProgress?: ProgressCallback,
): Promise<number[]> {
  const hashNonce = createHasher(seed);
  const nonces: number[] = [];
  let nonce = 0;
  let reportedCount = -1;
  while (nonces.length < count) {
    signal.throwIfAborted();
    const sliceEnd = performance.now() + SLICE_MS;
    do {
      for (const batchEnd = nonce + BATCH_SIZE; nonce < batchEnd; nonce++) {
        if (hashNonce(nonce) < threshold && nonces.length < count) nonces.push(nonce);
      }
    } while (nonces.length < count && performance.now() < sliceEnd);
    // Each report costs a repaint, which on a slow phone takes as long as a slice.
    if (nonces.length > reportedCount) onProgress?.((reportedCount = nonces.length) / count);
    await yieldToEventLoop();
  }
  signal.throwIfAborted();
  return nonces;
}

/** Unlike a timer, a message is not throttled, even in a hidden tab. */
function yieldToEventLoop(): Promise<void> {
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve) => {
    port1.onmessage = () => {
      port1.close();
      resolve();
    };
    port2.postMessage(0);
  });
}
