// The moving parts of the plugin's screens. The server makes all of their HTML, and escapes it.
(() => {
  /** What WordPress and Gravity Forms put on the page. @type {any} */
  const page = window;
  const strings = page.rondo_strings;
  const SETTING = "_gform_setting_";

  /** Only the answer to the latest request for a box is shown. @type {Map<Element, object>} */
  const latest = new Map();

  /**
   * @param {Element} box
   * @param {string} action
   * @param {Record<string, string>} data
   */
  async function fill(box, action, data) {
    const body = new URLSearchParams({ ...data, action, nonce: strings.nonce });
    latest.set(box, body);
    box.setAttribute("aria-busy", "true");
    const answer = await fetch(strings.url, { method: "POST", body })
      .then((response) => response.json())
      .catch(() => null);
    if (latest.get(box) !== body) return;
    if (answer?.success) box.innerHTML = answer.data;
    else box.textContent = strings.failed;
    box.removeAttribute("aria-busy");
  }

  /** @param {HTMLFormElement} form */
  function settingsOf(form) {
    const settings = [...new FormData(form)].filter(([name]) => name.startsWith(SETTING));
    return Object.fromEntries(
      settings.map(([name, value]) => [name.slice(SETTING.length), String(value)]),
    );
  }

  /** @param {string} kind */
  function confirmed(kind) {
    return !strings.confirm[kind] || page.confirm(strings.confirm[kind]);
  }

  /** @param {HTMLElement} button */
  function setUpTest(button) {
    const result = document.getElementById("rondo-test-result");
    button.onclick = () => fill(result, "rondo_test", settingsOf(button.closest("form")));
  }

  /** @param {HTMLElement} preview */
  function setUpFeed(preview) {
    const form = preview.closest("form");
    const show = () => fill(preview, "rondo_preview", settingsOf(form));
    let timer;
    form.addEventListener("input", () => {
      clearTimeout(timer);
      timer = setTimeout(show, 300);
    });
    show();

    // Gravity Forms' editor of conditions looks after only one on a page by itself.
    for (const kind of ["start", "run"]) {
      const type = `${kind}_condition`;
      const input = form.elements[`${SETTING}${type}_conditional_logic_object`];
      const saved = JSON.parse(input.value || "null");
      const condition = { conditionalLogic: saved?.rules ? saved : null };
      page.gform.addFilter("gform_conditional_object", (object, asked) =>
        asked === type ? condition : object,
      );
      page.gform.addFilter("gform_conditional_logic_description", (text, pieces, asked) =>
        asked === type ? `${strings[kind]} ${pieces.logicType} ${pieces.ofTheFollowingMatch}` : text,
      );
      page.ToggleConditionalLogic(true, type);
    }
  }

  /** @param {HTMLElement} card */
  function setUpCard(card) {
    const entry = card.dataset.entry;
    card.addEventListener("click", (event) => {
      const button = /** @type {Element} */ (event.target).closest("button");
      if (!button || card.hasAttribute("aria-busy")) return;
      const section = button.closest("section");
      const request = { ...JSON.parse(button.dataset.request), entry, feed: section.dataset.feed };
      /** @type {NodeListOf<HTMLInputElement>} */
      const inputs = button.parentElement.querySelectorAll("[data-name]");
      for (const input of inputs) {
        if (!input.value) return input.focus();
        request[input.dataset.name] = input.value;
      }
      if (confirmed(request.kind)) fill(card, "rondo_card", request);
    });
    fill(card, "rondo_card", { entry });
  }

  /** @param {HTMLElement} form */
  function setUpBulk(form) {
    const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
    form.append(
      Object.assign(document.createElement("input"), {
        type: "hidden",
        name: "rondo_key",
        value: key,
      }),
    );
    for (const button of form.querySelectorAll("#doaction, #doaction2")) {
      button.addEventListener("click", (event) => {
        const [prefix, kind] = button.parentElement.querySelector("select").value.split("_");
        if (prefix === "rondo" && !confirmed(kind)) event.preventDefault();
      });
    }
  }

  document.addEventListener("DOMContentLoaded", () => {
    const parts = {
      "rondo-test": setUpTest,
      "rondo-preview": setUpFeed,
      "rondo-card": setUpCard,
      "rondo-uninstall": (form) => (form.onsubmit = () => confirmed("uninstall")),
      entry_list_form: setUpBulk,
    };
    for (const [id, setUp] of Object.entries(parts)) {
      const element = document.getElementById(id);
      if (element) setUp(element);
    }
  });
})();
