// Types for `window.gaptcha`. A running server also has this file at assets/gaptcha.d.ts.

/** A function, or the name of a global one, which is looked up when it is needed. */
export type Callback<Arguments extends unknown[] = []> = ((...args: Arguments) => void) | string;

/** Texts under the keys and nesting of widget/src/lang/en.json. */
export interface MessageOverrides {
  [key: string]: string | MessageOverrides;
}

/** Each option can also be a `data-` attribute of the container. */
export interface Options {
  /** The site's public key, from `gaptcha site add`. */
  sitekey?: string;
  theme?: "auto" | "light" | "dark";
  /** An `invisible` widget has no checkbox and waits for `execute`. */
  size?: "normal" | "compact" | "flexible" | "invisible";
  /** A language tag. The default is the nearest `lang` attribute. */
  language?: string;
  tabindex?: number;
  /** What the form does. `siteverify` reports it back. At most 100 ASCII characters. */
  action?: string;
  /** Any data for `siteverify` to report back. At most 255 ASCII characters. */
  cdata?: string;
  /** The form field that holds the token. The default is `gaptcha-response`. */
  "response-field-name"?: string;
  /** False leaves the token out of the form. */
  "response-field"?: boolean;
  /** With `auto`, the default, an unspent token is renewed for up to 30 minutes. */
  "refresh-expired"?: "auto" | "manual" | "never";
  /** With `gesture`, proof of work is not offered. Also send `require=gesture` to `siteverify`. */
  require?: "any" | "gesture";
  /** Solves the proof of work while the form is filled in. It is redeemed only on the click. */
  presolve?: boolean;
  /** Replaces any of the texts in widget/src/lang/en.json. As an attribute, JSON. */
  messages?: MessageOverrides | string;
  /** Gets the token. A visible widget calls it again with each renewed token. */
  callback?: Callback<[token: string]>;
  /** The token expired or was spent, and could not be renewed. */
  "expired-callback"?: Callback;
  /** The challenge could not start: `network`, `unknown_site`, `wrong_host` and the like. */
  "error-callback"?: Callback<[code: string]>;
  /** The dialog opened. */
  "open-callback"?: Callback;
  /** The visitor closed the dialog without passing. */
  "close-callback"?: Callback;
}

/** What `render` returned, or the container, or a selector for it. Absent, the first widget. */
export type WidgetRef = string | number | Element;

export interface Gaptcha {
  /** Runs the function once the document is parsed. */
  ready(callback: () => void): void;
  /** Puts a widget in an element, given itself, its id or a selector. A button is bound instead. */
  render(container: Element | string, options?: Options): string;
  /** Adds an invisible widget without a container. */
  render(options: Options): string;
  /** Starts the challenge. Rejects with an error whose `code` is `closed` if the visitor leaves. */
  execute(widget?: WidgetRef, options?: Pick<Options, "action" | "cdata">): Promise<string>;
  /** The token, or an empty string. */
  getResponse(widget?: WidgetRef): string;
  isExpired(widget?: WidgetRef): boolean;
  /** Clears the token. Call it after your server has checked one. */
  reset(widget?: WidgetRef): void;
  /** Ends a running challenge. */
  close(widget?: WidgetRef): void;
  remove(widget?: WidgetRef): void;
}

declare global {
  var gaptcha: Gaptcha;
}
