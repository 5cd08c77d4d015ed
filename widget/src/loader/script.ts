// The script's own URL, from which the base URL, the vendor profile and the query are derived.

import { parseScriptUrl } from "./vendors.ts";

const API_PATH = /\/api\.js(\?|$)/;

function findScriptUrl(): string {
  const { src } = (document.currentScript ?? {}) as Partial<HTMLScriptElement>;
  if (src) return src;
  // A module has no `currentScript`, but the top stack frame has its URL (in Safari, without the
  // query). jQuery downloads a same-origin script by XMLHttpRequest and evaluates it inline.
  const [frameUrl = ""] = /http\S+(?=:\d+:\d)/.exec(new Error().stack ?? "") ?? [];
  const moduleUrl = API_PATH.test(frameUrl) ? frameUrl : "";
  const requests = performance.getEntriesByType("resource") as PerformanceResourceTiming[];
  const candidates = [
    ...[...document.scripts].map((element) => element.src),
    ...requests.map((entry) => (entry.initiatorType === "xmlhttprequest" ? entry.name : "")),
  ].filter((url) => API_PATH.test(url) && url.startsWith(moduleUrl));
  return candidates.includes(moduleUrl) ? moduleUrl : (candidates.at(-1) ?? moduleUrl);
}

export const script = parseScriptUrl(findScriptUrl());
