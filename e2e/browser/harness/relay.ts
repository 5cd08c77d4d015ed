// A TCP relay in front of the service that makes loopback behave like a slow mobile link.

import { once } from "node:events";
import { type AddressInfo, type Socket, connect, createServer } from "node:net";
import type { TestContext } from "node:test";
import type { TestService } from "./service.ts";

export interface NetworkProfile {
  /** From the browser to the service. A test may change it at any time. */
  uplinkKbps: number;
  roundTripMs: number;
}

/** The same service, behind a link with this `profile`. */
export async function throttleService(
  t: TestContext,
  service: TestService,
  profile: NetworkProfile,
): Promise<TestService & { dropConnections(): void; setStalled(isStalled: boolean): void }> {
  const url = new URL(service.url);
  const port = Number(url.port);
  const sockets = new Set<Socket>();
  let uplinkFreeAt = 0;
  /** While true, data is discarded and connections stay open. */
  let isStalled = false;

  function forwardData(
    from: Socket,
    to: Socket,
    getDepartureTime: (bytes: number) => number,
  ): void {
    let delivered = Promise.resolve();
    const scheduleDelivery = (bytes: number, deliver: () => void) => {
      const arrival = getDepartureTime(bytes) + profile.roundTripMs / 2;
      delivered = delivered
        .then(
          () =>
            new Promise((resolve) =>
              setTimeout(resolve, Math.max(arrival - performance.now(), 0)).unref(),
            ),
        )
        .then(deliver);
    };
    sockets.add(from.setNoDelay());
    from.on("data", (chunk) => scheduleDelivery(chunk.length, () => isStalled || to.write(chunk)));
    from.on("close", () => scheduleDelivery(0, () => to.end()));
    from.on("error", () => undefined);
  }

  const relay = createServer((browser) => {
    const upstream = connect(port, "127.0.0.1");
    forwardData(
      browser,
      upstream,
      (bytes) =>
        (uplinkFreeAt =
          Math.max(uplinkFreeAt, performance.now()) + (bytes * 8) / profile.uplinkKbps),
    );
    forwardData(upstream, browser, () => performance.now());
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  const dropConnections = () => sockets.forEach((socket) => socket.destroy());
  t.after(() => {
    relay.close();
    dropConnections();
  });
  url.port = String((relay.address() as AddressInfo).port);
  return { ...service, url: url.href, dropConnections, setStalled: (value) => (isStalled = value) };
}
