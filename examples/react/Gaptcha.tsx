import { useEffect, useEffectEvent, useRef } from "react";
// Declares `window.gaptcha`. Your server has a copy at assets/gaptcha.d.ts.
import type { Options } from "../../widget/gaptcha";

interface Props extends Pick<Options, "sitekey" | "theme" | "action"> {
  /** Called with each token, and with an empty string when it expires or the widget unmounts. */
  onToken: (token: string) => void;
}

/** Needs api.js on the page. Change its `key` to reset it after a token is spent. */
export function Gaptcha({ sitekey, theme, action, onToken }: Props) {
  const container = useRef<HTMLDivElement>(null);
  const emitToken = useEffectEvent(onToken);

  useEffect(() => {
    if (!container.current) return;
    const id = gaptcha.render(container.current, {
      sitekey,
      theme,
      action,
      callback: (token) => emitToken(token),
      "expired-callback": () => emitToken(""),
    });
    return () => {
      gaptcha.remove(id);
      emitToken("");
    };
  }, [sitekey, theme, action]);

  return <div ref={container} />;
}
