import assert from "node:assert/strict";
import { test } from "node:test";
import { BitrateController, FRAME_INTERVAL_MS } from "../src/camera/bitrate.ts";

const DURATION_MS = 20_000;
const INFERENCE_MS = 10;
/** Bytes in the JPEG of a detailed scene, by its long side. */
const FRAME_BYTES: Record<number, number> = {
  480: 25_000,
  416: 16_000,
  368: 12_500,
  320: 9200,
  288: 7200,
  256: 5800,
};

interface SimulatedFrame {
  sentAt: number;
  longSide: number;
  latencyMs: number;
}

/** Simulates a stream over an uplink whose bandwidth may change, with seeded jitter. */
function simulateStream(getKbps: (now: number) => number, roundTripMs: number, jitterMs = 0) {
  const controller = new BitrateController(roundTripMs);
  const responseTimes: number[] = [];
  const frames: SimulatedFrame[] = [];
  let uplinkFreeAt = 0;
  let nextFrameAt = 0;
  let seed = 1;
  for (let now = 0; now < DURATION_MS; now++) {
    while ((responseTimes[0] ?? Infinity) <= now) {
      responseTimes.shift();
      controller.acknowledgeFrame(now);
    }
    if (controller.isTooSlow() || controller.isStalled(now)) return { abortedAt: now, frames };
    const [longSide] = (now >= nextFrameAt && controller.tryAcquireSlot(now)) || [];
    if (!longSide) continue;
    nextFrameAt = Math.max(nextFrameAt + FRAME_INTERVAL_MS, now + FRAME_INTERVAL_MS / 2);
    uplinkFreeAt =
      Math.max(uplinkFreeAt, now) + ((FRAME_BYTES[longSide] ?? NaN) * 8) / getKbps(now);
    seed = (seed * 16807) % 2147483647;
    const respondedAt = uplinkFreeAt + roundTripMs + INFERENCE_MS + (jitterMs * seed) / 2147483647;
    responseTimes.push(respondedAt);
    frames.push({ sentAt: now, longSide, latencyMs: respondedAt - now });
  }
  return { abortedAt: undefined, frames };
}

for (const [roundTripMs, jitterMs] of [
  [30, 0],
  [300, 0],
  [300, 60],
  [700, 0],
] as const) {
  test(`20 Mbit/s at ${roundTripMs} ms with ${jitterMs} ms of jitter carries full-size frames at 11 fps or more`, () => {
    const { frames } = simulateStream(() => 20_000, roundTripMs, jitterMs);
    assert.ok(frames.length >= 11 * 20, `${frames.length} frames`);
    assert.ok(frames.every(({ longSide }) => longSide === 480));
  });
}

for (const jitterMs of [0, 60]) {
  test(`400 kbit/s at 300 ms with ${jitterMs} ms of jitter sustains 8 fps from the second second`, () => {
    const { frames, abortedAt } = simulateStream(() => 400, 300, jitterMs);
    assert.equal(abortedAt, undefined);
    for (let start = 1000; start + 3000 <= DURATION_MS; start += 1000) {
      const interval: SimulatedFrame[] = frames.filter(
        ({ sentAt }) => sentAt >= start && sentAt < start + 3000,
      );
      assert.ok(interval.length >= 8 * 3, `${interval.length} frames in 3 s from ${start} ms`);
      assert.ok(interval.every(({ latencyMs }) => latencyMs < 750));
    }
  });
}

test("every bandwidth from 400 kbit/s averages 8 fps or more, without oscillating", () => {
  for (let kbps = 400; kbps < 4000; kbps *= 1.1) {
    for (const roundTripMs of [20, 100, 300]) {
      const steady = simulateStream(() => kbps, roundTripMs).frames.filter(
        ({ sentAt }) => sentAt >= 5000,
      );
      assert.ok(steady.length >= 8 * 15, `${steady.length} at ${kbps} kbit/s, ${roundTripMs} ms`);
      assert.equal(new Set(steady.map(({ longSide }) => longSide)).size, 1);
    }
  }
});

test("the frame size follows a drop in bandwidth and its recovery", () => {
  const { frames } = simulateStream((now) => (now > 3000 && now < 9000 ? 400 : 20_000), 30);
  assert.ok(frames.some(({ longSide }) => longSide === 256));
  assert.equal(frames.at(-1)?.longSide, 480);
});

for (const kbps of [120, 60, 5]) {
  test(`a stream at ${kbps} kbit/s is aborted within a step's 10 s`, () => {
    const { abortedAt } = simulateStream(() => kbps, 300);
    assert.ok(abortedAt !== undefined && abortedAt < 10_000, `aborted at ${String(abortedAt)}`);
  });
}
