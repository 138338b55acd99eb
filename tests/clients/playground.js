// The playground in Chromium, by keyboard. With SCREENSHOTS set to a folder, it saves what it sees.

import assert from "node:assert/strict";
import puppeteer from "puppeteer-core";

const browser = await puppeteer.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium", args: ["--no-sandbox", "--disable-background-networking"] });
try {
  const [page, faults] = [await browser.newPage(), []];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(dialog.message()));
  page.on("console", (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()));
  await page.goto(`${process.argv[2]}/playground/`);

  const texts = (selector) => page.$$eval(selector, (found) => found.map((element) => element.textContent));
  const ask = async (question, awaited) => {
    await page.keyboard.type(`${question}\n`);
    await page.waitForSelector(`.turn:last-child ${awaited}`);
  };

  await ask("When is high water at Oban, and how big is the ferry?", ".facts");
  assert.equal((await texts(".step.completed")).length, 2);
  assert.deepEqual(await texts(".message :is(strong, code, td, pre)"), ["Oban", "OBAN-1", "High", "06:42", "tides --port oban"]);
  assert.deepEqual(await texts(".source blockquote"), ["High water at Oban is at 06:42 on Friday.", "The ferry carries 120 cars."]);
  assert.deepEqual([await texts(".cite.flagged"), await texts(".warning")], [["2"], ["Not found in this passage: 450"]]);
  assert.deepEqual(await texts(".verdict strong"), ["Supported", "Not supported"]);
  for (const [scheme, width] of [["light", 900], ["dark", 375]]) {
    await page.emulateMediaFeatures([{ name: "prefers-color-scheme", value: scheme }]);
    await page.setViewport({ width, height: 850 });
    assert.equal(await page.$eval("html", (root) => root.scrollWidth), width);
    if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${scheme}.png`, fullPage: true });
  }

  await ask("<b>And then?</b>", ".facts");
  assert.match((await texts(".turn:last-child"))[0], /^<b>And then\?<\/b>.*<script>alert\(1\)<\/script>/);
  assert.deepEqual(await texts("main :is(img, script, b, a[href^=javascript])"), []);
  assert.deepEqual(await texts(".turn:last-child :is(ol li, ol em, ul a)"), ["x y a_b_c &", "x", "y", "https://a.test/R_(l)"]);
  await page.$eval(".turn:last-child .facts button", (button) => button.click());
  assert.match((await texts(".turn:last-child > pre"))[0], /^curl .*previous_response_id/s);

  await ask("Take your time", ".message");
  await page.keyboard.press("Escape");
  await page.waitForSelector(".turn:last-child .facts");
  assert.deepEqual(await texts("#status"), ["Stopped."]);

  await ask("Once more", ".error");
  assert.match((await texts(".error"))[0], /Check the model.*No such model/);
  assert.deepEqual(faults, []);
} finally {
  await browser.close();
}
