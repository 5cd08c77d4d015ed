import { createServer } from "node:http";
import { buildSync } from "esbuild";
import { handleForm } from "../html/verify.js";

const { GAPTCHA_URL, GAPTCHA_SITEKEY, PORT = 3000 } = process.env;
const [app] = buildSync({
  entryPoints: [`${import.meta.dirname}/main.tsx`],
  bundle: true,
  jsx: "automatic",
  write: false,
}).outputFiles;

// Deferred scripts run in order, so `gaptcha` is there before the app mounts.
const page = `<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Contact us</title>
<script src="${GAPTCHA_URL}/api.js?render=explicit" defer></script>
<script src="/app.js" defer></script>
<div id="root" data-sitekey="${GAPTCHA_SITEKEY}"></div>`;

createServer((request, response) => {
  if (request.method === "POST") return handleForm(request, response);
  const [type, text] = request.url === "/app.js" ? ["javascript", app.text] : ["html", page];
  response.writeHead(200, { "Content-Type": `text/${type}; charset=utf-8` }).end(text);
}).listen(PORT, "127.0.0.1", () => console.log(`http://localhost:${PORT}`));
