import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { WIDGET_DIRECTORY, languages } from "../scripts/bundle.ts";
import { applyOverrides } from "../src/challenge/messages.ts";
import { getDirection, selectLanguage } from "../src/loader/language.ts";

Object.assign(globalThis, { LANGUAGES: languages });

/** Returns each message under its dotted key. */
async function readMessages(language: string): Promise<Map<string, string>> {
  const flatten = (value: unknown, path: string): [string, string][] =>
    typeof value === "string"
      ? [[path, value]]
      : Object.entries(value as object).flatMap(([key, inner]) => flatten(inner, `${path}.${key}`));
  const file = await readFile(join(WIDGET_DIRECTORY, `src/lang/${language}.json`), "utf8");
  return new Map(flatten(JSON.parse(file), ""));
}

const countPlaceholders = (text = "") => text.split("{}").length - 1;
const english = await readMessages("en");

test("every language has every message, with its placeholders", async () => {
  for (const language of languages) {
    const messages = await readMessages(language);
    assert.deepEqual([...messages.keys()], [...english.keys()], language);
    for (const [key, text] of messages) {
      // Only a machine translation has a notice.
      assert.ok(text || key === ".translated", `${language}${key} is empty`);
      assert.equal(countPlaceholders(text), countPlaceholders(english.get(key)), language + key);
    }
  }
});

test("no two prompts, hints or errors have the same text in any language", async () => {
  for (const language of languages) {
    const texts = [...(await readMessages(language))]
      .filter(([key]) => /^\.(pose|movement|hint|error)\./.test(key))
      .map(([, text]) => text);
    assert.equal(new Set(texts).size, texts.length, language);
  }
});

test("a tag selects its regional variant, or else its primary language", () => {
  const expectedLanguages = {
    "de-AT": "de",
    ...Object.fromEntries(languages.map((tag) => [tag.toUpperCase(), tag])),
    pt: "pt-BR",
    pt_BR: "pt-BR",
    "zh-CN": "zh",
    auto: "en",
    fil: "fil",
    "pt-AO": "pt-PT",
    "zh-Hant": "zh-TW",
    zh_HK: "zh-TW",
    "zh-Hans-HK": "zh",
    no: "nb",
    iw: "he",
    tl: "fil",
  };
  for (const [tag, expected] of Object.entries(expectedLanguages))
    assert.equal(selectLanguage(tag), expected, tag);
  assert.equal(selectLanguage(undefined, "tlh", "", "fr-CA", "de"), "fr");
});

test("Arabic, Persian and Hebrew are the right-to-left languages", () => {
  assert.deepEqual(
    languages.filter((tag) => getDirection(tag) === "rtl"),
    ["ar", "fa", "he"],
  );
});

test("overrides replace only their own texts, and a wrong key or type is logged", (t) => {
  const logged = t.mock.method(console, "error", () => undefined);
  const messages = { title: "a", pose: { one: "b", two: "c" }, hint: { dark: "d" } };
  const overrides = { pose: { one: "B", typo: "x" }, title: 5, hint: null };
  assert.deepEqual(applyOverrides(messages, overrides), {
    ...messages,
    pose: { one: "B", two: "c" },
  });
  assert.equal(messages.pose.one, "b");
  assert.deepEqual(
    logged.mock.calls.map((call) => String(call.arguments[0]).split(": ").at(-1)),
    ["typo", "title"],
  );
});
