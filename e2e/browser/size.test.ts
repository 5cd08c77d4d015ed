// What a visitor downloads, as the server really sends it.

import assert from "node:assert/strict";
import { get } from "node:http";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";
import { languages } from "../../widget/scripts/bundle.ts";
import { startService } from "./harness/service.ts";

function fetchGzippedSize(url: string): Promise<number> {
  return new Promise((resolve, reject) => {
    get(url, { headers: { "Accept-Encoding": "gzip" } }, (response) => {
      if (response.statusCode === 200) resolve(buffer(response).then((body) => body.length));
      else reject(new Error(`${url}: ${String(response.statusCode)}`));
    }).on("error", reject);
  });
}

// clip.test.ts shows that a challenge loads these three files and no other.
test("api.js is at most 7 KB, and a whole challenge at most 22 KB in any of 40 or more languages", async (t) => {
  const { url } = await startService(t);
  const loaderBytes = await fetchGzippedSize(`${url}api.js`);
  const scriptBytes = loaderBytes + (await fetchGzippedSize(`${url}assets/challenge.js`));
  t.diagnostic(`api.js: ${loaderBytes} B`);
  assert.ok(loaderBytes <= 7000);
  assert.ok(new Set(languages.map((tag) => tag.split("-")[0])).size >= 40);
  for (const language of languages) {
    const totalBytes = scriptBytes + (await fetchGzippedSize(`${url}assets/lang/${language}.json`));
    t.diagnostic(`a challenge in ${language}: ${totalBytes} B`);
    assert.ok(totalBytes <= 22_000, language);
  }
});
