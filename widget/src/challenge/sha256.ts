// The proof of work's inner loop. `crypto.subtle` is absent on plain http and costs a promise per
// hash; a library pads and copies each message. Here one block is set up once and one word changes.

const PRIMES: number[] = [];
for (let n = 2; PRIMES.length < 64; n++) if (PRIMES.every((prime) => n % prime)) PRIMES.push(n);

// FIPS 180-4, 4.2.2 and 5.3.3: the first 32 bits of the fractions of the primes' roots.
const getRootFractions = (root: (n: number) => number) =>
  Int32Array.from(PRIMES, (prime) => (root(prime) % 1) * 2 ** 32);
const ROUND_CONSTANTS = getRootFractions(Math.cbrt);
const INITIAL_STATE = getRootFractions(Math.sqrt);

const NONCE_INDEX = 4;

/* eslint-disable @typescript-eslint/no-non-null-assertion -- every index is below 64 */
/** Returns a function from a nonce to the first word of SHA-256(16-byte seed, nonce). */
export function createHasher(seedHex: string): (nonce: number) => number {
  const w = new Int32Array(64);
  for (let i = 0; i < NONCE_INDEX; i++) w[i] = parseInt(seedHex.slice(8 * i, 8 * i + 8), 16);
  w[NONCE_INDEX + 1] = 1 << 31;
  w[15] = 32 * (NONCE_INDEX + 1);

  // prettier-ignore
  return (nonce) => {
    w[NONCE_INDEX] = nonce;
    let a = INITIAL_STATE[0]!, b = INITIAL_STATE[1]!, c = INITIAL_STATE[2]!, d = INITIAL_STATE[3]!;
    let e = INITIAL_STATE[4]!, f = INITIAL_STATE[5]!, g = INITIAL_STATE[6]!, h = INITIAL_STATE[7]!;
    for (let i = 0; i < 64; i++) {
      if (i > 15) {
        const x = w[i - 15]!, y = w[i - 2]!;
        const s0 = (x >>> 7 | x << 25) ^ (x >>> 18 | x << 14) ^ x >>> 3;
        const s1 = (y >>> 17 | y << 15) ^ (y >>> 19 | y << 13) ^ y >>> 10;
        w[i] = w[i - 16]! + s0 + w[i - 7]! + s1 | 0;
      }
      const sum1 = (e >>> 6 | e << 26) ^ (e >>> 11 | e << 21) ^ (e >>> 25 | e << 7);
      const sum0 = (a >>> 2 | a << 30) ^ (a >>> 13 | a << 19) ^ (a >>> 22 | a << 10);
      const t1 = h + sum1 + (g ^ e & (f ^ g)) + ROUND_CONSTANTS[i]! + w[i]! | 0;
      const t2 = sum0 + (a & b | c & (a | b)) | 0;
      h = g; g = f; f = e; e = d + t1 | 0;
      d = c; c = b; b = a; a = t1 + t2 | 0;
    }
    return a + INITIAL_STATE[0]! >>> 0;
  };
}
