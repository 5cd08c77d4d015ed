// One widget's life cycle: from a click to a token in the form, until it is reset or removed.

import type { ChallengeModule, StoredToken, WidgetContext } from "../contract.ts";
import { createHtml, setAttributes } from "../dom.ts";
import { createError, toWidgetError } from "../errors.ts";
import type { TokenMetadata, TokenResponse } from "../wire.ts";
import { type CheckboxView, createCheckbox } from "./checkbox.ts";
import { HCAPTCHA, RECAPTCHA, TURNSTILE, toVendorErrorCode } from "./vendors.ts";
import { loadChallenge, loadErrorMessages, loadMessages, post } from "./http.ts";
import { findPageLanguage, selectLanguage } from "./language.ts";
import {
  type VendorOptions,
  invokeCallback,
  logError,
  parseOverrides,
  readOptions,
} from "./options.ts";
import { script } from "./script.ts";

export const HOST_TAG = "gaptcha-widget";

const { profile } = script;

// Some wrappers render into a detached element and make no call on unmount. A custom element is
// notified of both, also inside a shadow root.
if (!customElements.get(HOST_TAG)) {
  customElements.define(
    HOST_TAG,
    class extends HTMLElement {
      connectedCallback() {
        this.dispatchEvent(new Event("attach"));
      }
      disconnectedCallback() {
        this.dispatchEvent(new Event("detach"));
      }
    },
  );
}

export class CaptchaWidget {
  readonly container: Element;
  readonly explicitOptions: VendorOptions | undefined;
  readonly index: number;
  readonly id: string | number;
  /** Whether the container is a button, which starts the challenge and is followed by the host. */
  readonly isButton: boolean;
  readonly host = createHtml(HOST_TAG as "div");
  /** The token in the form, or an empty string. */
  token = "";
  isExpired = false;

  readonly #checkbox: CheckboxView;
  readonly #fields: (HTMLTextAreaElement | HTMLInputElement)[];
  readonly #messageOverrides: { checkbox?: object };
  readonly #scriptLanguage = script.query.get("hl");
  readonly #initialContent: string;
  readonly #isInvisible: boolean;
  readonly #isContainerless: boolean;
  /** Aborted by `remove`. */
  readonly #lifetime = new AbortController();
  /** Aborted when the host leaves the document. */
  #attachment?: AbortController;
  /** Kept after expiry, since the server may still renew it. */
  #storedToken?: StoredToken;
  /** The options that the stored token was issued for, and the container's own at that time. */
  #tokenScope = "";
  #containerScope = "";
  /** Loaded before any token exists. */
  #module?: ChallengeModule;
  #stopWatching?: () => void;
  #execution?: { controller: AbortController; result: Promise<string> };

  constructor(
    container: Element,
    explicitOptions: VendorOptions | undefined,
    index: number,
    isContainerless: boolean,
  ) {
    this.container = container;
    this.explicitOptions = explicitOptions;
    this.index = index;
    this.id = profile === RECAPTCHA ? index : `${profile.globalName}-widget-${index}`;
    this.isButton = container.matches("button,input");
    const { host, options } = this;
    this.#initialContent = container.innerHTML.trim();
    this.#isContainerless = isContainerless;
    this.#isInvisible =
      this.isButton ||
      isContainerless ||
      options.size === "invisible" ||
      (options.appearance === "execute" && options.execution === "execute");
    this.#messageOverrides = parseOverrides(options.messages);
    this.#checkbox = createCheckbox(host, this.#isInvisible, this.#messageOverrides.checkbox);
    this.#checkbox.button.onclick = () => {
      if (!this.token) void this.execute();
    };
    if (!this.#isInvisible) host.tabIndex = options.tabindex ?? 0;
    // The fields have no slot: they are part of the form, but are never rendered or focused.
    this.#fields = getFieldNames(options).map((name) => createField(name, index, container));
    host.append(...this.#fields);
    setAttributes(host, {
      "data-theme": options.theme ?? profile.defaultTheme,
      "data-size": options.size ?? "",
      // Identifies the original of a clone.
      "data-key": Math.random(),
    });
    host.addEventListener("attach", () => this.#handleAttach());
    host.addEventListener("detach", () => queueMicrotask(() => this.#handleDetach()));
    if (this.isButton) this.#bindButton(container as HTMLButtonElement);
    this.#mountHost();
    this.#autoExecute();
  }

  /** Read on each use, since a morph updates the container's attributes in place. */
  get options(): VendorOptions {
    return readOptions(this.container, this.explicitOptions);
  }

  /**
   * Starts a challenge, or joins the running one. The rejection need not be handled.
   *
   * A call with an action, by site key or without a container stands for one request, as in
   * reCAPTCHA v3. It gets its own challenge, since only one token of a challenge verifies.
   */
  execute(overrides?: VendorOptions, bySitekey?: boolean): Promise<string> {
    const needsOwnToken = bySitekey || this.#isContainerless || overrides?.action;
    let result = this.#execution?.result;
    if (!result) {
      if (needsOwnToken) this.#storedToken = undefined;
      const controller = new AbortController();
      result = this.#acquireToken({ ...this.options, ...overrides }, controller.signal);
      this.#execution = { controller, result };
    } else if (needsOwnToken) result = result.then(() => this.execute(overrides, true));
    result.catch(() => undefined);
    return result;
  }

  close(): void {
    this.#execution?.controller.abort(createError("closed"));
    this.#execution = undefined;
    if (!this.token) this.#checkbox.setState("idle");
  }

  reset(): void {
    this.#storedToken = undefined;
    this.#setToken("");
    this.close();
    this.#autoExecute();
  }

  remove(): void {
    this.reset();
    this.#lifetime.abort();
    this.host.remove();
  }

  /** Follows the page's language and, for a button, its position. Runs after every DOM mutation. */
  reconcile(): void {
    const { container, host } = this;
    if (this.isButton && container.parentNode !== host.parentNode) {
      host.remove();
      this.#mountHost();
    }
    if (host.isConnected) this.#checkbox.setLanguage(this.#getLanguage()).catch(console.error);
  }

  #mountHost(): void {
    if (this.isButton) this.container.after(this.host);
    else this.container.append(this.host);
  }

  #handleAttach(): void {
    queueMicrotask(() => this.reconcile());
    // A page that swaps or morphs its form may have submitted the token, or may show another form.
    if (this.#storedToken && this.#containerScope !== getScope(this.options)) this.reset();
    if (this.token) this.#watchToken(true);
    if (!this.#attachment) this.#presolveOnInput((this.#attachment = new AbortController()).signal);
  }

  #handleDetach(): void {
    const { container, host } = this;
    // A morph removes the host, which is not in the server's HTML. New content in its place
    // means that the page reuses the container.
    const content = container.innerHTML.trim();
    const isReused =
      !container.hasAttribute("data-sitekey") && content && content !== this.#initialContent;
    const isRemoved = this.#lifetime.signal.aborted;
    if (!host.isConnected && container.isConnected && !isRemoved && (this.isButton || !isReused))
      this.#mountHost();
    if (host.isConnected) return;
    this.close();
    this.#stopWatching?.();
    this.#attachment?.abort();
    this.#attachment = undefined;
  }

  /** Turnstile's widgets start automatically. Ours do so only if there is no checkbox to click. */
  #autoExecute(): void {
    queueMicrotask(() => {
      const isHidden = this.#isInvisible || (this.container as HTMLElement).style.height === "0px";
      const isAutomatic = profile === TURNSTILE && this.options.execution !== "execute";
      if (isAutomatic && isHidden && this.container.contains(this.host)) void this.execute();
    });
  }

  #bindButton(button: HTMLButtonElement): void {
    const handleClick = (event: Event) => {
      const { form } = button;
      event.preventDefault();
      if (this.options.callback) void this.execute();
      else if (
        !this.#execution &&
        (form?.noValidate || button.formNoValidate || form?.reportValidity())
      ) {
        this.execute().then(
          () => form?.requestSubmit(button.type === "submit" ? button : null),
          () => undefined,
        );
      }
    };
    button.addEventListener("click", handleClick, { signal: this.#lifetime.signal });
  }

  #presolveOnInput(signal: AbortSignal): void {
    const { container, options } = this;
    if (String(options.presolve ?? false) === "false") return;
    const form = (container as Partial<HTMLButtonElement>).form ?? container.closest("form");
    const target = form ?? document;
    const startPresolving = () => {
      loadChallenge().then(
        (module) => module.startPresolving(this.#createContext(this.options, signal), target),
        console.error,
      );
    };
    target.addEventListener("input", startPresolving, { signal, once: true });
  }

  #getLanguage(): string {
    const { language, hl } = this.options;
    const pageLanguage = findPageLanguage(this.container);
    return selectLanguage(language, hl, this.#scriptLanguage, pageLanguage, ...navigator.languages);
  }

  #createContext({ sitekey = "", require }: VendorOptions, signal: AbortSignal): WidgetContext {
    return { post, siteRequest: { sitekey, require }, root: this.#checkbox.root, signal };
  }

  async #acquireToken(options: VendorOptions, signal: AbortSignal): Promise<string> {
    const scope = getScope(options);
    this.#setToken("");
    this.#checkbox.setState("checking");
    let response: TokenResponse | undefined;
    try {
      const renewable = this.#tokenScope === scope && this.#storedToken;
      response =
        (renewable && (await this.#module?.renewToken(post, renewable))) ||
        (await this.#runChallenge(options, signal));
    } catch (cause) {
      signal.throwIfAborted();
      const error = toWidgetError(cause);
      logError(error.message);
      this.#execution = undefined;
      this.#checkbox.showError(error, this.#module);
      invokeCallback(options["error-callback"], toVendorErrorCode(profile, error.code));
      throw error;
    }
    signal.throwIfAborted();
    if (!response) {
      this.close();
      invokeCallback(options["close-callback"]);
      throw createError("closed");
    }
    this.#execution = undefined;
    this.#tokenScope = scope;
    this.#containerScope = getScope(this.options);
    this.#storeToken(response);
    invokeCallback(options.callback, response.token);
    return response.token;
  }

  async #runChallenge(options: VendorOptions, signal: AbortSignal) {
    const context = this.#createContext(options, signal);
    const language = this.#getLanguage();
    const siteResponse = post("site", context.siteRequest);
    // The module handles a rejection, once it is loaded.
    siteResponse.catch(() => undefined);
    const [module, messages] = await Promise.all([loadChallenge(), loadMessages(language)]);
    this.#module = module;
    await this.#checkbox.setLanguage(language, true);
    return module.runChallenge(
      {
        ...context,
        baseUrl: script.baseUrl,
        metadata: getMetadata(options),
        messages,
        loadErrorMessages: () => loadErrorMessages(language),
        overrides: this.#messageOverrides,
        onProgress: (fraction) => this.#checkbox.setState("checking", fraction),
        onOpen: () => invokeCallback(options["open-callback"]),
      },
      siteResponse,
    );
  }

  #storeToken(response: TokenResponse): void {
    this.#storedToken = { ...response, receivedAt: Date.now() };
    this.#setToken(response.token);
    this.#checkbox.setState("verified");
    this.#watchToken(false);
  }

  #watchToken(maybeSpent: boolean): void {
    const { options } = this;
    const autoRenew = (options["refresh-expired"] ?? "auto") === "auto";
    const handleEnd = (renewed?: TokenResponse) => {
      if (renewed) {
        this.#storeToken(renewed);
        // An invisible widget's callback usually submits the form, which the visitor did not request.
        if (!this.#isInvisible) invokeCallback(options.callback, renewed.token);
      } else {
        this.#setToken("");
        this.isExpired = true;
        this.#checkbox.setState("expired");
        invokeCallback(options["expired-callback"]);
      }
    };
    this.#stopWatching?.();
    this.#stopWatching = this.#module?.watchToken(
      post,
      this.#storedToken as StoredToken,
      autoRenew,
      maybeSpent,
      handleEnd,
    );
  }

  #setToken(token: string): void {
    this.#stopWatching?.();
    this.token = token;
    this.isExpired = false;
    // As the default value, the token survives `form.reset()`, as the check mark does.
    for (const field of this.#fields) field.value = field.defaultValue = token;
  }
}

const getMetadata = (options: VendorOptions): TokenMetadata => ({
  action: options.action,
  cdata: options.cData ?? options.cdata,
  // hCaptcha's clients read `score` as a risk, so `siteverify` has to know the vendor profile.
  vendor: profile === HCAPTCHA ? "hcaptcha" : undefined,
});

/** Serializes the options that a token is bound to. */
const getScope = (options: VendorOptions) =>
  JSON.stringify([options.sitekey, options.require, getMetadata(options)]);

function getFieldNames(options: VendorOptions): string[] {
  if (String(options["response-field"]) === "false") return [];
  const name = options["response-field-name"];
  return name ? [name] : script.activeProfiles.map(({ className }) => `${className}-response`);
}

function createField(name: string, index: number, container: Element) {
  const form = container.getAttribute("form");
  const attributes = {
    name,
    id: index ? `${name}-${index}` : name,
    // Otherwise the browser restores a spent token on a history navigation.
    autocomplete: "off",
    ...(form && { form }),
  };
  return profile === TURNSTILE
    ? createHtml("input", { type: "hidden", ...attributes })
    : createHtml("textarea", { hidden: "", ...attributes });
}
