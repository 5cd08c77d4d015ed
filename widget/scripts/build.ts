// Builds crates/server/assets/. With --check, fails instead if the committed files are stale.

import { mkdir, readFile, readdir, rm, writeFile } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { gzipSync } from "node:zlib";
import { WIDGET_DIRECTORY, bundleScript, languages, minifyCss } from "./bundle.ts";

const ASSET_DIRECTORY = join(WIDGET_DIRECTORY, "../crates/server/assets");

const readSource = (path: string) => readFile(join(WIDGET_DIRECTORY, path), "utf8");

async function buildAssets(): Promise<Map<string, string>> {
  const files = new Map([
    ["api.js", await bundleScript("src/api.ts", "iife")],
    ["challenge.js", await bundleScript("src/challenge.ts", "esm")],
    ["demo.js", await bundleScript("src/demo.ts", "iife")],
    ["demo.css", await minifyCss(await readSource("src/demo/page.css"))],
    ["gate.js", await bundleScript("src/gate.ts", "iife")],
    ["gate.css", await minifyCss(await readSource("src/gate.css"))],
    ["logo.svg", await readSource("src/demo/logo.svg")],
    ["gaptcha.d.ts", await readSource("gaptcha.d.ts")],
  ]);
  for (const language of languages) {
    const source = await readSource(`src/lang/${language}.json`);
    const { error, ...messages } = JSON.parse(source) as Record<string, unknown>;
    files.set(`lang/${language}-errors.json`, JSON.stringify(error));
    files.set(`lang/${language}.json`, JSON.stringify(messages));
  }
  return files;
}

async function listAssets(): Promise<string[]> {
  const entries = await readdir(ASSET_DIRECTORY, { recursive: true, withFileTypes: true });
  return entries
    .filter((entry) => entry.isFile())
    .map((entry) => relative(ASSET_DIRECTORY, join(entry.parentPath, entry.name)));
}

async function checkAssets(files: Map<string, string>): Promise<void> {
  const committed = await listAssets();
  for (const name of new Set([...files.keys(), ...committed])) {
    const text = committed.includes(name) && (await readFile(join(ASSET_DIRECTORY, name), "utf8"));
    if (text !== files.get(name))
      throw new Error(`${name} is stale: run "npm run build" in widget/`);
  }
}

async function writeAssets(files: Map<string, string>): Promise<void> {
  // A running debug server reads these files, so only obsolete ones are removed.
  for (const name of await listAssets())
    if (!files.has(name)) await rm(join(ASSET_DIRECTORY, name));
  for (const [name, text] of files) {
    await mkdir(dirname(join(ASSET_DIRECTORY, name)), { recursive: true });
    await writeFile(join(ASSET_DIRECTORY, name), text);
    if (!name.startsWith("lang/"))
      console.log(`${String(gzipSync(text, { level: 9 }).length).padStart(6)} B gzipped  ${name}`);
  }
}

await (process.argv.includes("--check") ? checkAssets : writeAssets)(await buildAssets());
