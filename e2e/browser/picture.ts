// Makes docs/widget.png: the demo page's illustration at three moments.

import { join } from "node:path";
import { bundleScript } from "../../widget/scripts/bundle.ts";
import { launchChromium } from "./harness/launch.ts";

const OUTPUT = join(import.meta.dirname, "../../docs/widget.png");

const browser = await launchChromium();
try {
  const page = await browser.newPage();
  await page.setViewport({ width: 1400, height: 690, deviceScaleFactor: 1.5 });
  await page.setContent(`<style>
    body { display: flex; gap: 28px; align-items: center; justify-content: center; height: 100vh;
           margin: 0; background: #e3e9fb; --gaptcha-font: Inter, system-ui, sans-serif }
    div { width: 420px }
  </style><body>`);
  await page.addScriptTag({ content: await bundleScript("src/demo/poster.ts", "iife") });
  await page.screenshot({ path: OUTPUT });
} finally {
  await browser.close();
}
