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
 * Notes which element has the focus. The result finds its successor once the container has new
 * content: the one with the same data-key, address or text, and else the one in the same place.
 * @param {HTMLElement} container
 * @returns {() => HTMLElement | undefined}
 */
function followFocus(container) {
  const focused = document.activeElement;
  if (focused === container || !container.contains(focused)) return () => undefined;
  const peers = () => [...container.querySelectorAll(focused.localName)];
  const twins = () => peers().filter((peer) => keyOf(peer) === keyOf(focused));
  const [place, count, rank] = [peers().indexOf(focused), peers().length, twins().indexOf(focused)];
  return () => {
    // Never another button: Enter would then start an action that nobody chose.
    const isSamePlace = peers().length === count && focused.localName !== "button";
    const heir = twins()[rank] ?? twins()[0] ?? (isSamePlace ? peers()[place] : null);
    return /** @type {HTMLElement} */ (heir ?? container.closest("dialog, main"));
  };
}

/**
 * Replaces a container's content. The focus, and `details` that are open, carry over.
 * @param {HTMLElement} container
 * @param {...Child} children
 */
export function repaint(container, ...children) {
  const heir = followFocus(container);
  const opened = new Set([...container.querySelectorAll("details[open] > summary")].map(keyOf));
  container.replaceChildren(...nodesOf(children));
  for (const details of container.querySelectorAll("details"))
    details.open ||= opened.has(keyOf(details.firstElementChild));
  heir()?.focus({ preventScroll: true });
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
