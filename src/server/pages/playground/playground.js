// The playground: a chat for the server's operator, with the causes of errors and each request as code.

import { Chat } from "../chat/chat.js";
import { button, copy, make } from "../chat/dom.js";
import { WORDS } from "../chat/words.js";
import { EXTRACTIVE, part, settings, showSettings, startSettings } from "./settings.js";
import { snippets } from "./snippets.js";

/** @type {Record<string, string>} By an error's code, or else its status. */
const ADVICE = {
  previous_response_not_found:
    "The server no longer has the earlier answer: it was deleted, has expired or belongs to another key. Try again to send this page's copy, or start a new chat.",
  vector_store_not_found: "Choose another knowledge base in Settings.",
  insufficient_quota: "This key has spent its quota. Use another in Settings.",
  context_length_exceeded: "The chat is too long for this model. Start a new one.",
  0: "The server cannot be reached, or the connection broke. Check that you are online and that it is running, then try again.",
  400: "The request was refused. Check Settings, or start a new chat.",
  401: "Add a valid key in Settings, then try again.",
  403: "This key may not do that. Choose another key, model or knowledge base in Settings.",
  404: "Check the model and the knowledge base in Settings.",
  413: "The question is too long. Shorten it.",
  429: "A limit was reached. Wait a moment, then try again.",
};
const GENERAL_ADVICE = "The model's server failed. Try again, and if it keeps failing, run “fx-proxy doctor” on the server.";

/** @type {ChatOptions["explain"]} */
const explain = ({ code = "", status, message }) => [ADVICE[code] ?? ADVICE[status] ?? GENERAL_ADVICE, ...(message ? [message] : [])];

/** @type {NonNullable<ChatOptions["footer"]>} */
function footer({ facts, seconds, request = {} }, announce) {
  const usage = facts && `${facts.model} · ${facts.usage?.input_tokens ?? 0} tokens in, ${facts.usage?.output_tokens ?? 0} out · `;
  const code = make("pre", { hidden: true, tabIndex: 0 });
  const copiers = ["curl", "Python", "JavaScript"].map((language) =>
    button(`Copy ${language}`, async () => {
      const snippet = snippets(JSON.parse(JSON.stringify(request)), settings())[language];
      Object.assign(code, { hidden: false, textContent: snippet });
      announce((await copy(snippet)) ? `Copied as ${language}.` : WORDS.notCopied);
    }),
  );
  return [make("div", { className: "actions facts" }, make("small", {}, usage, seconds && `${seconds.toFixed(1)} s`), copiers), code];
}

const words = { ...WORDS, title: "Conversation" };
const chat = new Chat({ name: "fx-playground", words, welcome: part("welcome"), settings, explain, footer, isForVisitors: false });
document.querySelector("main")?.append(chat.element);
chat.restore();
chat.input.focus();
startSettings();

document.onkeydown = (event) => {
  if (event.key !== "Escape" || event.isComposing) return;
  if (part("settings").hidden) chat.stop();
  else showSettings(false);
};
part("clear").onclick = () => chat.clear();
part("toggle").onclick = () => showSettings(part("settings").hidden);
part("add-key").onclick = () => showSettings(true);
part("extractive").onclick = () => {
  part("model").value = EXTRACTIVE;
  part("model").dispatchEvent(new Event("input"));
  chat.announce(`Using ${EXTRACTIVE}.`);
  chat.input.focus();
};
