// The one script that a docs page names. It shows a button, and loads the rest when that is first used.
(() => {
  const script = /** @type {HTMLScriptElement} */ (document.currentScript), options = script.dataset;
  const host = document.createElement("fx-assistant"), root = host.attachShadow({ mode: "open" });
  const launcher = Object.assign(document.createElement("button"), { className: "launcher", ariaExpanded: "false", ariaHasPopup: "dialog" });
  launcher.textContent = options.button || "Ask";
  launcher.hidden = options.position === "none";

  // A content security policy allows styles that are made this way.
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(`
    :host { all: initial !important; direction: inherit !important; display: ${options.inline ? "block" : "contents"} !important; }
    .launcher, .panel { position: fixed; z-index: 2147483000; inset: ${options.position === "left" ? "auto auto 20px 20px" : "auto 20px 20px auto"}; }
    .launcher { padding: 12px 22px; border: 0; border-radius: 24px; background: var(--brand); color: var(--on-brand);
      font: 600 medium system-ui, sans-serif; box-shadow: 0 2px 12px #0005; cursor: pointer; }
    @media print { .launcher, .panel { display: none !important; } }`);
  root.adoptedStyleSheets = [sheet];
  host.style.setProperty("--brand", options.color && CSS.supports("color", options.color) ? options.color : "#1f56c9");
  // White on a dark colour, and black on a light one.
  const ink = "lch(from var(--brand) calc((49.5 - l) * infinity) 0 0)";
  host.style.setProperty("--on-brand", CSS.supports("color", "lch(from red l 0 0)") ? ink : "#fff");

  /** @type {Promise<import("./panel.js").Panel> | undefined} */
  let loading;
  let failures = 0;
  const panel = () =>
    (loading ??= import(new URL(`assets/widget/panel.js${failures ? `?${failures}` : ""}`, script.src).href)
      .then((module) => module.createPanel(root, launcher, options))
      .catch((error) => {
        // A browser remembers that an address has failed, so the next try needs another.
        [loading, failures] = [undefined, failures + 1];
        launcher.textContent = options.unavailable || "Not available right now";
        throw error;
      }));
  const open = async (/** @type {string | undefined} */ question) => (await panel()).open(question);
  Object.assign(window, { fxAssistant: { open, close: async () => (await loading)?.close() } });
  launcher.onclick = () => open(undefined);
  addEventListener("click", ({ target }) => {
    const opener = target instanceof Element && target.closest("[data-fx-open]");
    if (opener) open(opener.getAttribute("data-fx-open") ?? "");
  });

  const start = () => {
    const place = options.inline && document.querySelector(options.inline);
    if (options.inline && !place) return;
    (place || document.body).append(host);
    if (!place) root.append(launcher);
    if (place || sessionStorage.getItem(`fx-open ${options.key}`) === "true") panel();
  };
  if (document.readyState === "loading") addEventListener("DOMContentLoaded", start);
  else start();
})();
