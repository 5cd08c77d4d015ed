import assert from "node:assert/strict";
import { test } from "node:test";
import { parseScriptUrl } from "../src/loader/vendors.ts";

const CASES: [src: string, base: string, globals: string][] = [
  ["/api.js", "/", "gaptcha"],
  ["/a/b/api.js?render=explicit", "/a/b/", "gaptcha"],
  ["/v1/api.js", "/v1/", "gaptcha"],
  ["/recaptcha/api.js?onload=a/b", "/", "grecaptcha"],
  ["/1/recaptcha/api.js", "/1/", "grecaptcha"],
  ["/x/1/api.js", "/x/", "hcaptcha grecaptcha"],
  ["/1/api.js?recaptchacompat=off", "/", "hcaptcha"],
  ["/turnstile/v0/api.js", "/", "turnstile"],
  ["/x/turnstile/v0/api.js?compat=recaptcha", "/x/", "turnstile grecaptcha"],
];

for (const [src, base, globals] of CASES) {
  test(`${src} defines ${globals}, with the base URL ${base}`, () => {
    const script = parseScriptUrl(`https://captcha.example${src}`);
    assert.equal(script.baseUrl, `https://captcha.example${base}`);
    assert.equal(script.activeProfiles.map(({ globalName }) => globalName).join(" "), globals);
  });
}
