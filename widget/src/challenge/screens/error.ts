// The error screen: the cause, the retry time, and every method that can still succeed.

import { detectCameraError } from "../../camera/device.ts";
import { createButton, formatMessage } from "../../controls.ts";
import { startCountdown } from "../countdown.ts";
import { createHtml, setAttributes, setTextIfChanged } from "../../dom.ts";
import { isBlockedError, isConfigurationError } from "../../errors.ts";
import { loadErrorText } from "../messages.ts";
import {
  type DialogController,
  type ShowScreen,
  createBadge,
  createFallbackButton,
} from "../screen.ts";
import { createPassCodeForm } from "./pass-code.ts";

/** Longer retry times are shown in minutes. */
const MAX_SECONDS_SHOWN = 90;

export const showErrorScreen: ShowScreen = (dialog, signal) => {
  const { messages, root } = dialog.context;
  const [error] = dialog.failure as ScreenFailure;
  const [retryButton, buttons] = createActionButtons(dialog);
  if (buttons[0]) setAttributes(buttons[0], "primary");

  const countdown = createHtml("p", { role: "timer" });
  if (error.retry_after && retryButton) {
    const language = (root.host as HTMLElement).lang;
    signal.onabort = startCountdown(error.retry_after, (seconds) => {
      const text = seconds ? formatMessage(messages.retry_in, formatDelay(seconds, language)) : "";
      setTextIfChanged(countdown, text);
      setAttributes(retryButton, { "aria-disabled": String(seconds > 0) });
    });
  }
  const title = error.isCameraError ? messages.camera_error_title : messages.error_title;
  // The screen is usable at once. The text may be a download, and is announced when it arrives.
  const cause = createHtml("p", { role: "status" });
  void loadErrorText(dialog.context, error).then((text) => cause.append(text));
  dialog.setContent(
    "notice problem",
    createBadge("M12 6v7M12 17.5v.1"),
    createHtml("h2", { "aria-describedby": "detail" }, title),
    createHtml("div", { id: "detail" }, cause, countdown),
    ...buttons,
    // A pass code is exempt from every limit.
    (error.code === "allowance_empty" || error.code === "rate_limited") &&
      createPassCodeForm(dialog),
  );
};

type ScreenFailure = NonNullable<DialogController["failure"]>;

/** Returns the retry button, and all buttons with the one most likely to succeed first. */
function createActionButtons(
  dialog: DialogController,
): [retryButton: HTMLElement | false, buttons: HTMLElement[]] {
  const { messages, site } = dialog.context;
  const [error, screen] = dialog.failure as ScreenFailure;
  const { code, retry_after: retryAfter } = error;
  if (isConfigurationError(error) || isBlockedError(error)) return [false, []];
  // The site may have changed its policy since `v1/site`.
  if (code === "allowance_empty" && !retryAfter) site.work = false;
  if (code === "no_camera") site.camera = false;

  const isWork = screen === "work";
  // The intro screen fails only if the page itself rules out the camera.
  const canRetry = isWork ? site.work : screen === "camera" && site.camera;
  const retryButton =
    canRetry && createButton(messages.retry, "secondary", () => dialog.navigateTo(screen));
  // A rate limit applies to every method.
  const otherButton =
    code !== "rate_limited" &&
    (isWork
      ? site.camera &&
        !detectCameraError() &&
        createButton(messages.start_camera, "secondary", () => dialog.navigateTo("intro"))
      : createFallbackButton(dialog, "secondary"));
  const isTransient = /^(failed|no_hand|network|paused)$/.test(code);
  const prefersRetry = !retryAfter && (isWork || isTransient || !site.work);
  const buttons = prefersRetry ? [retryButton, otherButton] : [otherButton, retryButton];
  return [retryButton, buttons.filter((button) => !!button)];
}

/** For example "in 5 minutes". */
function formatDelay(seconds: number, language: string): string {
  const formatter = new Intl.RelativeTimeFormat(language || "en");
  return seconds < MAX_SECONDS_SHOWN
    ? formatter.format(seconds, "second")
    : formatter.format(Math.ceil(seconds / 60), "minute");
}
