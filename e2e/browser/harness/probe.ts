// Instrumentation that runs in every page before the page's scripts. It changes no behaviour.

import type { ClientMessage, Progress, ServerMessage } from "../../../widget/src/wire.ts";

export interface PageProbe {
  /** Uncaught errors, unhandled rejections and CSP violations. */
  errors: string[];
  tracks: MediaStreamTrack[];
  sockets: WebSocket[];
  /** Timers and animation frames that have not fired. */
  pendingTimers: Set<string>;
  sentMessages: ClientMessage[];
  frames: Blob[];
  /** When each of `frames` was sent, from `performance.now()`. */
  frameTimes: number[];
  maxInFlight: number;
  progress?: Progress;
  hand?: [number, number][] | null;
  /** The name and arguments of each call to a spy. */
  calls: unknown[][];
  createSpy(name: string): (...args: unknown[]) => void;
  /** `querySelectorAll` that also searches shadow roots. */
  queryAll(selector: string): HTMLElement[];
}

declare global {
  var probe: PageProbe;
}

export function installProbe(): void {
  const queryDeep = (root: ParentNode, selector: string): HTMLElement[] => [
    ...root.querySelectorAll<HTMLElement>(selector),
    ...[...root.querySelectorAll("*")].flatMap(({ shadowRoot }) =>
      shadowRoot ? queryDeep(shadowRoot, selector) : [],
    ),
  ];
  globalThis.probe = {
    errors: [],
    tracks: [],
    sockets: [],
    pendingTimers: new Set(),
    sentMessages: [],
    frames: [],
    frameTimes: [],
    maxInFlight: 0,
    calls: [],
    createSpy:
      (name) =>
      (...args) =>
        void probe.calls.push([name, ...args]),
    queryAll: (selector) => queryDeep(document, selector),
  };
  addEventListener("error", ({ message }) => probe.errors.push(message));
  addEventListener("unhandledrejection", ({ reason }) =>
    probe.errors.push(`unhandled: ${String(reason)}`),
  );
  addEventListener("securitypolicyviolation", ({ violatedDirective, blockedURI }) => {
    if (!blockedURI.endsWith("favicon.ico"))
      probe.errors.push(`${violatedDirective}: ${blockedURI}`);
  });

  if ("mediaDevices" in navigator) {
    const getUserMedia = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
    navigator.mediaDevices.getUserMedia = async (constraints) => {
      const media = await getUserMedia(constraints);
      probe.tracks.push(...media.getTracks());
      return media;
    };
  }

  globalThis.WebSocket = class extends WebSocket {
    inFlightCount = 0;
    constructor(url: string | URL) {
      super(url);
      probe.sockets.push(this);
      this.addEventListener("message", ({ data }: MessageEvent<string>) => {
        const message = JSON.parse(data) as ServerMessage;
        if ("frame" in message) this.inFlightCount--;
        if (message.type === "progress")
          Object.assign(probe, { progress: message.progress, hand: message.hand });
      });
    }
    override send(data: string | BufferSource) {
      if (typeof data === "string") probe.sentMessages.push(JSON.parse(data) as ClientMessage);
      else {
        probe.frames.push(new Blob([data]));
        probe.frameTimes.push(performance.now());
        probe.maxInFlight = Math.max(probe.maxInFlight, ++this.inFlightCount);
      }
      super.send(data);
    }
  };

  type StartTimer = (callback: (...args: unknown[]) => void, ...rest: unknown[]) => number;
  const scope = globalThis as unknown as Record<string, unknown>;
  for (const [startName, cancelName] of [
    ["setTimeout", "clearTimeout"],
    ["requestAnimationFrame", "cancelAnimationFrame"],
  ] as const) {
    const startTimer = scope[startName] as StartTimer;
    const cancelTimer = scope[cancelName] as (id: number) => void;
    scope[startName] = ((callback, ...rest) => {
      const id = startTimer(
        (...args) => {
          probe.pendingTimers.delete(`${startName} ${id}`);
          callback(...args);
        },
        ...rest,
      );
      probe.pendingTimers.add(`${startName} ${id}`);
      return id;
    }) satisfies StartTimer;
    scope[cancelName] = (id: number) => {
      probe.pendingTimers.delete(`${startName} ${id}`);
      cancelTimer(id);
    };
  }
}
