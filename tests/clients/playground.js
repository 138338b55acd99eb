// The playground in Chromium.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import test from "node:test";
import { promisify } from "node:util";
import { call, eventually, folderWith, gate, search, serve, startModel, startProxy, visit } from "./browser.js";

const model = await startModel();
const aem = await serve((request, reply) => {
  const pages = { "/sitemap.xml": "<urlset><url><loc>https://a.test/refunds</loc></url></urlset>", "/refunds.md": "# Refunds\n\nA refund takes nine days." };
  const page = pages[request.url.replace("/main--docs--acme", "")];
  reply.writeHead(page ? 200 : 404, { "content-type": request.url.endsWith(".md") ? "text/markdown" : "text/xml" }).end(page);
});
const BASES = "[knowledge.default]\npath = 'sea'\n[knowledge.staff]\npath = 'staff'\n";
const KEYS = "[[keys]]\nname = 'a'\nkey = 'ann'\n[[keys]]\nname = 'b'\nkey = 'bob'\nknowledge = ['default']\n";
const start = (config, settings) => {
  const ferry = "# Ferries\n\n## Vehicles\n\nThe **Mull** ferry carries 120 cars.\n\nDogs travel free on the upper deck.";
  const folder = folderWith({ "fx.toml": config, "sea/boats/ferry.md": ferry, "staff/leave.md": "# Leave\n\nEveryone has 28 days of holiday." });
  return startProxy(model, folder, { FX_CONFIG: "fx.toml", FX_AEM_ORIGIN: `${aem}/{ref}--{repo}--{org}`, ...settings });
};
const [open, keyed] = [await start(BASES), await start(BASES + KEYS)];
const forgetful = await start(BASES, { FX_DATABASE_URL: "none", SEARCH_PROVIDER: "searxng", SEARCH_BASE_URL: aem, FX_HOSTED_TOOLS: "always" });
const LONG = "The tide comes in, and then it goes out again.\n\n".repeat(40);

function play(test, origin, script, width) {
  model.script = script;
  return visit(test, `${origin}/playground/`, width);
}

async function set(tab, name, value) {
  if (!(await tab.texts("#settings")).length) await tab.click("#toggle");
  await tab.click(`#${name}`, { count: 3 });
  await tab.page.keyboard.type(value);
}

test("a false number is flagged, and a folder's source names its file and section", async (t) => {
  const tab = await play(t, open, [search("ferry"), "Dogs travel free on the upper deck [S1].\n\nThe Mull ferry carries 450 cars [S1]."]);
  await tab.ask("How big is the ferry?");
  assert.deepEqual(await tab.texts(".cite"), ["1", "1 Not supported"]);
  assert.match(await tab.text(".status"), /do not support/);
  assert.match(await tab.text(".sources"), /^Ferries › Vehiclesboats\/ferry.md.*Not found in this passage: 450The Mull ferry carries 120 cars/s);
  for (const scheme of ["light", "dark"]) {
    await tab.setScheme(scheme);
    await tab.checkAccessibility();
    await tab.save(`playground-${scheme}`);
  }
});

test("a quick answer and a failure are in view after a long one", async (t) => {
  const tab = await play(t, open, [LONG, "At six.", 404]);
  await tab.ask("Tell me all");
  await tab.ask("When?");
  assert.ok(await tab.isInView(".turn:last-child .message"));
  await tab.ask("And then?");
  assert.ok(await tab.isInView(".error"));
  assert.match(await tab.text(".error"), /Check the model.*Top up/);
});

test("an answer that is stopped or cut short says so", async (t) => {
  const tab = await play(t, open, [search("ferry"), ["The ferry carries 120 cars [S1]. And\n\nthen", gate().text], ["It is", { finish: "length" }]]);
  await tab.page.keyboard.type("How big?");
  await tab.click(".primary", { count: 2 });
  await tab.wait(".cite");
  await tab.click("#toggle");
  await tab.page.keyboard.press("Escape");
  assert.deepEqual([await tab.texts("#settings"), await tab.texts(".status"), await tab.texts(".turn h3")], [[], ["Working…"], ["How big?"]]);
  await tab.page.keyboard.press("Escape");
  await tab.shows(".cite", /1 Not checked/);
  await tab.ask("Again");
  assert.match(await tab.text(".status"), /cut short/);
  assert.match(JSON.stringify(model.requests.at(-1)), /How big\?.*120 cars.*Again/);
});

test("a selection and a scroll position are left alone while it streams", async (t) => {
  const [first, second] = [gate(), gate()];
  const tab = await play(t, open, [[`${LONG}The last line`, first.text, second.text]]);
  await tab.ask("Tell me all", ".message p:nth-child(41)");
  await tab.read(".message p:last-child", (line) => globalThis.getSelection().setBaseAndExtent(line.firstChild, 0, line.firstChild, 8));
  first.open(" goes on.\n\nMore");
  await tab.shows(".message", /More/);
  assert.equal(await tab.page.evaluate(() => String(globalThis.getSelection())), "The last");
  await tab.read(".log", (log) => (globalThis.getSelection().empty(), (log.scrollTop = 100)));
  second.open(LONG);
  await tab.wait(".actions");
  assert.equal(await tab.read(".log", (log) => log.scrollTop), 100);
});

test("the chat, a draft and a key outlive a reload and a visit elsewhere", async (t) => {
  const tab = await play(t, keyed, ["At six.", "Yes."]);
  await set(tab, "key", "ann");
  await tab.ask("When?");
  await tab.page.keyboard.type("Really");
  await tab.page.reload();
  await tab.page.goto(`${keyed}/health`);
  await tab.page.goBack();
  await tab.ask("?");
  assert.deepEqual(await tab.texts(".turn h3"), ["When?", "Really?"]);
  assert.match(JSON.stringify(model.requests.at(-1)), /At six/);
});

test("a wrong key is told at once, and the welcome offers only what works", async (t) => {
  const tab = await play(t, keyed, []);
  await tab.wait("#keyless");
  assert.deepEqual(await tab.texts("#quoting"), []);
  for (const origin of [keyed, open]) {
    await tab.page.goto(`${origin}/playground`);
    await set(tab, "key", "wrong");
    await tab.shows("#verdict", /refused/);
    await set(tab, "key", "ann");
    await tab.shows("#verdict", /accepted/);
  }
});

test("each failure names its cause and the way out", async (t) => {
  const tab = await play(t, keyed, ["At six.", "Yes."]);
  const lastError = () => tab.text(".turn:last-child .error");
  await set(tab, "key", "ann");
  await tab.ask("When?");
  await set(tab, "key", "bob");
  await tab.ask("Really?");
  assert.match(await lastError(), /belongs to another key/);
  await tab.press("Try again");
  await tab.shows(".message", /Yes/);
  assert.match(JSON.stringify(model.requests.at(-1)), /When\?.*At six.*Really\?/);
  for (const [base, cause] of [["staff", /may not use the knowledge base 'staff'/], ["文档", /another knowledge base.*文档/]]) {
    await set(tab, "base", base);
    await tab.ask("And?");
    assert.match(await lastError(), cause);
  }
  await tab.page.setOfflineMode(true);
  await tab.ask("Hello?");
  assert.match(await lastError(), /^The server cannot be reached.*try again\.$/);
});

test("it answers from a second base and from an AEM site", async (t) => {
  const tab = await play(t, open, [search("holiday"), "Everyone has 28 days of holiday [S1].", search("refund"), "A refund takes nine days [S1]."]);
  for (const [base, source] of [["staff", /^Leaveleave.mdSupported/], ["acme/docs", /^Refunds.*\/refundsSupported/]]) {
    await tab.click("#clear");
    await set(tab, "base", base);
    await tab.ask("Well?");
    assert.match(await tab.text(".sources"), source);
  }
});

test("a failed search is shown, and a follow-up works and runs as code with or without a store or a key", async (t) => {
  for (const [origin, key] of [[forgetful, ""], [open, ""], [keyed, "ann"]]) {
    const tab = await play(t, origin, [...(origin === forgetful ? [call("web_search", { query: "tides" })] : []), "At six."]);
    if (key) await set(tab, "key", key);
    await tab.ask("When?");
    if (origin === forgetful) assert.match(await tab.text(".step.failed"), /^Searching: tides \(.+\)$/);
    await tab.ask('Is it "true"?');
    for (const [language, ...command] of [["curl", "sh", "-c"], ["Python", "python3", "-c"], ["JavaScript", "node", "--input-type=module", "-e"]]) {
      await tab.press(`Copy ${language}`);
      await eventually(async () => (await tab.text(".status")).includes(language) || /Select/.test(await tab.text(".status")));
      const [code, before] = [await tab.text(".turn:last-child > pre"), model.requests.length];
      assert.equal(code.includes("Set the variable FX_KEY"), Boolean(key));
      const { stdout } = await promisify(execFile)(command[0], [...command.slice(1), code], { cwd: new URL("..", import.meta.url), env: { ...process.env, FX_KEY: key } });
      assert.match(stdout, /Nothing more/, code);
      assert.match(JSON.stringify(model.requests[before]), /At six/);
    }
  }
});

test("Markdown is shown as written, and hostile text stays text", async (t) => {
  const hostile = `<img src=${aem}/pixel onerror=alert(1)> ![a](${aem}/pixel) [b](javascript:alert(1)) <script>alert(1)</script>`;
  const table = "| a | b |\n| :-: | --: |\n| `x\\|y` | 1 &amp; 2 |";
  const tab = await play(t, open, [`مرحبا بالعالم\n\n${table}\n\n请看https://a.test/docs了解更多。\n\n${hostile}`]);
  await tab.ask("ما هذا <b>؟</b>");
  const style = (selector, name) => tab.page.$eval(selector, (element, name) => globalThis.getComputedStyle(element)[name], name);
  assert.deepEqual([await style(".turn h3", "direction"), await style(".message p", "direction")], ["rtl", "rtl"]);
  assert.match(`${await style("th", "textAlign")} ${await style("td + td", "textAlign")}`, /center .*right/);
  assert.deepEqual([await tab.texts("td"), await tab.texts(".message a")], [["x|y", "1 & 2"], ["https://a.test/docs", `${aem}/pixel`, "a"]]);
  assert.match(await tab.text(".turn"), /<b>؟<\/b>.*<script>alert\(1\)<\/script>/s);
  assert.deepEqual([await tab.texts("main :is(img, script, b)"), tab.requests.filter((url) => url.includes("pixel"))], [[], []]);
});

test("on a phone, every tab stop is in view and nothing scrolls sideways", async (t) => {
  const tab = await play(t, open, [`${LONG}\`\`\`\n${"wide ".repeat(60)}\n\`\`\``], 390);
  await set(tab, "model", "m".repeat(120));
  await tab.ask("Tell me all");
  await tab.click("#key");
  for (let stop = 0; stop < 12; stop++) {
    await tab.page.keyboard.press("Tab");
    assert.ok(await tab.isInView(":focus"), await tab.read(":focus", (element) => element.cloneNode().outerHTML));
  }
  assert.deepEqual([await tab.read("body", (body) => body.scrollWidth), await tab.read(".log", (log) => log.scrollWidth)], [390, 390]);
  await tab.save("playground-phone");
});
