import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";
import { createHasher } from "../src/challenge/sha256.ts";
import { solvePuzzle } from "../src/challenge/solver.ts";

const sha256 = (bytes: Buffer | string) => createHash("sha256").update(bytes).digest();
const ZERO_SEED = "0".repeat(32);

test("the hash agrees with OpenSSL on any seed and nonce", () => {
  for (let round = 0; round < 2000; round++) {
    const message = sha256(String(round)).subarray(0, 20);
    const hash = createHasher(message.toString("hex", 0, 16));
    assert.equal(hash(message.readUInt32BE(16)), sha256(message).readUInt32BE());
  }
});

test("the solver finds the nonces that docs/protocol.md lists, and reports progress", async () => {
  const progress: number[] = [];
  const puzzle = { seed: ZERO_SEED, count: 3, threshold: 2 ** 24 };
  const nonces = await solvePuzzle(puzzle, new AbortController().signal, (done) =>
    progress.push(done),
  );
  assert.deepEqual(nonces, [16, 525, 903]);
  assert.equal(progress.at(-1), 1);
});

test("the solver gives no more nonces than requested", async () => {
  const puzzle = { seed: ZERO_SEED, count: 2, threshold: 2 ** 32 - 1 };
  assert.deepEqual(await solvePuzzle(puzzle, new AbortController().signal), [0, 1]);
});

test("an unsolvable puzzle stops when it is cancelled", async () => {
  const controller = new AbortController();
  const solution = solvePuzzle({ seed: ZERO_SEED, count: 1, threshold: 0 }, controller.signal, () =>
    controller.abort(),
  );
  await assert.rejects(solution, { name: "AbortError" });
});
