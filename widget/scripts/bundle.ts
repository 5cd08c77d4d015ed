// Bundles and minifies the widget's scripts and style sheets.

import { readFile, readdir } from "node:fs/promises";
import { join } from "node:path";
import { type Format, type Plugin, build, transform } from "esbuild";
import { minify } from "terser";

export const WIDGET_DIRECTORY = join(import.meta.dirname, "..");
/** Constructable style sheets came last to Safari, in 16.4. */
const BROWSER_TARGETS = ["chrome105", "firefox115", "safari16.4"];
/** Properties that stay inside one bundle: not the DOM's, the wire's, a message key or the contract's. */
const MANGLED_PROPERTIES = new RegExp(
  `^(${[
    // api.js
    "container|explicitOptions|isButton|reconcile|index|setState|showError|setLanguage",
    "profile|activeProfiles|globalName|defaultTheme|errorCodes|query|controller|button|result",
    // challenge.js
    "elements?|paintFrame|drawShape|silhouette|setPrompt|setProgress|setSize|setHint|onSwap",
    "onMoreTime|addCameraSelect|context|preferences|moreTime|cameraId|failure|isSubmittingCode",
    "navigateTo|setContent|closeDialog|staleAt|solution|interruption|hasNewFrame|encodeFrame",
    "sendMessage|tryAcquireSlot|acknowledgeFrame|isTooSlow|isStalled|isCameraError",
  ].join("|")})$`,
);

/** The private custom properties of theme.css, which are shortened to one letter each. */
const THEME_VARIABLES =
  "surface text muted border tint on-accent accent good bad radius light dark".split(" ");
const THEME_VARIABLE_PATTERN = new RegExp(`--(${THEME_VARIABLES.join("|")})\\b`, "g");

export const languages = (await readdir(join(WIDGET_DIRECTORY, "src/lang")))
  .map((name) => name.replace(".json", ""))
  .sort();

export async function minifyCss(css: string): Promise<string> {
  return (
    (await transform(css, { loader: "css", minify: true, target: BROWSER_TARGETS })).code
      .trim()
      // esbuild keeps the optional spaces in custom properties and `var()`, and attribute quotes.
      .replace(/(--[\w-]+[:,]) (?!;)/g, "$1")
      .replace(/="(\w+)"]/g, "=$1]")
      .replace(
        THEME_VARIABLE_PATTERN,
        (_, name: string) => `--${"etinroaslcdh".charAt(THEME_VARIABLES.indexOf(name))}`,
      )
  );
}

const cssAsText: Plugin = {
  name: "css-as-text",
  setup(plugin) {
    plugin.onLoad({ filter: /\.css$/ }, async ({ path }) => ({
      contents: await minifyCss(await readFile(path, "utf8")),
      loader: "text",
    }));
  },
};

export async function bundleScript(entry: string, format: Format): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: [join(WIDGET_DIRECTORY, entry)],
    bundle: true,
    minify: true,
    charset: "utf8",
    tsconfigRaw: { compilerOptions: { useDefineForClassFields: false } },
    mangleProps: MANGLED_PROPERTIES,
    write: false,
    format,
    target: BROWSER_TARGETS,
    plugins: [cssAsText],
    define: { LANGUAGES: JSON.stringify(languages) },
  });
  // Terser saves another 4% after esbuild.
  const compress = {
    passes: 3,
    unsafe_arrows: true,
    pure_getters: true,
    keep_fargs: false,
    hoist_funs: true,
    unsafe: true,
  };
  const texts = outputFiles.map((file) => file.text);
  return (await minify(texts, { module: format === "esm", ecma: 2020, compress })).code ?? "";
}
