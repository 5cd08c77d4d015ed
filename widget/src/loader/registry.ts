// The widgets of one vendor profile, kept in step with the containers in the document.

import type { WidgetRef } from "../../gaptcha";
import { createHtml } from "../dom.ts";
import { type VendorOptions, invokeCallback, readOptions } from "./options.ts";
import { script } from "./script.ts";
import { CaptchaWidget, HOST_TAG } from "./widget.ts";

/**
 * A detached widget keeps its id and options, since a page cache may restore it or a clone of it
 * (Turbo keeps 10 pages). Beyond this count the oldest is evicted, which frees its DOM tree.
 */
const MAX_DETACHED_WIDGETS = 20;
const OBSERVER_OPTIONS = {
  childList: true,
  subtree: true,
  attributeFilter: ["lang", "data-sitekey"],
};

const observer = new MutationObserver(reconcileWidgets);
/** A container stays in this set after `remove`, so that implicit rendering does not undo that call. */
const renderedContainers = new WeakSet<Element>();
let widgets: CaptchaWidget[] = [];
let nextIndex = 0;
let rendersMarkup = false;

/** `renderMarkup` turns on implicit rendering, also of containers that are added later. */
export function observeDocument(renderMarkup: boolean): void {
  rendersMarkup ||= renderMarkup;
  observer.observe(document, OBSERVER_OPTIONS);
  reconcileWidgets();
}

export function findWidget(ref?: WidgetRef | null): CaptchaWidget | undefined {
  if (ref == null || ref === "") return widgets.find(({ host }) => host.isConnected);
  const element = findElement(ref);
  return (
    widgets.find(({ id }) => typeof ref !== "object" && String(id) === String(ref)) ??
    widgets.find(({ container }) => container === element)
  );
}

export const findWidgetBySitekey = (sitekey: string) =>
  widgets.find(({ options, host }) => options.sitekey === sitekey && host.isConnected);

export function removeWidget(ref?: WidgetRef): void {
  const removed = findWidget(ref);
  widgets = widgets.filter((widget) => widget !== removed);
  removed?.remove();
}

/** Without `target`, the widget is invisible and has a container of its own. */
export function renderWidget(
  target: WidgetRef | undefined,
  options?: VendorOptions,
  index?: number,
): CaptchaWidget {
  // Outside `body`, the container survives Turbo's and htmx's page swaps.
  const container =
    target === undefined
      ? document.documentElement.appendChild(createHtml("div"))
      : findElement(target);
  if (!container) throw new Error(`Gaptcha: no element matches ${target as string}`);
  if (!readOptions(container, options).sitekey)
    throw new Error("Gaptcha: the sitekey option is missing");
  removeWidget(container);
  container.querySelector(HOST_TAG)?.remove();
  const detached = widgets.filter(({ host }) => !host.isConnected);
  if (detached.length > MAX_DETACHED_WIDGETS) evictWidget(detached[0] as CaptchaWidget);
  const widget = new CaptchaWidget(container, options, index ?? nextIndex++, target === undefined);
  widgets.push(widget);
  renderedContainers.add(container);
  observer.observe(container.getRootNode(), OBSERVER_OPTIONS);
  return widget;
}

/** Unlike `removeWidget`, lets implicit rendering use the container again. */
function evictWidget({ container }: CaptchaWidget): void {
  removeWidget(container);
  renderedContainers.delete(container);
}

function findElement(ref: WidgetRef): Element | null {
  if (typeof ref === "object") return ref;
  try {
    return document.getElementById(String(ref)) ?? document.querySelector(String(ref));
  } catch {
    return null; // A widget id or a site key need not be a valid selector.
  }
}

function reconcileWidgets(): void {
  for (const widget of widgets) {
    // A morph can reuse the container for other content.
    if (widget.options.sitekey) widget.reconcile();
    else evictWidget(widget);
  }
  // A clone or a restored snapshot has the old token, but no shadow root.
  for (const host of document.querySelectorAll<HTMLElement>(HOST_TAG)) {
    if (!host.shadowRoot) replaceClone(host);
  }
  if (!rendersMarkup) return;
  const selector = script.activeProfiles
    .map(({ className }) => `.${className}[data-sitekey]`)
    .join();
  for (const container of document.querySelectorAll<HTMLElement>(selector)) {
    // An existing host may belong to another vendor profile's copy of the script.
    const isRendered = renderedContainers.has(container) || container.querySelector(HOST_TAG);
    if (container.dataset.sitekey && !isRendered) renderWidget(container);
  }
}

function replaceClone(host: HTMLElement): void {
  const original = widgets.find((widget) => widget.host.dataset.key === host.dataset.key);
  const container = original?.isButton ? host.previousElementSibling : host.parentElement;
  host.remove();
  if (!original || !container || findWidget(container)) return;
  // A clone that replaces its original keeps the id, which the page may have stored.
  const isReplacement = !original.container.isConnected;
  if (isReplacement) evictWidget(original);
  invokeCallback(() =>
    renderWidget(container, original.explicitOptions, isReplacement ? original.index : undefined),
  );
}
