// Elements are built node by node, never from markup, so text stays text and Trusted Types hold.

type AttributeMap = Record<string, string | number>;
type OptionalChild = Node | string | false | null | undefined;

/** SVG path data on a 24-unit grid. */
export const LOGO_PATH =
  "M8.5 14V5M12 11V3M15.5 11V4.5M19 8v6.5c0 4-2.5 6.5-6 6.5-4.5 0-6-2.5-9-8.5";
export const CHECK_MARK_PATH = "M6 12.5l4 4 8-9";

/** A string in place of `attributes` is the class name. */
export function createHtml<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: AttributeMap | string = {},
  ...children: OptionalChild[]
): HTMLElementTagNameMap[Tag] {
  return setChildren(setAttributes(document.createElement(tag), attributes), ...children);
}

/** A string in place of `attributes` is the class name. */
export function createSvg(
  tag: keyof SVGElementTagNameMap,
  attributes: AttributeMap | string = {},
  ...children: OptionalChild[]
): SVGElement {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return setChildren(setAttributes(element, attributes), ...children);
}

export function setAttributes<E extends Element>(element: E, attributes: AttributeMap | string): E {
  const map = typeof attributes === "string" ? { class: attributes } : attributes;
  for (const [name, value] of Object.entries(map)) element.setAttribute(name, String(value));
  return element;
}

/** Replaces the children of `parent`, omitting falsy entries. */
export function setChildren<E extends ParentNode>(parent: E, ...children: OptionalChild[]): E {
  parent.replaceChildren(...children.filter((child): child is Node | string => !!child));
  return parent;
}

/** An SVG that is hidden from screen readers, because the adjacent text is equivalent. */
export function createDecorativeSvg(
  viewBox: string,
  className: string,
  ...children: OptionalChild[]
): SVGElement {
  return createSvg("svg", { viewBox, class: className, "aria-hidden": "true" }, ...children);
}

export function createIcon(d: string): SVGElement {
  return createDecorativeSvg("0 0 24 24", "icon", createSvg("path", { d }));
}

/** Styles a shadow root without a `<style>` element, which a strict CSP would block. */
export function adoptStyles(root: ShadowRoot, css: string): void {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(css);
  root.adoptedStyleSheets = [...root.adoptedStyleSheets, sheet];
}

/** A live region announces every write, so an unchanged text is not written. */
export function setTextIfChanged(element: Element, text: string): void {
  if (element.textContent !== text) element.textContent = text;
}
