// The owner's page. Every text of a visitor or a model is shown as text.

import { send } from "../chat/api.js";
import { kept, link, make } from "../chat/dom.js";
import { chart } from "./chart.js";

const DAY_MS = 86_400_000;

/** @type {(id: string) => HTMLInputElement} */
const part = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));
/** @type {(path: string) => Promise<Response>} */
const get = (path) => send(`v1/${path}`, { key: part("key").value.trim() });
/** @type {(path: string) => Promise<Json>} */
const getJson = async (path) => (await get(path)).json();
/** @type {(rows: Json[], field: string) => number} */
const sum = (rows, field) => rows.reduce((total, row) => total + row[field], 0);
/** @type {(text: string) => HTMLElement} */
const line = (text) => make("p", { dir: "auto" }, text);
/** @type {(label: string, content: unknown) => HTMLElement} */
const folded = (label, content) => make("details", {}, make("summary", {}, make("small", {}, label)), content);
/** @type {(content: unknown[], figure: string | number) => HTMLElement} */
const row = (content, figure) => make("li", {}, make("div", {}, content), make("b", {}, figure.toLocaleString()));
/** @type {(title: string, content: unknown) => HTMLElement} */
const section = (title, content) => make("section", {}, make("h2", {}, title), content);
/** @type {(title: string, rows: HTMLElement[]) => HTMLElement} */
const list = (title, rows) => section(title, rows.length ? make("ul", {}, rows) : make("small", {}, "None."));

function period() {
  const count = Number(part("days").value);
  return Array.from({ length: count }, (_, at) => new Date(Date.now() - (count - 1 - at) * DAY_MS).toISOString().slice(0, 10));
}

const filter = () => new URLSearchParams({ since: period()[0], key: part("asker").value });

/** @type {(days: Json[]) => HTMLElement} */
function totals(days) {
  const [answered, unanswered, failed, tokens] = ["answered", "unanswered", "failed", "tokens"].map((field) => sum(days, field));
  const figures = { Questions: answered + unanswered + failed, Answered: answered, Unanswered: unanswered, Failed: failed, "Tokens spent": tokens };
  return make("dl", {}, Object.entries(figures).map(([name, figure]) => make("div", {}, make("dt", {}, name), make("dd", {}, figure.toLocaleString()))));
}

/** @type {(group: Json) => HTMLElement} */
const unansweredRow = ({ count, questions: [first, ...others] }) =>
  row([line(first), others.length && folded("Other wordings", others.map(line))], count);

/** @type {(page: Json) => HTMLElement} */
const pageRow = ({ url, title, count }) => row([make("p", { dir: "auto" }, link(url, title)), make("small", {}, url)], count);

/** @type {(question: Json) => HTMLElement} */
const dislikedRow = ({ question, answer, feedback, created_at: time }) =>
  row([line(question), feedback.comment && make("blockquote", { dir: "auto" }, feedback.comment), folded("The answer", line(answer))], new Date(time * 1000).toLocaleDateString());

/** @type {(base: Json) => Promise<HTMLElement>} */
async function baseRow({ id, status, last_error: error, file_counts: counts }) {
  const failed = counts.failed ? (await getJson(`vector_stores/${encodeURIComponent(id)}/files?filter=failed&limit=100`)).data : [];
  const reasons = failed.map((/** @type {Json} */ file) => line(file.last_error.message));
  const state = error ? error.message : status === "in_progress" ? "It is being indexed." : "It is ready.";
  return row([line(id), make("small", {}, state), counts.failed && folded(`Pages that failed: ${counts.failed}`, reasons)], `${counts.completed} pages`);
}

async function usage() {
  /** @type {Json[]} */
  const rows = [];
  for (let page = { has_more: true, last_id: "", data: [] }; page.has_more; rows.push(...page.data)) {
    page = /** @type {typeof page} */ (await getJson(`usage?limit=1000&${filter()}${page.last_id && `&after=${page.last_id}`}`));
  }
  return rows;
}

/** @type {(rows: Json[]) => HTMLElement[]} One for each key and model, the largest first. */
function spenderRows(rows) {
  /** @type {Map<string, Json[]>} */
  const groups = new Map();
  for (const spent of rows) {
    const name = `${spent.key ?? "No key"} · ${spent.model ?? "refused models"}`;
    groups.set(name, groups.get(name) ?? []).get(name)?.push(spent);
  }
  const tokens = (/** @type {Json[]} */ days) => sum(days, "input_tokens") + sum(days, "output_tokens");
  return [...groups].sort((a, b) => tokens(b[1]) - tokens(a[1])).map(([name, days]) => {
    const cost = days.some((day) => day.cost !== null) ? `, $${sum(days, "cost").toFixed(2)}` : "";
    return row([line(name), make("small", {}, `Runs: ${sum(days, "runs")}, searches: ${sum(days, "searches")}${cost}`)], `${tokens(days).toLocaleString()} tokens`);
  });
}

async function report() {
  const paths = [`insights/summary?${filter()}`, `insights/questions?rating=down&limit=50&${filter()}`, "vector_stores?limit=100"];
  const [summary, disliked, stores] = await Promise.all(paths.map(getJson));
  const bases = await Promise.all(stores.data.filter((/** @type {Json} */ store) => store.fx).map(baseRow));
  const spent = await usage();
  part("report").replaceChildren(
    totals(summary.days),
    section("Questions a day", chart(period(), summary.days, { answered: "answered", unanswered: "unanswered", failed: "failed" })),
    list("What the docs did not answer", summary.unanswered.map(unansweredRow)),
    list("Most cited pages", summary.cited_pages.map(pageRow)),
    list("Thumbs down", disliked.data.map(dislikedRow)),
    list("Knowledge bases", bases),
    section("Tokens a day, of all runs", chart(period(), spent, { input_tokens: "in", output_tokens: "out" })),
    list("Who spent what", spenderRows(spent)),
  );
  if (!summary.days.length) return "No question was recorded in this period. A key records them if it has insights = true.";
  return summary.is_partial ? "The unanswered questions and the cited pages are those of the latest 10,000 questions." : "";
}

async function download() {
  const href = URL.createObjectURL(await (await get(`insights/questions.csv?${filter()}`)).blob());
  make("a", { href, download: "questions.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return "Exported.";
}

/** @type {(work: () => Promise<string>) => Promise<void>} */
async function attempt(work) {
  part("status").textContent = "Loading…";
  part("status").textContent = await work().catch((/** @type {Fault} */ { status, message }) => {
    if (status !== 401 && status !== 403) return message || "The server cannot be reached.";
    part("report").replaceChildren();
    return part("key").value ? "That is not an admin's key." : "Enter an admin's key: PROXY_API_KEY, or one with admin = true.";
  });
}

part("key").value = kept("fx-admin-key") ?? "";
part("key").oninput = () => kept("fx-admin-key", part("key").value);
part("days").onchange = () => attempt(report);
part("export").onclick = () => attempt(download);
part("controls").onsubmit = (event) => {
  event.preventDefault();
  attempt(report);
};
attempt(report);
