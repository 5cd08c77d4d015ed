// The two screens without controls: proof of work in progress, and success.

import { CHECK_MARK_PATH, createHtml } from "../../dom.ts";
import { redeemProofOfWork } from "../pow.ts";
import { type ShowScreen, createBadge, showSuccess } from "../screen.ts";

/** How long the check mark is displayed before the dialog closes. */
const SUCCESS_DELAY_MS = 700;
const PROCESSOR_PATH = "M7 7h10v10H7zM10 4v3m4-3v3m-4 10v3m4-3v3M4 10h3m-3 4h3m10-4h3m-3 4h3";

export const showProofOfWorkScreen: ShowScreen = async (dialog, signal) => {
  const { messages } = dialog.context;
  const bar = createHtml("progress", { "aria-label": messages.checkbox.checking, value: 0 });
  dialog.setContent(
    "notice",
    createBadge(PROCESSOR_PATH),
    createHtml("h2", { "aria-describedby": "detail" }, messages.checkbox.checking),
    createHtml("p", { id: "detail" }, messages.working),
    bar,
  );
  const onProgress = (fraction: number) => (bar.value = fraction);
  showSuccess(dialog, await redeemProofOfWork(dialog.context, signal, onProgress));
};

export const showSuccessScreen: ShowScreen = (dialog, signal) => {
  const heading = createHtml("h2", {}, dialog.context.messages.checkbox.verified);
  dialog.setContent("notice passed", createBadge(CHECK_MARK_PATH), heading);
  const timer = setTimeout(dialog.closeDialog, SUCCESS_DELAY_MS);
  signal.onabort = () => clearTimeout(timer);
};
