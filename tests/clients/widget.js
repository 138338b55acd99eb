// The widget in Chromium, on a site that MkDocs builds from this project's docs. Then the owner's page.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { extname, join } from "node:path";
import test from "node:test";
import { PROGRAM, eventually, folderWith, gate, search, serve, startModel, startProxy, visit } from "./browser.js";

const PALETTE = ["light", "dark"].map((mode) => ({ media: `(prefers-color-scheme: ${mode})`, scheme: mode === "dark" ? "slate" : "default" }));
const folder = folderWith({
  "mkdocs.yml": JSON.stringify({ site_name: "Manual", theme: { name: "material", font: false, palette: PALETTE } }),
  "docs/index.md": "# Home\n\nWelcome to the manual.",
  "docs/ferry.md": "# Ferries\n\n## Times\n\nThe first one leaves at six.\n\n## Vehicles\n\nThe Mull ferry carries 120 cars.",
});
cpSync(new URL("../../docs", import.meta.url), join(folder, "docs"), { recursive: true });
execFileSync("mkdocs", ["build", "-q"], { cwd: folder, stdio: "ignore" });

const TYPES = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css" };
let [tag, proxy] = ["", ""];
const site = await serve((request, reply) => {
  const { pathname, searchParams } = new URL(request.url, "http://site");
  const script = tag.replace(" async", ` ${searchParams.get("with") ?? ""} async`);
  if (pathname === "/strict") {
    const policy = `default-src 'none'; img-src 'self'; script-src ${proxy}; connect-src ${proxy}; require-trusted-types-for 'script'`;
    reply.writeHead(200, { "content-type": "text/html; charset=utf-8", "content-security-policy": policy });
    return reply.end(`<!doctype html><title>Strict</title><button data-fx-open="How big?">Help</button><div id="here"></div>${script}`);
  }
  const file = join(folder, "site", pathname.replace(/\/$/, "/index.html"));
  if (!existsSync(file)) return reply.writeHead(404).end();
  reply.writeHead(200, { "content-type": TYPES[extname(file)] ?? "application/octet-stream" });
  reply.end(file.endsWith(".html") ? readFileSync(file, "utf8").replace("</body>", `${script}</body>`) : readFileSync(file));
});

const printed = execFileSync(PROGRAM, ["widget", site], { cwd: folder, env: { FX_DATA_DIR: "data" }, stdio: "pipe", encoding: "utf8" });
const config = readFileSync(join(folder, "fx-proxy.toml"), "utf8").replace("insights = true", "$&\nrequests_per_minute_per_address = 1000");
writeFileSync(join(folder, "fx-proxy.toml"), config);
const model = await startModel();
proxy = await startProxy(model, folder, { FX_CONFIG: "fx-proxy.toml", PROXY_API_KEY: "owner" });
tag = printed.replace("http://127.0.0.1:8787", proxy);
const asOwner = async (path) => (await fetch(`${proxy}/v1/${path}`, { headers: { authorization: "Bearer owner" } })).json();
await eventually(async () => (await asOwner("vector_stores/docs")).status === "completed");
const ANSWER = [search("Mull ferry cars"), "The **Mull** ferry carries 120 cars [S1]."];

test("it costs one small request until it is opened, and under 40 KB in all", async (t) => {
  const tab = await visit(t, site);
  await tab.wait(".launcher");
  const ours = () => tab.requests.filter((url) => !url.startsWith(site) && !url.startsWith("data:"));
  assert.deepEqual(ours(), [`${proxy}/widget.js`]);
  await tab.click(".launcher");
  await tab.wait("textarea");
  let bytes = 0;
  for (const url of ours()) {
    assert.ok(url.startsWith(proxy), url);
    bytes += Number((await fetch(url, { headers: { "accept-encoding": "br" } })).headers.get("content-length"));
  }
  assert.ok(bytes > 20_000 && bytes < 40_000, `${bytes} bytes`);
  assert.deepEqual([await tab.page.cookies(site, proxy), await tab.page.evaluate(() => typeof globalThis.DOMPurify)], [[], "undefined"]);
});

test("a visitor asks, follows a source to its section, follows up and rates", async (t) => {
  const rest = gate();
  model.script = [...ANSWER, ["I do", rest.text]];
  const tab = await visit(t, site);
  await tab.click(".launcher");
  // The theme takes "s", "f" and "n" for shortcuts.
  await tab.ask("so is the ferry fine for cars?");
  assert.deepEqual(await tab.texts(".turn h3"), ["so is the ferry fine for cars?"]);
  assert.match(await tab.text(".sources"), /^Ferries - Manual › Vehicles.*SupportedThe Mull ferry carries 120 cars/);
  await tab.click(".cite");
  assert.ok(await tab.read(".sources li", (card) => card.matches(":focus")));

  await Promise.all([tab.page.waitForNavigation(), tab.click(".sources a")]);
  assert.equal(tab.page.url(), `${site}/ferry/#vehicles`);
  await tab.ask("=HYPERLINK(1) <img src=x onerror=alert(1)> bicycles?", ".message");
  rest.open(" not know.");
  await tab.shows(".status", /no source/);
  assert.match(JSON.stringify(model.requests.at(-1)), /120 cars/);
  await tab.press("Not helpful");
  await tab.click(".turn:last-child input");
  await tab.checkAccessibility("fx-assistant");
  await tab.save("widget-light");
  await tab.page.keyboard.type("<i>No help</i>\n");
  await eventually(async () => (await asOwner("insights/questions")).data[0].feedback.comment === "<i>No help</i>");

  await tab.page.reload();
  await tab.wait(".turn");
  assert.equal(await tab.read(".turn:last-child input", (box) => box.value), "<i>No help</i>");
  // As the theme's own switch does.
  await tab.read("body", (body) => (body.dataset.mdColorScheme = "slate"));
  await eventually(() => tab.read(".panel", (panel) => panel.style.colorScheme === "dark"));
  await tab.checkAccessibility("fx-assistant");
  await tab.save("widget-dark");
  await tab.press("New chat");
  assert.deepEqual(await tab.texts(".turn"), []);
  await tab.page.keyboard.press("Escape");
  assert.ok(await tab.read(".launcher", (launcher) => launcher.matches(":focus")));
});

test("a visitor gets plain words for an outage, a limit and a lost connection, and can try again", async (t) => {
  model.script = [402, ...ANSWER];
  const tab = await visit(t, site);
  await tab.click(".launcher");
  await tab.ask("How big?");
  assert.deepEqual(await tab.texts(".error"), ["The assistant is not available right now. Try again later."]);
  await tab.press("Try again");
  await tab.wait(".sources");
  assert.deepEqual(await tab.texts(".error"), []);
  await tab.read("textarea", (box) => (box.value = "x".repeat(9000)));
  await tab.ask("");
  assert.match(await tab.text(".error"), /too long/);
  await tab.page.setOfflineMode(true);
  await tab.ask("Hello?");
  assert.match(await tab.text(".turn:last-child .error"), /Check your connection/);
});

test("on a phone it fills the screen, and makes way for a source", async (t) => {
  model.script = [...ANSWER];
  const tab = await visit(t, `${site}/ferry/`, 390);
  await tab.click(".launcher");
  await tab.ask("How big?");
  assert.deepEqual(await tab.read(".panel", (panel) => [panel.offsetWidth, panel.scrollWidth, panel.matches(":modal")]), [390, 390, true]);
  await tab.checkAccessibility("fx-assistant");
  await tab.save("widget-phone");
  await tab.click(".sources a");
  await eventually(() => tab.isInView("#vehicles"));
});

test("under a strict policy, a page opens it from its own button, or has it inline in its own words", async (t) => {
  model.script = [...ANSWER, ...ANSWER];
  const tab = await visit(t, `${site}/strict?with=data-position=none`);
  await eventually(() => tab.page.evaluate(() => "fxAssistant" in globalThis));
  assert.deepEqual(await tab.texts(".launcher"), []);
  await tab.press("Help");
  await tab.wait(".sources");
  await tab.page.keyboard.press("Escape");
  assert.deepEqual(await tab.texts(":focus"), ["Help"]);

  const attributes = 'data-inline="#here" data-title="Frag uns" data-new-chat="Neu" data-color="gold" data-temperature="0" data-examples="Wie groß? | Wann?"';
  await tab.page.goto(`${site}/strict?with=${encodeURIComponent(attributes)}`);
  await tab.wait(".inline");
  await tab.press("Neu");
  await tab.save("widget-inline");
  await tab.press("Wie groß?");
  await tab.wait(".sources");
  assert.deepEqual(await tab.texts(".panel :is(h2, h3)"), ["Frag uns", "Wie groß?"]);
  assert.equal(model.requests.at(-1).temperature, 0);
  await tab.checkAccessibility("fx-assistant");
});

test("the owner sees what was asked", async (t) => {
  const tab = await visit(t, `${proxy}/insights`);
  await tab.shows("#status", /Enter an admin's key/);
  await tab.page.type("#key", "owner\n");
  await tab.wait(".chart");
  assert.deepEqual(await tab.texts("dd"), ["7", "5", "1", "1", "1,210"]);
  const [, unanswered, cited, disliked, bases, , spent] = await tab.texts("section");
  assert.match(unanswered, /<img src=x onerror=alert\(1\)> bicycles\?1$/);
  assert.match(cited, /Ferries.*\/ferry\/5$/);
  assert.match(disliked, /<i>No help<\/i>/);
  assert.match(bases, /docsIt is ready/);
  assert.match(spent, /docs · scriptedRuns: 7, searches: 51,210 tokens/);
  await tab.checkAccessibility();
  await tab.save("insights");
  await tab.press("Export CSV");
  await tab.shows("#status", /Exported/);
});
