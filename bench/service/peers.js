// Cap and ALTCHA behind Node's bare HTTP server, each set up in its fastest way, with state in memory.

import { createServer } from "node:http";
import Cap from "@cap.js/server";
import { createChallenge, solveChallenge, verifySolution } from "altcha-lib";
import { deriveKey } from "altcha-lib/algorithms/pbkdf2";

const cap = new Cap({ noFSState: true });
const secrets = { deriveKey, hmacSignatureSecret: "one", hmacKeySignatureSecret: "two" };
const altcha = { algorithm: "PBKDF2/SHA-256", cost: 5000, ...secrets };

const routes = {
  // The difficulty changes the client's work and not the server's.
  "/cap/challenge": () => cap.createChallenge({ challengeDifficulty: 0 }),
  "/cap/redeem": (body) => cap.redeemChallenge(body),
  // Not timed: a quick supply of tokens, from challenges of no puzzles.
  "/cap/token": async () => {
    const { token } = await cap.createChallenge({ challengeCount: 0 });
    return cap.redeemChallenge({ token, solutions: [] });
  },
  "/cap/validate": (body) => cap.validateToken(body.token),
  // ALTCHA is quick to make a challenge without a counter, and quick to check one made with it.
  "/altcha/challenge": () => createChallenge(altcha),
  "/altcha/solved": async () => {
    const challenge = await createChallenge({ ...altcha, counter: 1 });
    return { challenge, solution: await solveChallenge({ challenge, deriveKey }) };
  },
  "/altcha/verify": (body) => verifySolution({ ...body, ...secrets }),
};

createServer((request, response) => {
  const route = routes[request.url];
  let text = "";
  request.on("data", (chunk) => (text += chunk));
  request.on("end", async () => {
    response.statusCode = route ? 200 : 404;
    response.setHeader("content-type", "application/json");
    response.end(route && JSON.stringify(await route(JSON.parse(text))));
  });
}).listen(Number(process.argv[2]), "127.0.0.1");
