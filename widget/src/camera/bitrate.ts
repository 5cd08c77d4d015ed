// Adaptive bitrate and flow control for the frame stream. No I/O: every time is an argument.
//
// The in-flight window covers one round trip, so latency does not limit the frame rate. The frame
// size is then chosen from the service time: how long one frame occupies the uplink and the server.

export type FrameQuality = readonly [longSide: number, jpegQuality: number];

export const FRAME_INTERVAL_MS = 1000 / 12;

/**
 * From about 25 KB a frame to about 5 KB, each about `SIZE_RATIO` of the previous size. The last
 * is the lowest quality that the server's liveness model is calibrated on.
 */
const QUALITY_LEVELS: FrameQuality[] = [
  [480, 0.7],
  [416, 0.6],
  [368, 0.55],
  [320, 0.5],
  [288, 0.45],
  [256, 0.45],
];
const LOWEST_QUALITY_INDEX = QUALITY_LEVELS.length - 1;
const SIZE_RATIO = 0.73;
const MIN_WINDOW = 2;
const MAX_WINDOW = 12;
/** A longer service time (under 8.7 frames a second) lowers the quality. */
const MAX_SERVICE_MS = 115;
/** A shorter service time raises the quality. The gap to `MAX_SERVICE_MS` prevents oscillation. */
const MIN_SERVICE_MS = 60;
/** The service time is averaged over this many frames, or until it totals `MAX_SAMPLE_MS`. */
const SAMPLE_FRAME_COUNT = 12;
const MAX_SAMPLE_MS = 700;
/** Under 3 frames a second at the lowest quality, for `MAX_SLOW_SAMPLES` samples, ends the stream. */
const TOO_SLOW_SERVICE_MS = 333;
const MAX_SLOW_SAMPLES = 3;
/** The time without any acknowledgement after which the connection counts as lost. */
const STALL_TIMEOUT_MS = 6000;

export class BitrateController {
  readonly #inFlight: [sentAt: number, qualityIndex: number][] = [];
  #qualityIndex = 0;
  #minRoundTripMs: number;
  /** `undefined` until the first acknowledgement. */
  #acknowledgedAt?: number;
  #sampleFrameCount = 0;
  #sampleMs = 0;
  #slowSampleCount = 0;

  /** `roundTripMs` is measured with a message of negligible size. */
  constructor(roundTripMs: number) {
    this.#minRoundTripMs = roundTripMs;
  }

  /** Records a frame as sent and returns its quality, or `undefined` if the window is full. */
  tryAcquireSlot(now: number): FrameQuality | undefined {
    const roundTripFrames = Math.ceil(this.#minRoundTripMs / FRAME_INTERVAL_MS) + 1;
    // The first frame probes the bandwidth alone: a window of large frames would queue for seconds.
    const windowSize =
      this.#acknowledgedAt === undefined
        ? 1
        : Math.min(Math.max(roundTripFrames, MIN_WINDOW), MAX_WINDOW);
    if (this.#inFlight.length >= windowSize) return undefined;
    this.#inFlight.push([now, this.#qualityIndex]);
    return QUALITY_LEVELS[this.#qualityIndex];
  }

  /** Records the server's response to the oldest frame in flight. */
  acknowledgeFrame(now: number): void {
    const [sentAt, qualityIndex] = this.#inFlight.shift() ?? [];
    if (sentAt === undefined) return;
    const previousAt = this.#acknowledgedAt;
    this.#acknowledgedAt = now;
    this.#minRoundTripMs = Math.min(this.#minRoundTripMs, now - sentAt);
    if (qualityIndex !== this.#qualityIndex) return;
    // Propagation and the wait behind the previous frame are not part of the service time.
    this.#sampleMs += now - Math.max(sentAt + this.#minRoundTripMs, previousAt ?? 0);
    const isComplete =
      ++this.#sampleFrameCount >= SAMPLE_FRAME_COUNT || this.#sampleMs >= MAX_SAMPLE_MS;
    if (isComplete || previousAt === undefined) this.#adjustQuality();
  }

  isTooSlow(): boolean {
    return this.#slowSampleCount >= MAX_SLOW_SAMPLES;
  }

  isStalled(now: number): boolean {
    const [sentAt = now] = this.#inFlight[0] ?? [];
    return now - Math.max(sentAt, this.#acknowledgedAt ?? 0) > STALL_TIMEOUT_MS;
  }

  #adjustQuality(): void {
    const serviceMs = this.#sampleMs / this.#sampleFrameCount;
    this.#sampleMs = this.#sampleFrameCount = 0;
    const isTooSlow =
      this.#qualityIndex === LOWEST_QUALITY_INDEX && serviceMs > TOO_SLOW_SERVICE_MS;
    this.#slowSampleCount = isTooSlow ? this.#slowSampleCount + 1 : 0;
    if (serviceMs > MAX_SERVICE_MS) {
      const levelCount = Math.ceil(Math.log(MAX_SERVICE_MS / serviceMs) / Math.log(SIZE_RATIO));
      this.#qualityIndex = Math.min(this.#qualityIndex + levelCount, LOWEST_QUALITY_INDEX);
    } else if (serviceMs < MIN_SERVICE_MS) this.#qualityIndex = Math.max(this.#qualityIndex - 1, 0);
  }
}
