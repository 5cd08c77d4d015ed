// Submits the dashboard's forms to the management API.
//
// The admin token is kept in sessionStorage and sent as a bearer token. Unlike a cookie, it is never
// attached to another page's request (CSRF), nor sent to another port of the same host.

const TOKEN_KEY = "gaptcha-admin-token";

/** @type {Record<string, (text: string) => unknown>} Parsers by a control's `data-type`. */
const PARSERS = {
  string: (text) => text,
  integer: Number,
  boolean: (text) => text === "true",
  list: (text) => text.split(/[\s,]+/).filter(Boolean),
  "nullable-string": (text) => text.trim() || null,
  "nullable-integer": (text) => (text ? Number(text) : null),
  lines: splitLines,
  "cidr-rules": (text) => splitLines(text).map(parseCidrRule),
};

const signOutButton = document.querySelector("#sign-out");

/**
 * @param {string} text
 * @returns {string[]} The lines that are not blank.
 */
function splitLines(text) {
  return text.split("\n").filter((line) => line.trim());
}

/**
 * @param {string} line `deny CIDR`, `exempt CIDR` or `limit CIDR=N`.
 * @returns {object} The rule in the API's format.
 */
function parseCidrRule(line) {
  const match = /^(?:(deny|exempt)\s+(\S+)|limit\s+([^\s=]+)\s*=\s*(\d+))$/i.exec(line.trim());
  if (!match) throw new Error(`"${line}" is not deny CIDR, exempt CIDR or limit CIDR=N`);
  const [, action, network, limitedNetwork, limit] = match;
  return action
    ? { network, action: action.toLowerCase() }
    : { network: limitedNetwork, action: { limit: Number(limit) } };
}

/**
 * @param {HTMLFormElement} form
 * @returns {Map<string, string>} The text of each control; for a checkbox group, the checked values.
 */
function readFields(form) {
  const data = new FormData(form);
  const controls = [...form.querySelectorAll("[name]")];
  return new Map(controls.map(({ name }) => [name, data.getAll(name).join(" ")]));
}

/**
 * A form with `data-changes-only` omits untouched fields, so it keeps changes made since page load.
 * @param {HTMLFormElement} form
 * @param {Map<string, string>} initialFields
 * @returns {string} JSON.
 */
function buildRequestBody(form, initialFields) {
  const body = {};
  for (const [name, text] of readFields(form)) {
    if ("changesOnly" in form.dataset && text === initialFields.get(name)) continue;
    body[name] = PARSERS[form.querySelector(`[name="${name}"]`).dataset.type ?? "string"](text);
  }
  return JSON.stringify(body);
}

/**
 * @param {HTMLDialogElement} dialog
 * @returns {Promise<string>} Its return value once it closes, which is empty after Escape.
 */
function showDialog(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true });
  });
}

/** @param {string | null} token */
function storeToken(token) {
  if (token) sessionStorage.setItem(TOKEN_KEY, token);
  else sessionStorage.removeItem(TOKEN_KEY);
  signOutButton.hidden = !token;
}

/**
 * @param {string} errorMessage
 * @returns {Promise<string | null>} Null if the user cancels.
 */
async function promptForToken(errorMessage) {
  const dialog = document.querySelector("#token-dialog");
  const input = dialog.querySelector("input");
  dialog.querySelector("[role=alert]").textContent = errorMessage;
  const token = (await showDialog(dialog)) ? input.value.trim() : null;
  input.value = "";
  return token;
}

/**
 * Prompts for the admin token until the server accepts it.
 * @param {string} method
 * @param {string} path
 * @param {string | undefined} body
 * @returns {Promise<Response | null>} Null if the user cancels.
 */
async function sendAuthorizedRequest(method, path, body) {
  let token = sessionStorage.getItem(TOKEN_KEY) ?? (await promptForToken(""));
  while (token) {
    const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
    const response = await fetch(path, { method, headers, body });
    storeToken(response.status === 401 ? null : token);
    if (response.status !== 401) return response;
    token = await promptForToken("This is not the server's admin token.");
  }
  return null;
}

/** @param {Record<string, string>} result A response with a `secret` or a pass `code`. */
async function showCredentials(result) {
  const dialog = document.querySelector("#credentials-dialog");
  for (const section of dialog.querySelectorAll("[data-field]")) {
    const value = result[section.dataset.field];
    section.hidden = !value;
    section.querySelector("pre").textContent = value ?? "";
  }
  await showDialog(dialog);
}

/**
 * @param {HTMLFormElement} form
 * @param {Map<string, string>} initialFields
 */
async function submitForm(form, initialFields) {
  const { method, path, confirmation } = form.dataset;
  if (confirmation && !confirm(confirmation)) return;
  const body = method === "DELETE" ? undefined : buildRequestBody(form, initialFields);
  const response = await sendAuthorizedRequest(method, path, body);
  if (!response) return;
  const result = await response.json().catch(() => ({ message: `HTTP ${response.status}` }));
  if (!response.ok) throw new Error(result.message);
  if (result.secret || result.code) await showCredentials(result);
  if (method === "DELETE") location.assign("./");
  else if (path === "api/v1/sites") location.assign(`./${encodeURIComponent(result.sitekey)}`);
  else location.reload();
}

for (const form of document.querySelectorAll("form[data-path]")) {
  const initialFields = readFields(form);
  const [button, alert] = [form.querySelector("button"), form.querySelector("[role=alert]")];
  button.disabled = false;
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    alert.textContent = "";
    button.disabled = true;
    await submitForm(form, initialFields).catch((error) => (alert.textContent = error.message));
    button.disabled = false;
    button.focus();
  });
}
storeToken(sessionStorage.getItem(TOKEN_KEY));
signOutButton.addEventListener("click", () => storeToken(null));
