// Opens and releases the camera, and maps each failure to an error code.

import { type CameraErrorCode, createCameraError } from "../errors.ts";

const ERROR_CODES: Record<string, CameraErrorCode> = {
  NotAllowedError: "denied",
  SecurityError: "denied",
  NotFoundError: "missing",
  OverconstrainedError: "missing",
  NotSupportedError: "unsupported",
};
/** A track mutes briefly while a camera starts or a phone rotates. A longer mute is an error. */
const MUTE_TIMEOUT_MS = 1500;

interface DocumentWithPolicy {
  featurePolicy?: { allowsFeature(name: string): boolean };
}

export interface OpenedCamera {
  deviceId: string | undefined;
  /** Rejects when the track ends or mutes, or the page is hidden. */
  interruption: Promise<never>;
}

/** The error that `getUserMedia` is certain to give, detected without a permission prompt. */
export function detectCameraError(): CameraErrorCode | undefined {
  if (!isSecureContext) return "insecure";
  if (!(navigator.mediaDevices as Partial<MediaDevices> | undefined)?.getUserMedia)
    return "unsupported";
  if ((document as DocumentWithPolicy).featurePolicy?.allowsFeature("camera") === false) {
    return top === window ? "forbidden" : "embedded";
  }
  return undefined;
}

/** Plays the camera in `video` until `signal` is aborted. */
export async function openCamera(
  video: HTMLVideoElement,
  deviceId: string | undefined,
  signal: AbortSignal,
): Promise<OpenedCamera> {
  const selection = deviceId ? { deviceId: { exact: deviceId } } : { facingMode: "user" };
  const media = await navigator.mediaDevices
    .getUserMedia({ video: { ...selection, width: 640, height: 480 } })
    .catch((error: unknown) => {
      throw createCameraError(ERROR_CODES[(error as Error).name] ?? "in_use");
    });
  const track = media.getVideoTracks()[0] as MediaStreamTrack;
  let muteTimer: number | undefined;
  const releaseCamera = () => {
    clearTimeout(muteTimer);
    track.stop();
    video.onpause = video.srcObject = null;
  };
  // The screen may have been left during the permission prompt.
  if (signal.aborted) releaseCamera();
  signal.throwIfAborted();
  signal.addEventListener("abort", releaseCamera);

  const interruption = new Promise<never>((_, reject) => {
    const rejectAsPaused = () => reject(createCameraError("paused"));
    track.onended = () => reject(createCameraError("stopped"));
    track.onmute = () => (muteTimer = window.setTimeout(rejectAsPaused, MUTE_TIMEOUT_MS));
    track.onunmute = () => clearTimeout(muteTimer);
    document.addEventListener("visibilitychange", () => document.hidden && rejectAsPaused(), {
      signal,
    });
    // The browser pauses a video that leaves the document, as it does while a page is morphed.
    video.onpause = () => video.play().catch(rejectAsPaused);
  });
  video.srcObject = media;
  const playing = video.play().catch(() => Promise.reject(createCameraError("in_use")));
  await Promise.race([playing, interruption]);
  return { deviceId: track.getSettings().deviceId, interruption };
}

export async function listCameras(): Promise<MediaDeviceInfo[]> {
  const devices = await navigator.mediaDevices.enumerateDevices();
  return devices.filter(({ kind }) => kind === "videoinput");
}
