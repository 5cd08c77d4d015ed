// The gate's interstitial page: exchanges the widget's token for a cookie, then reloads. The page
// is served at the URL that the visitor requested, so a reload keeps its fragment and referrer.

const SESSION_TIMEOUT_MS = 20_000;

function setHidden(id: string, isHidden: boolean): void {
  document.getElementById(id)?.toggleAttribute("hidden", isHidden);
}

async function createSession(form: HTMLFormElement, token: string): Promise<void> {
  const response = await fetch(form.action, {
    method: "POST",
    // Under the proxy's `Referrer-Policy: no-referrer`, `Origin` would be `null`.
    referrerPolicy: "origin",
    body: new URLSearchParams({ token }),
    signal: AbortSignal.timeout(SESSION_TIMEOUT_MS),
  }).catch(() => undefined);
  setHidden("error", !!response?.ok);
  if (!response?.ok) {
    gaptcha.reset();
    return;
  }
  // A request with a body is sent again only when the visitor asks for it.
  const resendButton = document.getElementById("resend");
  const { returnUrl } = form.dataset;
  if (!resendButton) {
    // After a wrong pass code, the page is at the form's URL.
    if (returnUrl) location.replace(returnUrl);
    else location.reload();
    return;
  }
  resendButton.onclick = () => location.reload();
  resendButton.hidden = false;
  resendButton.focus();
}

addEventListener("DOMContentLoaded", () => {
  const form = document.forms[0];
  if (!navigator.cookieEnabled) {
    setHidden("no-cookies", false);
    return;
  }
  if (!form || !Object.hasOwn(window, "gaptcha")) {
    setHidden("error", false);
    return;
  }
  gaptcha.render("#widget", {
    language: navigator.language,
    "refresh-expired": "never",
    callback: (token) => void createSession(form, token),
  });
});
