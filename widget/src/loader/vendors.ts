// A vendor profile is the set of names that one vendor's script uses: path, global, class and error codes.

export interface VendorProfile {
  /** The path between the service's base URL and `api.js`. */
  path: string;
  globalName: string;
  /** The class of containers. With the suffix `-response`, the name of the form field. */
  className: string;
  defaultTheme: "auto" | "light";
  /** The vendor's code for each of ours, and a `default`. Without a table, ours are reported. */
  errorCodes?: Partial<Record<string, string>>;
}

export const RECAPTCHA: VendorProfile = {
  path: "recaptcha/",
  globalName: "grecaptcha",
  className: "g-recaptcha",
  defaultTheme: "light",
};
export const HCAPTCHA: VendorProfile = {
  path: "1/",
  globalName: "hcaptcha",
  className: "h-captcha",
  defaultTheme: "light",
  errorCodes: {
    unknown_site: "invalid-data",
    wrong_host: "invalid-data",
    bad_request: "invalid-data",
    network: "network-error",
    rate_limited: "rate-limited",
    closed: "challenge-closed",
    default: "challenge-error",
  },
};
export const TURNSTILE: VendorProfile = {
  path: "turnstile/v0/",
  globalName: "turnstile",
  className: "cf-turnstile",
  defaultTheme: "auto",
  errorCodes: {
    unknown_site: "110100",
    wrong_host: "110200",
    network: "200500",
    default: "300010",
  },
};
const NATIVE: VendorProfile = {
  path: "",
  globalName: "gaptcha",
  className: "gaptcha",
  defaultTheme: "auto",
};

export interface ScriptConfig {
  /** The service's URL, with any path prefix, ending in a slash. */
  baseUrl: string;
  /** The query of the most recent load. */
  query: URLSearchParams;
  profile: VendorProfile;
  /** `profile`, followed by reCAPTCHA's if the vendor's compatibility mode is on. */
  activeProfiles: VendorProfile[];
}

export function parseScriptUrl(url: string): ScriptConfig {
  const directory = new URL(".", url);
  const query = new URL(url).searchParams;
  const profile =
    [RECAPTCHA, HCAPTCHA, TURNSTILE].find(({ path }) => directory.pathname.endsWith(`/${path}`)) ??
    NATIVE;
  const isCompatibilityMode =
    profile === HCAPTCHA
      ? !/^(off|false)$/.test(query.get("recaptchacompat") ?? "")
      : query.get("compat") === "recaptcha";
  return {
    baseUrl: directory.href.slice(0, directory.href.length - profile.path.length),
    query,
    profile,
    activeProfiles: isCompatibilityMode ? [profile, RECAPTCHA] : [profile],
  };
}

export const toVendorErrorCode = ({ errorCodes }: VendorProfile, code: string): string =>
  errorCodes?.[code] ?? errorCodes?.default ?? code;
