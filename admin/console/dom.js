// Builds elements. A string always becomes a text node: nothing here can parse HTML.

/** @typedef {Node | string | number | false | null | undefined | any[]} Child */

/** @param {Child[]} children */
const nodesOf = (children) =>
  children.flat(Infinity).filter((child) => child !== false && child != null && child !== "");

/**
 * `h("a.button", {href, onclick}, "Text")`. The attributes are optional; false and null leave one
 * out, except that ARIA states are spelled out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag | `${Tag}.${string}`} selector a tag and its classes
 * @param {...(Child | Record<string, any>)} content
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(/** @type {Tag} */ (tag));
  element.classList.add(...classes.filter(Boolean));
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (typeof value === "boolean" && !name.startsWith("aria-"))
      element.toggleAttribute(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...nodesOf(/** @type {Child[]} */ (content)));
  return element;
}

/** @param {Element} element */
const keyOf = (element) =>
  element.getAttribute("data-key") ?? element.getAttribute("href") ?? element.textContent;

/**
 * Replaces a container's content. The focus, and `details` that are open, carry over to the new
 * elements that have the same data-key, address or text.
 * @param {HTMLElement} container
 * @param {...Child} children
 */
export function repaint(container, ...children) {
  const focused = container.contains(document.activeElement) && document.activeElement;
  const opened = new Set([...container.querySelectorAll("details[open] > summary")].map(keyOf));
  container.replaceChildren(...nodesOf(children));
  for (const details of container.querySelectorAll("details"))
    details.open ||= opened.has(keyOf(details.firstElementChild));
  if (!focused) return;
  const peers = [...container.querySelectorAll(focused.localName)];
  const heir = peers.find((peer) => keyOf(peer) === keyOf(focused));
  const target = /** @type {HTMLElement} */ (heir ?? container.closest("dialog, main"));
  target?.focus({ preventScroll: true });
}

/**
 * Runs `work` once the calls have paused, and aborts the run before it.
 * @param {(signal: AbortSignal) => void} work
 * @param {AbortSignal} lifetime
 */
export function latest(work, lifetime) {
  let current = new AbortController();
  return (delayMs = 250) => {
    current.abort();
    current = new AbortController();
    const signal = AbortSignal.any([current.signal, lifetime]);
    setTimeout(() => signal.aborted || work(signal), delayMs);
  };
}
