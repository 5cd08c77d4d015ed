// Language negotiation.

/** Lower-case tags whose file is not named by their primary subtag. */
const ALIASES: [pattern: RegExp, language: string][] = [
  [/^zh.(hant|tw|hk|mo)/, "zh-TW"],
  [/^pt(.br|$)/, "pt-BR"],
  [/^pt[-_]/, "pt-PT"],
  [/^n[no](?![a-z])/, "nb"],
  [/^iw/, "he"],
  [/^tl(?![a-z])/, "fil"],
];

/** The first of `preferredTags` that has a translation, or English. */
export function selectLanguage(...preferredTags: (string | null | undefined)[]): string {
  const languages = preferredTags.map((preferredTag) => {
    const tag = preferredTag?.toLowerCase() ?? "";
    return ALIASES.find(([pattern]) => pattern.test(tag))?.[1] ?? tag.split(/[-_]/)[0];
  });
  return languages.find((language) => LANGUAGES.includes(language as string)) ?? "en";
}

export const getDirection = (language: string) => (/^(ar|fa|he)/.test(language) ? "rtl" : "ltr");

/** The nearest `lang` attribute, also across shadow boundaries. */
export function findPageLanguage(element: Element | undefined): string | undefined {
  return (
    element &&
    (element.closest("[lang]")?.getAttribute("lang") ??
      findPageLanguage((element.getRootNode() as Partial<ShadowRoot>).host))
  );
}
