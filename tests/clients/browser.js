// What the tests in Chromium share. Each takes the path of fx-proxy, and starts its own servers on loopback.
// With SCREENSHOTS set to a folder, they save what they see.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { json } from "node:stream/consumers";
import { after } from "node:test";
import axe from "axe-core";
import puppeteer from "puppeteer-core";

export const PROGRAM = process.argv[2];
const cleanUps = [];
after(async () => {
  for (const cleanUp of cleanUps.reverse()) await cleanUp();
});

const browser = await puppeteer.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium", args: ["--no-sandbox", "--disable-background-networking"] });
cleanUps.push(() => browser.close());

export function folderWith(files) {
  const folder = mkdtempSync(join(tmpdir(), "fx-"));
  cleanUps.push(() => rmSync(folder, { recursive: true }));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  return folder;
}

/** Gives the origin. */
export async function serve(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  cleanUps.push(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

export const call = (name, input) => ({ tool_calls: [{ id: `call${Math.random()}`, function: { name, arguments: JSON.stringify(input) } }] });
export const search = (query) => call("knowledgebase_search", { query });

/**
 * `model.script` lists its next replies. Each is an HTTP status, or pieces: a text, a call, `{finish}`, or a promise to wait for.
 * It refuses the key "wrong".
 */
export async function startModel() {
  const model = { script: [], requests: [] };
  model.url = await serve(async (request, reply) => {
    if (request.url !== "/v1/chat/completions") return reply.writeHead(404).end();
    model.requests.push(await json(request));
    const step = request.headers.authorization === "Bearer wrong" ? 401 : (model.script.shift() ?? "Nothing more.");
    if (typeof step === "number") return reply.writeHead(step).end('{"error": {"message": "Top up your account"}}');
    const send = (choice, more) => reply.write(`data: ${JSON.stringify({ choices: [choice], ...more })}\n\n`);
    let finish = "stop";
    for (const waiting of [step].flat()) {
      const piece = await waiting;
      finish = piece.finish ?? finish;
      send({ delta: typeof piece === "string" ? { content: piece } : piece });
    }
    send({ finish_reason: finish }, { usage: { prompt_tokens: 100, completion_tokens: 10 } });
    reply.end();
  });
  return model;
}

/** A piece of a reply that waits until the test gives its text. */
export function gate() {
  let open;
  const text = new Promise((resolve) => (open = resolve));
  return { text, open };
}

/** Gives its origin. */
export async function startProxy(model, folder, settings = {}) {
  const usual = { FX_LISTEN: "127.0.0.1:0", FX_GATEWAY_BASE_URL: model.url, DEFAULT_MODEL: "scripted", FX_DATA_DIR: "data", SEARCH_PROVIDER: "none" };
  const server = spawn(PROGRAM, { cwd: folder, env: { ...usual, ...settings }, stdio: ["ignore", "ignore", "pipe"] });
  const ended = once(server, "exit");
  cleanUps.push(() => (server.kill("SIGKILL"), ended));
  let log = "";
  server.stderr.on("data", (more) => (log += more));
  await eventually(() => log.includes("curl") || (server.exitCode !== null && assert.fail(log)));
  return log.match(/listening on (\S+)/)[1];
}

export async function eventually(condition) {
  for (const deadline = Date.now() + 30_000; !(await condition()); await new Promise((resolve) => setTimeout(resolve, 20))) {
    assert.ok(Date.now() < deadline, `this never held: ${condition}`);
  }
}

/** A new tab, in which a script error or a breach of the page's policy fails the test. Selectors reach into shadow roots. */
export async function visit(test, url, width = 1000) {
  const context = await browser.createBrowserContext();
  const [page, faults, requests] = [await context.newPage(), [], []];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(dialog.message()));
  page.on("console", (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()));
  page.on("request", (request) => requests.push(request.url()));
  test.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  await page.setViewport({ width, height: 760 });
  await page.goto(url);
  const all = (selector, read) => page.$$eval(`pierce/${selector}`, read);
  const tab = {
    page,
    requests,
    texts: (selector) => all(selector, (found) => found.filter((one) => one.checkVisibility()).map((one) => one.textContent)),
    text: async (selector) => (await tab.texts(selector)).join(" "),
    read: (selector, read) => page.$eval(`pierce/${selector}`, read),
    wait: (selector) => page.waitForSelector(`pierce/${selector}`, { visible: true }),
    shows: (selector, pattern) => eventually(async () => pattern.test(await tab.text(selector))),
    click: async (selector, options) => (await tab.wait(selector)).click(options),
    press: async (label) => (await page.$$(`aria/${label}[role="button"]`)).at(-1).click(),
    /** Whether its middle can be seen, and is not behind something else. */
    isInView: (selector) =>
      tab.read(selector, (element) => {
        const { x, y, width, height } = element.getBoundingClientRect();
        return element.contains(element.getRootNode().elementFromPoint(x + width / 2, y + height / 2));
      }),
    async ask(question, awaited = ".actions") {
      const turns = (await tab.texts(".turn")).length;
      await tab.click("textarea");
      await page.keyboard.type(`${question}\n`);
      await tab.wait(`.turn:nth-child(${turns + 1}) ${awaited}`);
    },
    async checkAccessibility(selector = "html") {
      await page.evaluate(axe.source);
      const { violations, passes } = await page.evaluate((within) => globalThis.axe.run(within, { preload: false }), selector);
      assert.deepEqual(violations.map(({ id, nodes }) => `${id}: ${nodes.map((node) => node.html)}`), []);
      assert.ok(passes.some(({ id }) => id === "color-contrast"));
    },
    setScheme: (value) => page.emulateMediaFeatures([{ name: "prefers-color-scheme", value }]),
    save: (name) => process.env.SCREENSHOTS && page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png` }),
  };
  return tab;
}
