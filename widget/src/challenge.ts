// assets/challenge.js: the dialog, the camera and the proof of work, loaded on demand.

import { openDialog } from "./challenge/dialog.ts";
import { applyOverrides } from "./challenge/messages.ts";
import { redeemProofOfWork } from "./challenge/pow.ts";
import type { ScreenTable } from "./challenge/screen.ts";
import { showCameraScreen } from "./challenge/screens/camera.ts";
import { showErrorScreen } from "./challenge/screens/error.ts";
import { showIntroScreen } from "./challenge/screens/intro.ts";
import { showPassCodeScreen } from "./challenge/screens/pass-code.ts";
import { showProofOfWorkScreen, showSuccessScreen } from "./challenge/screens/status.ts";
import type { ChallengeModule } from "./contract.ts";
import { isBlockedError, isConfigurationError, toWidgetError } from "./errors.ts";
import type { SiteInfo } from "./wire.ts";

export { showRetryTime } from "./challenge/countdown.ts";
export { getErrorState } from "./challenge/messages.ts";
export { startPresolving } from "./challenge/pow.ts";
export { renewToken, watchToken } from "./challenge/token.ts";

const SCREENS: ScreenTable = {
  intro: showIntroScreen,
  camera: showCameraScreen,
  work: showProofOfWorkScreen,
  code: showPassCodeScreen,
  success: showSuccessScreen,
  error: showErrorScreen,
};

export const runChallenge: ChallengeModule["runChallenge"] = async (
  loaderContext,
  siteResponse,
) => {
  const { signal, overrides } = loaderContext;
  // The group `error` is merged when it is loaded.
  const entries = Object.entries(overrides).filter(([key]) => key !== "error");
  const messages = applyOverrides(loaderContext.messages, Object.fromEntries(entries));
  const site = await siteResponse.catch(toWidgetError);
  signal.throwIfAborted();
  if ("code" in site) {
    // A client that a CIDR rule denies can still use a pass code. Otherwise the page gets the error.
    const deniedSite = { contact: site.contact } as SiteInfo;
    const response =
      isBlockedError(site) &&
      (await openDialog({ ...loaderContext, messages, site: deniedSite }, SCREENS, site));
    if (response) return response;
    throw site;
  }
  const context = { ...loaderContext, messages, site };
  if (site.test) console.warn("Gaptcha: this is a test key, which protects nothing");
  if (site.unseen && site.work) {
    try {
      return await redeemProofOfWork(context, signal, context.onProgress);
    } catch (error) {
      signal.throwIfAborted();
      // The dialog explains any other error, and offers the other methods.
      if (isConfigurationError(toWidgetError(error))) throw error;
    }
  }
  return openDialog(context, SCREENS, site.camera ? "intro" : site.work ? "work" : "code");
};
