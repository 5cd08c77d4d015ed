const { GAPTCHA_URL, GAPTCHA_SECRET } = process.env;

/** Whether Gaptcha accepts the token. Returns false on a network error or timeout. */
async function verifyToken(token) {
  try {
    const response = await fetch(`${GAPTCHA_URL}/siteverify`, {
      method: "POST",
      body: new URLSearchParams({ secret: GAPTCHA_SECRET, response: token ?? "" }),
      signal: AbortSignal.timeout(5000),
    });
    return (await response.json()).success === true;
  } catch (error) {
    console.error("Gaptcha could not be reached:", error);
    return false;
  }
}

/** Handles a form submission: status 200 if its token is valid, otherwise 403. */
export function handleForm(request, response) {
  let body = "";
  request.on("data", (chunk) => {
    body += chunk;
    if (body.length > 100_000) request.destroy();
  });
  request.on("end", async () => {
    const isValid = await verifyToken(new URLSearchParams(body).get("gaptcha-response"));
    response.writeHead(isValid ? 200 : 403, { "Content-Type": "text/plain" });
    response.end(isValid ? "Thank you." : "Please complete the check.");
  });
}
