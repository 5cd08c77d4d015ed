// The view during the challenge. It renders `Progress`, from the server or from the demo.

import type { Messages } from "../contract.ts";
import { createButton, formatMessage } from "../controls.ts";
import { createHtml, setAttributes, setTextIfChanged } from "../dom.ts";
import type { Progress, Prompt } from "../wire.ts";
import type { ViewPoint } from "./chase.ts";
import { createPromptFigure } from "./figure.ts";
import { createOverlay } from "./overlay.ts";

interface StepCallbacks {
  onSwap?: () => void;
  onMoreTime?: () => void;
}

export type LiveView = ReturnType<typeof createLiveView>;

/** `preview` is the element under the overlay. Every `now` is from `performance.now()`. */
export function createLiveView(
  messages: Messages,
  preview: Element,
  fallbackButton: Element,
  { onSwap, onMoreTime }: StepCallbacks = {},
) {
  const figure = createPromptFigure();
  const overlay = createOverlay();
  const stepBars = createHtml("div", "steps");
  const stepLabel = createHtml("p", "count");
  const heading = createHtml("h2", {}, messages.camera_starting);
  const detail = createHtml("p");
  const hint = createHtml("p", { class: "hint", role: "status" });
  const timeBar = createHtml("div", "time");
  const stage = createHtml("div", "stage", preview, overlay.element, hint, timeBar);
  const swapButton = createButton(messages.swap, "secondary", onSwap);
  const moreTimeButton = createButton(messages.more_time, "secondary", onMoreTime);
  const footer = createHtml("div", "footer", fallbackButton);

  let latestProgress: Progress | undefined;
  /** The challenge's clock minus ours, from the response with the lowest latency. */
  let clockOffsetMs = -Infinity;
  let stepStartedAt = 0;

  function enableButtons(canSwap: boolean, canExtend: boolean): void {
    // Unlike `disabled`, this does not remove focus.
    setAttributes(swapButton, { "aria-disabled": String(!canSwap) });
    setAttributes(moreTimeButton, { "aria-disabled": String(!canExtend) });
  }

  const setHint = (text: string) => setTextIfChanged(hint, text);

  function setProgress(progress: Progress, hand: ViewPoint[] | null, now: number): void {
    const { prompt, step, steps: stepCount } = progress;
    const [instruction, detailText] = describePrompt(messages, prompt);
    clockOffsetMs = Math.max(clockOffsetMs, progress.now - now);
    if (step !== latestProgress?.step || instruction !== heading.textContent)
      stepStartedAt = progress.now;
    setHint(progress.hint ? messages.hint[progress.hint] : "");
    latestProgress = progress;

    while (stepBars.children.length < stepCount) stepBars.append(createHtml("i"));
    [...stepBars.children].forEach((bar, i) => {
      const fraction = i < step ? 1 : i > step ? 0 : progress.done;
      (bar as HTMLElement).style.setProperty("--done", String(fraction));
      setAttributes(bar, prompt && i === step ? "current" : "");
    });
    const stepText = formatMessage(messages.step, Math.min(step + 1, stepCount), stepCount);
    setTextIfChanged(stepLabel, prompt ? stepText : "");
    setTextIfChanged(heading, instruction);
    setTextIfChanged(detail, detailText);
    setTextIfChanged(swapButton, prompt?.kind === "chase" ? messages.chase_swap : messages.swap);
    enableButtons(progress.can_swap, progress.can_extend);
    figure.setPrompt(prompt, now);
    overlay.setProgress(progress, hand);
  }

  function paintFrame(now: number): void {
    figure.paintFrame(now);
    if (!latestProgress) return;
    const { deadline, prompt } = latestProgress;
    const clockMs = now + clockOffsetMs;
    overlay.paintFrame(clockMs);
    const remainingFraction = (deadline - clockMs) / (deadline - stepStartedAt);
    timeBar.style.setProperty("--left", String(prompt ? remainingFraction : 0));
  }

  function setSize(width: number, height: number): void {
    stage.style.aspectRatio = `${width}/${height}`;
    overlay.setSize(width, height);
  }

  function addCameraSelect(
    cameras: MediaDeviceInfo[],
    selectedId: string | undefined,
    onSelect: (deviceId: string) => void,
  ): void {
    if (cameras.length < 2) return;
    const options = cameras.map(
      ({ label, deviceId }, i) =>
        new Option(
          label || `${messages.camera} ${i + 1}`,
          deviceId,
          false,
          deviceId === selectedId,
        ),
    );
    const select = createHtml("select", { "aria-label": messages.camera }, ...options);
    select.onchange = () => onSelect(select.value);
    footer.prepend(select);
  }

  enableButtons(false, false);
  const liveRegion = { "aria-live": "assertive", "aria-atomic": "true" };
  const promptText = createHtml("div", liveRegion, stepLabel, heading, detail);
  const elements = [
    stepBars,
    createHtml("div", "prompt", figure.element, promptText),
    stage,
    createHtml("div", "actions", swapButton, moreTimeButton),
    footer,
  ];
  return { elements, setProgress, paintFrame, setSize, addCameraSelect, setHint };
}

function describePrompt(
  messages: Messages,
  prompt: Prompt | null,
): [instruction: string, detail: string] {
  if (!prompt) return [messages.raise_hand, ""];
  if (prompt.kind === "chase") return [messages.chase, ""];
  if (prompt.kind === "movement") return [messages.movement[prompt.movement], ""];
  const instruction = messages.pose[prompt.pose as keyof Messages["pose"]];
  return [instruction, prompt.ring ? messages.ring : messages.hold];
}
