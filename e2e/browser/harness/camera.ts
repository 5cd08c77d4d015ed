// Cameras for tests, made from real clips. In the usual one a hand shows `one`, then `two`.

import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import type { Page } from "puppeteer-core";
import { requireEnv } from "./service.ts";

/** The steps that the clip completes. */
export const CLIP_STEPS = "one,two@0.2:0.52";

/** Chromium's flags for two cameras that show a test card, both allowed. */
export const TWO_CAMERA_FLAGS = [
  "--use-fake-device-for-media-stream=device-count=2",
  "--use-fake-ui-for-media-stream",
];

const ONE_THEN_TWO = "ipn/click_2f_ref_01";

const runFfmpeg = (clip: string, ...args: string[]) =>
  execFileSync("ffmpeg", [
    "-v",
    "error",
    "-i",
    join(requireEnv("GAPTCHA_TEST_DATA"), `clips/${clip}.mp4`),
    ...args,
  ]);

/**
 * Chromium's flags to play the clip, in a loop, as its camera. With a `slowdown` above 1 each pose
 * is held longer, as by a person who waits for the next prompt. `paddingSeconds` without a hand
 * come before and after it, so that a challenge sees the whole clip once.
 */
export function createClipCameraFlags({
  clip = ONE_THEN_TWO,
  slowdown = 1,
  paddingSeconds = 0,
} = {}): string[] {
  const directory = mkdtempSync(join(tmpdir(), "gaptcha-camera-"));
  after(() => rmSync(directory, { recursive: true }));
  const file = join(directory, "clip.mjpeg");
  const pad = `tpad=start_duration=${paddingSeconds}:stop_duration=${paddingSeconds}:color=gray`;
  runFfmpeg(clip, "-vf", `setpts=${slowdown}*PTS,fps=30,${pad}`, "-q:v", "3", file);
  return [
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
    `--use-file-for-fake-video-capture=${file}`,
  ];
}

export interface FakeCameraState {
  /** The image's offset, in pixels of the unmirrored frame. */
  offset: [number, number];
  /** The image's scale, relative to the clip. */
  scale: number;
  /** A dark room with no hand. */
  isCovered: boolean;
  canvas: HTMLCanvasElement;
}

declare global {
  var fakeCamera: FakeCameraState;
}

/** Replaces the camera with one frame of the clip, showing `one`, which a test can move. */
export async function installFakeCamera(page: Page): Promise<void> {
  const jpeg = runFfmpeg(
    ONE_THEN_TWO,
    "-ss",
    "0.3",
    "-frames:v",
    "1",
    "-q:v",
    "3",
    "-f",
    "mjpeg",
    "-",
  );
  await page.evaluateOnNewDocument((base64) => {
    const canvas = Object.assign(document.createElement("canvas"), { width: 640, height: 480 });
    globalThis.fakeCamera = { offset: [0, 0], scale: 1, isCovered: false, canvas };
    const context = canvas.getContext("2d") as CanvasRenderingContext2D;
    navigator.mediaDevices.getUserMedia = async () => {
      const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
      const bitmap = await createImageBitmap(new Blob([bytes]));
      setInterval(() => {
        context.fillStyle = fakeCamera.isCovered ? "#060606" : "#b9b9b2";
        context.fillRect(0, 0, canvas.width, canvas.height);
        // The hand alone: screenshots then show nobody's face.
        const [x, y] = fakeCamera.offset;
        if (!fakeCamera.isCovered)
          context.drawImage(
            bitmap,
            0,
            0,
            220,
            480,
            x,
            y,
            220 * fakeCamera.scale,
            480 * fakeCamera.scale,
          );
      }, 50);
      const media = canvas.captureStream();
      probe.tracks.push(...media.getTracks());
      return media;
    };
  }, jpeg.toString("base64"));
}
