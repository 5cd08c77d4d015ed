// Encodes video frames as the JPEGs that the server judges. They are not mirrored.

import { createHtml } from "../dom.ts";
import { createCameraError } from "../errors.ts";
import type { FrameQuality } from "./bitrate.ts";

export interface FrameSource {
  /** Whether the camera has produced a frame since the last `encodeFrame`. */
  hasNewFrame: () => boolean;
  encodeFrame: (quality: FrameQuality) => Uint8Array<ArrayBuffer>;
}

/** A source may emit no frame while its image is static. Its last one is then repeated at this interval. */
const REPEAT_INTERVAL_MS = 250;
const PROBE_COLOUR = [40, 120, 200];
/** Allows for JPEG rounding, and for browsers that randomize only the lowest bits. */
const PROBE_TOLERANCE = 16;

/** Rejects if the browser's anti-fingerprinting scrambles canvas reads. */
export async function createFrameSource(video: HTMLVideoElement): Promise<FrameSource> {
  const canvas = createHtml("canvas", { width: 8, height: 8 });
  const context = canvas.getContext("2d", { willReadFrequently: true }) as CanvasRenderingContext2D;

  // Chromium's `toBlob` waits for idle time, which a busy phone may not have for seconds.
  function encodeCanvas(jpegQuality: number): Uint8Array<ArrayBuffer> {
    const [, base64 = ""] = canvas.toDataURL("image/jpeg", jpegQuality).split(",");
    // `Uint8Array.from` would allocate a string for each byte, which is slow on a phone.
    const text = atob(base64);
    return new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
  }

  async function isCanvasReadable(): Promise<boolean> {
    context.fillStyle = `rgb(${PROBE_COLOUR.join()})`;
    context.fillRect(0, 0, 8, 8);
    context.drawImage(await createImageBitmap(new Blob([encodeCanvas(0.9)])), 0, 0);
    return context
      .getImageData(0, 0, 8, 8)
      .data.every((value, i) => Math.abs(value - (PROBE_COLOUR[i % 4] ?? 255)) < PROBE_TOLERANCE);
  }
  if (!(await isCanvasReadable().catch(() => false))) throw createCameraError("scrambled");

  let encodedTime: number | undefined;
  let encodedAt = 0;
  function encodeFrame([longSide, jpegQuality]: FrameQuality): Uint8Array<ArrayBuffer> {
    encodedTime = video.currentTime;
    encodedAt = performance.now();
    // The size is read for each frame, since a phone can be rotated.
    const { videoWidth, videoHeight } = video;
    const scale = Math.min(1, longSide / Math.max(videoWidth, videoHeight));
    canvas.width = Math.round(videoWidth * scale);
    canvas.height = Math.round(videoHeight * scale);
    context.drawImage(video, 0, 0, canvas.width, canvas.height);
    return encodeCanvas(jpegQuality);
  }
  // Chromium reports the current frame's timestamp. Where the time is continuous, no frame is skipped.
  const hasNewFrame = () =>
    video.currentTime !== encodedTime || performance.now() - encodedAt > REPEAT_INTERVAL_MS;
  return { hasNewFrame, encodeFrame };
}
