// Generated from crates/server/src/wire.rs. Do not edit.

export type SiteRequest = { 
/**
 * The site's public key.
 */
sitekey: string, 
/**
 * Whether the page accepts only gesture tokens and pass codes.
 */
require?: "gesture" | "any", 
/**
 * True if the visitor has not activated the widget, so that this is not counted as an attempt.
 */
prefetch?: boolean, };

export type SiteInfo = { 
/**
 * Whether the site uses the camera and the server has hand models.
 */
camera: boolean, 
/**
 * Whether proof of work can earn a token.
 */
work: boolean, 
/**
 * Whether to do the proof of work at once, without a dialog.
 */
unseen: boolean, 
/**
 * Where a visitor who cannot pass can write: an `https:`, `http:` or `mailto:` URL.
 */
contact: string | null, 
/**
 * Whether this is a test key, which protects nothing.
 */
test: boolean, };

export type PuzzlePurpose = "token" | "stream";

export type PuzzleRequest = { 
/**
 * The site's public key.
 */
sitekey: string, 
/**
 * What the solution will be used for.
 */
purpose: PuzzlePurpose, };

export type PuzzleResponse = { 
/**
 * Sent back with the solution.
 */
ticket: string, 
/**
 * Sixteen bytes, in hexadecimal.
 */
seed: string, 
/**
 * How many nonces to find.
 */
count: number, 
/**
 * The bound on the hash's first four bytes, read big-endian.
 */
threshold: number, 
/**
 * Seconds until the puzzle expires.
 */
expires_in: number, };

export type PowSolution = { 
/**
 * The puzzle's ticket.
 */
ticket: string, 
/**
 * The nonces, in ascending order.
 */
nonces: Array<number>, 
/**
 * What the form does; at most 100 printable ASCII characters.
 */
action?: string, 
/**
 * Any data; at most 255 printable ASCII characters.
 */
cdata?: string, 
/**
 * The vendor whose API the page uses, which selects the scale of `score`.
 */
vendor?: Vendor, };

export type TokenMetadata = { 
/**
 * What the form does; at most 100 printable ASCII characters.
 */
action?: string, 
/**
 * Any data; at most 255 printable ASCII characters.
 */
cdata?: string, 
/**
 * The vendor whose API the page uses, which selects the scale of `score`.
 */
vendor?: Vendor, };

export type Vendor = "hcaptcha";

export type PassCodeRequest = { 
/**
 * The site's public key.
 */
sitekey: string, 
/**
 * A code from `gaptcha site pass`, as typed: case, spaces and dashes do not matter.
 */
code: string, 
/**
 * What the form does; at most 100 printable ASCII characters.
 */
action?: string, 
/**
 * Any data; at most 255 printable ASCII characters.
 */
cdata?: string, 
/**
 * The vendor whose API the page uses, which selects the scale of `score`.
 */
vendor?: Vendor, };

export type RenewRequest = { 
/**
 * An unspent token, expired or not.
 */
token: string, };

export type TokenResponse = { 
/**
 * The value of the form's response field.
 */
token: string, 
/**
 * Seconds until `siteverify` stops accepting it.
 */
expires_in: number, 
/**
 * Whether renewing it would give a later expiry.
 */
renewable: boolean, };

export type ApiError = { 
/**
 * What happened, for the widget to put in the visitor's language.
 */
code: ErrorCode, 
/**
 * The cause in English, for a developer.
 */
message: string, 
/**
 * Seconds after which a retry can succeed.
 */
retry_after: number | null, 
/**
 * The site's contact link, if a limit or rule of the site applies.
 */
contact: string | null, };

export type ErrorCode = "bad_request" | "unknown_site" | "wrong_host" | "bad_answer" | "bad_code" | "bad_token" | "allowance_empty" | "rate_limited" | "wait" | "busy" | "no_camera" | "bad_frame" | "silent" | "stream_limit" | "slow_link" | "unavailable";

export type ClientMessage = { "type": "start", 
/**
 * The solution of a `stream` puzzle.
 */
answer: PowSolution, 
/**
 * The requested kind of challenge.
 */
variant: Variant, } | { "type": "swap" } | { "type": "more_time" } | { "type": "leave", 
/**
 * Whether the link is too slow to continue.
 */
slow_link: boolean, };

export type ServerMessage = { "type": "ready" } | { "type": "progress", 
/**
 * Which frame, counting from 0.
 */
frame: number, 
/**
 * The state of the challenge.
 */
progress: Progress, 
/**
 * The hand's 21 landmarks in the mirrored view, in lengths of the frame's short side.
 */
hand: Array<[number, number]> | null, } | { "type": "dropped", 
/**
 * Which frame, counting from 0.
 */
frame: number, } | { "type": "passed" } & TokenResponse | { "type": "failed", 
/**
 * Seconds before this address may use the camera again; often 0.
 */
retry_after: number, 
/**
 * Whether the steps were done, and only liveness was not confirmed.
 */
steps_done: boolean, } | { "type": "refused" } & ApiError;

export type Variant = "standard" | "still" | "poses";

export type Progress = { 
/**
 * The challenge's clock.
 */
now: number, 
/**
 * Steps finished.
 */
step: number, 
/**
 * Steps in all. It can grow.
 */
steps: number, 
/**
 * What to do now; none until a hand is first seen.
 */
prompt: Prompt | null, 
/**
 * How much of this step is done, from 0 to 1.
 */
done: number, 
/**
 * When this step fails, or the wait for a first hand ends.
 */
deadline: number, 
/**
 * What is in the visitor's way.
 */
hint: Hint | null, 
/**
 * Whether this step may still be swapped for another.
 */
can_swap: boolean, 
/**
 * Whether more time may still be asked for.
 */
can_extend: boolean, };

export type Prompt = { "kind": "pose", 
/**
 * The shape to hold.
 */
pose: Pose, 
/**
 * Where the palm must be, if it matters.
 */
ring: Ring | null, } | { "kind": "movement", 
/**
 * The movement to make.
 */
movement: Movement, } | { "kind": "chase", 
/**
 * The rabbit's place, then the hops that have begun or are about to.
 */
hops: Array<Hop>, 
/**
 * How near the fingertip should stay.
 */
radius: number, };

export type Ring = { 
/**
 * Its centre.
 */
centre: [number, number], 
/**
 * Its radius.
 */
radius: number, };

export type Hop = { 
/**
 * When it leaves.
 */
start: number, 
/**
 * When it lands.
 */
end: number, 
/**
 * Where it lands.
 */
to: [number, number], };

export type Hint = "no_hand" | "too_dark" | "too_near" | "too_far" | "move_to_ring" | "move_left" | "move_right" | "move_up" | "move_down" | "glare" | "backlight" | "hand_before_face" | "tuck_thumb" | "extend_thumb" | "straighten_fingers" | "curl_fingers";

export type Pose = "fist" | "palm" | "one" | "two" | "three" | "four" | "ell" | "thumbs_up" | "call" | "thumbs_down" | "ok" | "rock" | "none";

export type Movement = "click_one" | "click_two" | "throw_up" | "throw_down" | "throw_left" | "throw_right" | "open_twice" | "double_click_one" | "double_click_two" | "zoom_in" | "zoom_out";
