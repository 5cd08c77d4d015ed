// The camera screen: connects the camera, the stream and the live view.

import { listCameras, openCamera } from "../../camera/device.ts";
import { createFrameSource } from "../../camera/encoder.ts";
import { type ChallengeStream, openStream } from "../../camera/stream.ts";
import { createHtml } from "../../dom.ts";
import { toWidgetError } from "../../errors.ts";
import { createLiveView } from "../../live/view.ts";
import { cancelPresolving, requestSolution } from "../pow.ts";
import { type ShowScreen, createFallbackButton, showSuccess } from "../screen.ts";

/**
 * An in-app browser may never settle `getUserMedia`. A visitor may only be slow to allow it, so a
 * hint is shown after this delay and the request stays open.
 */
const PERMISSION_HINT_DELAY_MS = 10_000;
/** The minimum repaint interval, in frame encoding times, so that a slow phone keeps its frame rate. */
const PAINT_INTERVAL_FACTOR = 2;

export const showCameraScreen: ShowScreen = async (dialog, signal) => {
  const { context, preferences } = dialog;
  const { messages } = context;
  // The solver would compete with frame encoding for the main thread.
  cancelPresolving(context.root);
  // Without `playsinline` and `muted`, iOS shows black or enters full screen.
  const video = createHtml("video", {
    playsinline: "",
    disablepictureinpicture: "",
    "aria-hidden": "true",
  });
  video.muted = true;
  let stream: ChallengeStream | undefined = undefined;
  const requestMoreTime = () => stream?.sendMessage({ type: "more_time" });
  const view = createLiveView(messages, video, createFallbackButton(dialog, "link"), {
    onSwap: () => stream?.sendMessage({ type: "swap" }),
    onMoreTime: requestMoreTime,
  });
  video.onresize = () => video.videoWidth && view.setSize(video.videoWidth, video.videoHeight);
  dialog.setContent("live", ...view.elements);

  let animationFrame = 0;
  let paintedAt = 0;
  let encodeMs = 0;
  const paintLoop = (now: number) => {
    if (now - paintedAt >= PAINT_INTERVAL_FACTOR * encodeMs) view.paintFrame((paintedAt = now));
    animationFrame = requestAnimationFrame(paintLoop);
  };
  paintLoop(performance.now());
  const hintTimer = setTimeout(view.setHint, PERMISSION_HINT_DELAY_MS, messages.camera_pending);
  signal.addEventListener("abort", () => {
    cancelAnimationFrame(animationFrame);
    clearTimeout(hintTimer);
  });

  // A selected camera that fails to open is deselected, so that a retry uses the default one.
  const { cameraId } = preferences;
  preferences.cameraId = undefined;
  const camera = await openCamera(video, cameraId, signal);
  preferences.cameraId = cameraId;
  clearTimeout(hintTimer);
  view.setHint("");
  const [{ hasNewFrame, encodeFrame }, solution, cameras] = await Promise.race([
    Promise.all([
      createFrameSource(video),
      requestSolution(context, "stream", signal),
      listCameras(),
    ]),
    camera.interruption,
  ]);
  signal.throwIfAborted();
  // Liveness requires one continuous scene, so another camera starts a new challenge.
  view.addCameraSelect(cameras, camera.deviceId, (deviceId) => {
    preferences.cameraId = deviceId;
    dialog.navigateTo("camera");
  });

  let needsMoreTime = preferences.moreTime;
  stream = openStream(
    context.baseUrl,
    { type: "start", answer: { ...context.metadata, ...solution }, variant: preferences.variant },
    {
      hasNewFrame,
      encodeFrame(quality) {
        const startedAt = performance.now();
        const jpeg = encodeFrame(quality);
        encodeMs = performance.now() - startedAt;
        return jpeg;
      },
    },
    signal,
    ({ progress, hand }) => {
      view.setProgress(progress, hand, performance.now());
      if (needsMoreTime && progress.can_extend) {
        needsMoreTime = false;
        requestMoreTime();
      }
    },
  );
  try {
    showSuccess(dialog, await Promise.race([stream.result, camera.interruption]));
  } catch (error) {
    signal.throwIfAborted();
    // The visitor did every step, so the fallback starts without an error screen.
    if (toWidgetError(error).code === "unconfirmed" && context.site.work) dialog.navigateTo("work");
    else throw error;
  }
};
