// The WebSocket: sends frames, and receives progress until the server reports a result.

import { createError } from "../errors.ts";
import type { ClientMessage, ServerMessage, TokenResponse } from "../wire.ts";
import { BitrateController, FRAME_INTERVAL_MS } from "./bitrate.ts";
import type { FrameSource } from "./encoder.ts";

const CONNECT_TIMEOUT_MS = 15_000;
/** How often an overdue frame is retried, while the camera has no new one or the window is full. */
const POLL_INTERVAL_MS = 16;

export interface ChallengeStream {
  /** Rejects with a `WidgetError` unless the server issues a token. */
  result: Promise<TokenResponse>;
  sendMessage(message: ClientMessage): void;
}

export function openStream(
  baseUrl: string,
  startMessage: ClientMessage,
  source: FrameSource,
  signal: AbortSignal,
  onProgress: (message: Extract<ServerMessage, { type: "progress" }>) => void,
): ChallengeStream {
  const socket = new WebSocket(`${baseUrl.replace(/^http/, "ws")}v1/stream`);
  const sendData = (data: string | BufferSource) =>
    socket.readyState === WebSocket.OPEN && socket.send(data);
  const sendMessage = (message: ClientMessage) => sendData(JSON.stringify(message));

  const result = new Promise<TokenResponse>((resolve, reject) => {
    let bitrate: BitrateController | undefined;
    let openedAt = 0;
    let nextFrameAt = 0;
    /** The server sends the first prompt when it detects a hand. */
    let hasPrompt = false;
    let timer = setTimeout(() => reject(createError("network")), CONNECT_TIMEOUT_MS);

    // Runs on a timer and on each response, so that a slow link never idles waiting for the timer.
    function sendNextFrame(): void {
      const now = performance.now();
      clearTimeout(timer);
      if (bitrate?.isTooSlow() || bitrate?.isStalled(now)) {
        sendMessage({ type: "leave", slow_link: true });
        reject(createError(bitrate.isTooSlow() ? "slow_link" : "network"));
        return;
      }
      const quality = now >= nextFrameAt && source.hasNewFrame() && bitrate?.tryAcquireSlot(now);
      if (quality) {
        // A late frame does not delay the schedule of the following ones.
        nextFrameAt = Math.max(nextFrameAt + FRAME_INTERVAL_MS, now + FRAME_INTERVAL_MS / 2);
        sendData(source.encodeFrame(quality));
      }
      const delayMs = now < nextFrameAt ? Math.ceil(nextFrameAt - now) : POLL_INTERVAL_MS;
      timer = setTimeout(sendNextFrame, delayMs);
    }

    socket.onopen = () => {
      openedAt = performance.now();
      sendMessage(startMessage);
    };
    socket.onmessage = ({ data }: MessageEvent<string>) => {
      const message = JSON.parse(data) as ServerMessage;
      const now = performance.now();
      if (message.type === "passed") resolve(message);
      else if (message.type === "refused") reject(createError(message.code, message));
      else if (message.type === "failed") {
        const code = message.steps_done ? "unconfirmed" : hasPrompt ? "failed" : "no_hand";
        reject(createError(code, message));
      } else {
        if (message.type === "progress") {
          hasPrompt ||= !!message.progress.prompt;
          onProgress(message);
        }
        bitrate?.acknowledgeFrame(now);
        bitrate ??= new BitrateController(now - openedAt);
        sendNextFrame();
      }
    };
    socket.onclose = () => reject(createError("network"));
    signal.addEventListener("abort", () => {
      clearTimeout(timer);
      socket.onmessage = null;
      sendMessage({ type: "leave", slow_link: false });
      socket.close();
    });
  });
  return { result, sendMessage };
}
