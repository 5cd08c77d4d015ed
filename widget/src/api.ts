// api.js: the global object of each vendor profile. A page may load it any number of times.

import type { WidgetRef } from "../gaptcha";
import { toWidgetError } from "./errors.ts";
import { HCAPTCHA, RECAPTCHA, toVendorErrorCode } from "./loader/vendors.ts";
import { type VendorOptions, invokeCallback } from "./loader/options.ts";
import {
  findWidget,
  findWidgetBySitekey,
  observeDocument,
  removeWidget,
  renderWidget,
} from "./loader/registry.ts";
import { script } from "./loader/script.ts";

interface RecaptchaQueue {
  ___grecaptcha_cfg?: { fns?: (() => void)[] };
}

type LoadHandler = (query: URLSearchParams) => void;

const { profile } = script;
const globals = window as unknown as Record<string, unknown>;
const loadHandlers = window as unknown as Record<symbol, LoadHandler | undefined>;
/** The `render` parameter of every load: `explicit`, or a reCAPTCHA v3 site key. */
const renderParameters = new Set<unknown>();

function runWhenReady(callback: () => void): void {
  const run = () => invokeCallback(callback);
  if (document.readyState === "loading") addEventListener("DOMContentLoaded", run);
  else queueMicrotask(run);
}

const isOptions = (value: unknown): value is VendorOptions => value?.constructor === Object;

function render(target: WidgetRef | VendorOptions, options?: VendorOptions): string | number {
  // reCAPTCHA v3 has no container, and passes the options first.
  return (isOptions(target) ? renderWidget(undefined, target) : renderWidget(target, options)).id;
}

function execute(ref?: WidgetRef | VendorOptions, options?: VendorOptions): Promise<unknown> {
  // hCaptcha accepts the options as the first argument.
  if (isOptions(ref)) return execute(undefined, ref);
  let widget = findWidget(ref);
  // reCAPTCHA v3 passes a site key in place of a widget id.
  const isSitekey = !widget && typeof ref === "string";
  if (isSitekey) {
    widget = findWidgetBySitekey(ref);
    if (renderParameters.has(ref)) widget ??= renderWidget(undefined, { sitekey: ref });
  }
  // Turnstile renders the container if necessary.
  if (options?.sitekey) widget ??= renderWidget(ref, options);
  if (!widget) throw new Error(`Gaptcha: no widget matches ${ref as string}`);
  const token = widget.execute(options, isSitekey);
  if (profile !== HCAPTCHA || !options?.async) return token;
  return token.then(
    (response) => ({ response, key: "" }),
    (error: unknown) => {
      // eslint-disable-next-line @typescript-eslint/only-throw-error -- hCaptcha rejects with strings
      throw toVendorErrorCode(profile, toWidgetError(error).code);
    },
  );
}

const api = {
  ready: runWhenReady,
  render,
  execute,
  remove: removeWidget,
  reset: (ref?: WidgetRef) => findWidget(ref)?.reset(),
  close: (ref?: WidgetRef) => findWidget(ref)?.close(),
  getResponse: (ref?: WidgetRef) => findWidget(ref)?.token ?? "",
  isExpired: (ref?: WidgetRef) => findWidget(ref)?.isExpired ?? false,
  // hCaptcha's wrappers call these two, which serve its analytics.
  getRespKey: () => "",
  setData: () => undefined,
};

function handleLoad(query: URLSearchParams): void {
  for (const { globalName } of script.activeProfiles) {
    // An alias does not replace the global of a script that was loaded for that vendor profile.
    if ((loadHandlers[Symbol.for(globalName)] ??= handleLoad) === handleLoad)
      globals[globalName] = api;
  }
  script.query = query;
  renderParameters.add(query.get("render"));
  runWhenReady(() => {
    observeDocument(query.get("render") !== "explicit");
    invokeCallback(query.get("onload"));
    // Google's snippet for an async script queues `ready` calls here.
    if (script.activeProfiles.includes(RECAPTCHA))
      (window as RecaptchaQueue).___grecaptcha_cfg?.fns?.splice(0).forEach(runWhenReady);
  });
}

// The first copy of the script owns a vendor profile's widgets. A later copy passes its query to that one.
(loadHandlers[Symbol.for(profile.globalName)] ?? handleLoad)(script.query);
