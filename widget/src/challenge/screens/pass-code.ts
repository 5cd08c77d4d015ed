// The pass code form, as a screen of its own and as part of the error screen.

import { detectCameraError } from "../../camera/device.ts";
import { createButton } from "../../controls.ts";
import { createHtml, setTextIfChanged } from "../../dom.ts";
import { toWidgetError } from "../../errors.ts";
import { loadErrorText } from "../messages.ts";
import { type DialogController, type ShowScreen, createBadge, showSuccess } from "../screen.ts";

const KEY_PATH = "M11 12a4 4 0 1 0 0 .1H21v3m-4-3v3";

export const showPassCodeScreen: ShowScreen = (dialog) => {
  const { messages, site } = dialog.context;
  dialog.setContent(
    "notice",
    createBadge(KEY_PATH),
    createHtml("h2", { "aria-describedby": "detail" }, messages.use_pass_code),
    createHtml("p", { id: "detail" }, messages.pass_code_help),
    createPassCodeForm(dialog),
    site.camera &&
      !detectCameraError() &&
      createButton(messages.start_camera, "link", () => dialog.navigateTo("intro")),
  );
};

export function createPassCodeForm(dialog: DialogController): HTMLElement {
  const { post, site, siteRequest, metadata, messages } = dialog.context;
  const input = createHtml("input", {
    id: "code",
    required: "",
    dir: "ltr",
    autocomplete: "one-time-code",
    "aria-describedby": "code-error",
  });
  const errorText = createHtml("p", { id: "code-error", role: "alert" });
  const submitButton = createButton(messages.submit_code, "secondary");
  const form = createHtml(
    "form",
    {},
    createHtml("label", { for: "code" }, messages.pass_code),
    input,
    submitButton,
    errorText,
    site.contact && createHtml("a", { href: site.contact, target: "_blank" }, messages.contact),
  );

  function setSubmitting(isSubmitting: boolean): void {
    dialog.isSubmittingCode = isSubmitting;
    submitButton.setAttribute("aria-disabled", String(isSubmitting));
  }

  // The request spends the code, so its token is used even if the visitor has since left the
  // screen or closed the dialog.
  form.onsubmit = (event) => {
    event.preventDefault();
    if (dialog.isSubmittingCode) return;
    setSubmitting(true);
    setTextIfChanged(errorText, "");
    const request = { ...metadata, sitekey: siteRequest.sitekey, code: input.value };
    dialog.result = post("pass", request).then(
      (response) => {
        showSuccess(dialog, response);
        return response;
      },
      (error: unknown) => {
        setSubmitting(false);
        void loadErrorText(dialog.context, toWidgetError(error)).then((text) =>
          setTextIfChanged(errorText, text),
        );
        return undefined;
      },
    );
  };
  return form;
}
