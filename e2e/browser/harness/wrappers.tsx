// The vendors' React wrappers, unmodified, each pointed at the service as its own docs allow.

import HCaptcha from "@hcaptcha/react-hcaptcha";
import { Turnstile, type TurnstileInstance } from "@marsidev/react-turnstile";
import { type ReactNode, StrictMode, createRef } from "react";
import { createRoot } from "react-dom/client";
import ReCAPTCHA from "react-google-recaptcha";

export interface MountedWrapper {
  reset(): void;
  unmount(): void;
}

declare global {
  var mountWrapper: (name: string, service: string, sitekey: string) => Promise<void>;
  var mounted: MountedWrapper;
}

const onToken = probe.createSpy("token");

function addScript(src: string, id = ""): Promise<unknown> {
  return new Promise((onload) =>
    document.head.append(Object.assign(document.createElement("script"), { src, id, onload })),
  );
}

async function createWrapper(
  name: string,
  service: string,
  sitekey: string,
): Promise<[ReactNode, () => void]> {
  if (name === "react-google-recaptcha") {
    await addScript(`${service}recaptcha/api.js?render=explicit`);
    const ref = createRef<ReCAPTCHA>();
    return [
      <ReCAPTCHA ref={ref} sitekey={sitekey} onChange={onToken} />,
      () => ref.current?.reset(),
    ];
  }
  if (name === "@hcaptcha/react-hcaptcha") {
    const ref = createRef<HCaptcha>();
    return [
      <HCaptcha
        ref={ref}
        sitekey={sitekey}
        onVerify={onToken}
        scriptSource={`${service}1/api.js`}
        sentry={false}
      />,
      () => ref.current?.resetCaptcha(),
    ];
  }
  void addScript(`${service}turnstile/v0/api.js?render=explicit`, "cf-turnstile-script");
  const ref = createRef<TurnstileInstance>();
  return [
    <Turnstile
      ref={ref}
      siteKey={sitekey}
      onSuccess={onToken}
      injectScript={false}
      options={{ size: "normal" }}
    />,
    () => ref.current?.reset(),
  ];
}

globalThis.mountWrapper = async (name, service, sitekey) => {
  const [element, reset] = await createWrapper(name, service, sitekey);
  const root = createRoot(document.getElementById("root") as HTMLElement);
  root.render(<StrictMode>{element}</StrictMode>);
  globalThis.mounted = { reset, unmount: () => root.unmount() };
};
