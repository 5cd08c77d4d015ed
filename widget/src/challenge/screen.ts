// The interface between the dialog and its screens, which refer to each other by name only.

import type { ChallengeContext } from "../contract.ts";
import { createButton } from "../controls.ts";
import { createHtml, createIcon } from "../dom.ts";
import type { WidgetError } from "../errors.ts";
import type { TokenResponse, Variant } from "../wire.ts";

export type ScreenName = "intro" | "camera" | "work" | "code" | "success" | "error";

/** `signal` is aborted when the screen is left. An exception opens the error screen. */
export type ShowScreen = (dialog: DialogController, signal: AbortSignal) => void | Promise<void>;
export type ScreenTable = Record<ScreenName, ShowScreen>;

export interface DialogController {
  context: ChallengeContext;
  preferences: { variant: Variant; moreTime: boolean; cameraId?: string };
  /** The most recent exception, and the screen that threw it. */
  failure?: [error: WidgetError, screen: ScreenName];
  /** What the dialog resolves with, however it is closed. */
  result?: TokenResponse | Promise<TokenResponse | undefined>;
  isSubmittingCode?: boolean;
  /** Does nothing once the dialog is closed. */
  navigateTo: (screen: ScreenName) => void;
  /** Replaces the content and focuses its heading, so that a screen reader starts there. */
  setContent: (className: string, ...content: (Node | false)[]) => void;
  closeDialog: () => void;
}

export const createBadge = (path: string) => createHtml("div", "badge", createIcon(path));

export function showSuccess(dialog: DialogController, response: TokenResponse): void {
  dialog.result = response;
  dialog.navigateTo("success");
}

/** The alternative to the camera: proof of work if the site accepts it, otherwise a pass code. */
export function createFallbackButton(
  { context: { site, messages }, navigateTo }: DialogController,
  className: "secondary" | "link",
): HTMLButtonElement {
  return site.work
    ? createButton(messages.skip_camera, className, () => navigateTo("work"))
    : createButton(messages.use_pass_code, className, () => navigateTo("code"));
}
