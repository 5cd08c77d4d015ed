// A widget's options, under our names and the vendors'.

import type { Callback, Options } from "../../gaptcha";

export interface VendorOptions extends Options {
  hl?: string | null;
  cData?: string;
  execution?: string;
  appearance?: string;
  async?: boolean;
}

/** Merges `explicitOptions` over the container's `data-` attributes. Null values are skipped. */
export function readOptions(container: Element, explicitOptions?: VendorOptions): VendorOptions {
  const attributes = [...container.attributes]
    .filter(({ name }) => name.startsWith("data-"))
    .map(({ name, value }) => [name.slice(5), value]);
  const entries = [...attributes, ...Object.entries(explicitOptions ?? {})] as [string, unknown][];
  // A bare `data-presolve` attribute has an empty value, and enables the option.
  return Object.fromEntries(
    entries.filter(([name, value]) => value != null && (value !== "" || name === "presolve")),
  );
}

export const logError = (message: string) => console.error(`Gaptcha: ${message}`);

/** Calls the page's code. An exception is reported and does not propagate into the widget. */
export function invokeCallback<Arguments extends unknown[]>(
  callback: Callback<Arguments> | null | undefined,
  ...args: Arguments
): void {
  try {
    const resolved: unknown =
      typeof callback === "string"
        ? callback
            .split(".")
            .reduce((owner: object, key) => Reflect.get(owner, key) as object, window)
        : callback;
    if (typeof resolved === "function") (resolved as (...args: Arguments) => void)(...args);
    else if (callback) logError(`${String(callback)} is not a function`);
  } catch (error) {
    reportError(error);
  }
}

/** Parses the `messages` option, which is JSON when it comes from an attribute. */
export function parseOverrides(option: Options["messages"]): object {
  try {
    return Object(typeof option === "string" ? JSON.parse(option) : option) as object;
  } catch (error) {
    logError(`data-messages: ${String(error)}`);
    return {};
  }
}
