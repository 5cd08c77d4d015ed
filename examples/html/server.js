import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { handleForm } from "./verify.js";

const { GAPTCHA_URL, GAPTCHA_SITEKEY, PORT = 3000 } = process.env;
const page = readFileSync(new URL("index.html", import.meta.url), "utf8")
  .replace("GAPTCHA_URL", GAPTCHA_URL)
  .replace("GAPTCHA_SITEKEY", GAPTCHA_SITEKEY);

createServer((request, response) => {
  if (request.method === "POST") handleForm(request, response);
  else response.writeHead(200, { "Content-Type": "text/html" }).end(page);
}).listen(PORT, "127.0.0.1", () => console.log(`http://localhost:${PORT}`));
