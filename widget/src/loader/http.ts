// Every request of the loader. All go to the host that served the script, and all have a timeout.

import type { ChallengeModule, ErrorMessages, Messages, PostRequest } from "../contract.ts";
import { createError } from "../errors.ts";
import type { ApiError } from "../wire.ts";
import { script } from "./script.ts";

/** The largest response is 13 KB, which takes 3 s at 40 kbit/s. */
const TIMEOUT_MS = 15_000;

async function fetchJson<Body>(path: string, init?: RequestInit): Promise<Body> {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(script.baseUrl + path, { ...init, signal, credentials: "omit" });
  const body: unknown = await response.json();
  if (!response.ok) throw createError((body as ApiError).code, body as ApiError);
  return body as Body;
}

// A string body is sent as text/plain, which needs no preflight. Under a page's `no-referrer`
// policy a browser may send `Origin: null`, so the policy is set here.
export const post: PostRequest = (name, body) =>
  fetchJson(`v1/${name}`, { method: "POST", body: JSON.stringify(body), referrerPolicy: "origin" });

const messageCache: Record<string, Messages> = {};

export async function loadMessages(language: string): Promise<Messages> {
  return (messageCache[language] ??= await fetchJson<Messages>(`assets/lang/${language}.json`));
}

export const loadErrorMessages = (language: string) =>
  fetchJson<ErrorMessages>(`assets/lang/${language}-errors.json`);

let failedImportCount = 0;

export function loadChallenge(): Promise<ChallengeModule> {
  // The module map caches a failed or pending import, so each retry needs a new URL.
  const url = `${script.baseUrl}assets/challenge.js${failedImportCount ? `?${failedImportCount}` : ""}`;
  return new Promise<ChallengeModule>((resolve, reject) => {
    const timer = setTimeout(reject, TIMEOUT_MS, `timeout: ${url}`);
    void import(url).then(resolve, reject).then(() => clearTimeout(timer));
  }).catch((error: unknown) => {
    failedImportCount++;
    throw error;
  });
}
