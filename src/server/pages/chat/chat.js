// A conversation with its question box. It is kept in the tab, so it outlives the page.

import { events } from "./api.js";
import { button, copy, kept, make, patch } from "./dom.js";
import { feedback } from "./feedback.js";
import { answerOf, apply, hasAnswer, requestAfter, statusOf } from "./turn.js";
import { answer, sources } from "./view.js";

export class Chat {
  /** @type {Turn[]} */
  #turns = [];
  /** @type {AbortController | undefined} */
  #running;
  #list = make("div");
  #status = make("p", { className: "status", role: "status" });
  /** Where the log was last scrolled to for the reader. */
  #followed = 0;
  #options;
  #log;
  #stop;
  #send;

  /** @param {ChatOptions} options */
  constructor(options) {
    const { words } = (this.#options = options);
    this.input = make("textarea", { rows: 1, dir: "auto", ariaLabel: words.placeholder, oninput: () => this.#save() });
    this.#log = make("div", { className: "log", tabIndex: 0, role: "group", ariaLabel: words.title }, options.welcome, this.#list);
    // Stop never takes the place of Ask, where a double click would hit it.
    this.#stop = button(words.stop, () => this.stop(), { className: "stop" });
    this.#send = make("button", { className: "primary" }, words.ask);
    const form = make("form", { className: "ask" }, this.input, this.#stop, this.#send);
    form.onsubmit = (event) => {
      event.preventDefault();
      const question = this.input.value.trim();
      if (!question || this.#running) return;
      this.input.value = "";
      this.ask(question);
    };
    this.input.onkeydown = (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      form.requestSubmit();
    };
    this.element = make("div", { className: "chat" }, this.#log, form, this.#status);
    addEventListener("pagehide", () => this.#save());
    addEventListener("pageshow", (event) => event.persisted && this.restore());
  }

  restore() {
    const { turns = [], draft = "" } = kept(this.#options.name) ?? {};
    this.#running?.abort();
    [this.#turns, this.input.value] = [turns, draft];
    this.#list.replaceChildren();
    for (const turn of this.#turns) {
      if (turn.state === "running") turn.state = "stopped";
      this.#finish(turn, this.#add(turn));
    }
    this.#setRunning();
    this.showLatest();
  }

  showLatest() {
    this.#log.scrollTop = this.#topOf(this.#list.lastElementChild ?? this.#log);
  }

  clear() {
    kept(this.#options.name, { draft: this.input.value });
    this.restore();
    this.announce("");
    this.input.focus();
  }

  stop() {
    this.#running?.abort();
  }

  /** @param {string} message */
  announce(message) {
    this.#status.textContent = message;
  }

  #save() {
    kept(this.#options.name, { turns: this.#turns, draft: this.input.value });
  }

  /** @param {AbortController} [running] */
  #setRunning(running) {
    const { words, welcome } = this.#options;
    if (this.#stop.matches(":focus")) this.input.focus();
    [this.#running, this.#stop.hidden, this.#send.ariaDisabled] = [running, !running, String(!!running)];
    welcome.hidden = this.#turns.length > 0;
    this.input.placeholder = welcome.hidden ? words.followUp : words.placeholder;
  }

  /** @param {string} question */
  async ask(question) {
    if (this.#running) return;
    const options = this.#options, settings = options.settings(), running = new AbortController(), began = Date.now();
    const { model, temperature } = settings;
    const request = { model: model || undefined, temperature, ...requestAfter(this.#turns, question, options.isForVisitors) };
    /** @type {Turn} */
    const turn = { question, state: "running", items: [], citations: [], request: options.footer && request };
    const body = this.#add(turn);
    this.#turns.push(turn);
    this.#setRunning(running);
    this.announce(options.words.working);
    this.#log.scrollTop = this.#log.scrollHeight;
    this.#followed = this.#log.scrollTop;
    let timer = 0;
    const paint = () => {
      timer = 0;
      this.#follow(body, () => patch(body, answer(turn, options)));
    };
    try {
      for await (const event of events(request, settings, running.signal)) {
        apply(turn, event);
        if (!options.isForVisitors && event.response?.store === false && hasAnswer(turn)) turn.output = event.response.output;
        timer ||= setTimeout(paint, 40);
      }
      if (turn.state === "running") throw { status: 0 };
    } catch (fault) {
      if (turn.state === "running") Object.assign(turn, running.signal.aborted ? { state: "stopped" } : { state: "failed", fault });
    }
    clearTimeout(timer);
    if (this.#running !== running) return;
    // From now on the text that this page has is sent.
    if (turn.fault?.code === "previous_response_not_found") this.#turns.forEach((lost) => (lost.isStored = false));
    turn.seconds = (Date.now() - began) / 1000;
    this.#setRunning();
    this.#follow(body, () => this.#finish(turn, body));
    this.announce(turn.fault ? options.explain(turn.fault)[0] : statusOf(turn, options.words));
    this.#save();
  }

  /** @type {(element: Element) => number} */
  #topOf = (element) => element.getBoundingClientRect().top - this.#log.getBoundingClientRect().top + this.#log.scrollTop;

  /** @type {(body: HTMLElement, change: () => void) => void} Keeps the end of the answer in view, unless the reader is elsewhere. */
  #follow = (body, change) => {
    const log = this.#log, isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 2;
    const follows = (isAtEnd || log.scrollTop === this.#followed) && !String(getSelection());
    change();
    if (!follows) return;
    log.scrollTop = Math.max(this.#topOf(body.parentElement ?? body), this.#topOf(body) + body.offsetHeight + 56 - log.clientHeight);
    this.#followed = log.scrollTop;
  };

  /** @param {Turn} turn */
  #add(turn) {
    const body = make("div"), article = make("article", { className: "turn" }, make("h3", { dir: "auto" }, turn.question), body);
    body.onclick = ({ target }) => {
      const card = target instanceof HTMLButtonElement && article.querySelector(`.sources > :nth-child(${target.value || 0})`);
      if (card instanceof HTMLElement) card.focus();
    };
    this.#list.append(article);
    return body;
  }

  /**
   * @param {Turn} turn
   * @param {HTMLElement} body
   */
  #finish(turn, body) {
    const { words, explain, footer } = this.#options, text = answerOf(turn);
    const [advice, ...details] = turn.fault ? explain(turn.fault) : [];
    const notice = advice
      ? make("div", { className: "error" }, make("strong", {}, advice), details.map((line) => make("p", {}, line)))
      : turn.state !== "completed" && make("p", { className: "aside" }, statusOf(turn, words));
    patch(body, [...answer(turn, this.#options), ...(notice ? [notice] : [])]);
    const retry = () => {
      if (this.#running) return;
      // A failure is replaced. An answer stays, as later turns may follow it.
      if (!hasAnswer(turn)) {
        this.#turns = this.#turns.filter((other) => other !== turn);
        body.parentElement?.remove();
      }
      this.ask(turn.question);
      this.#log.focus();
    };
    const tell = this.announce.bind(this);
    const copyText = async () => tell((await copy(text)) ? words.copied : words.notCopied);
    const actions = make("div", { className: "actions" }, text && button(words.copy, copyText), button(words.retry, retry));
    if (hasAnswer(turn) && (turn.isStored || this.#options.isForVisitors)) actions.append(...feedback(turn, this.#options, tell));
    body.after(actions, sources(turn, words) ?? "", ...(footer?.(turn, tell) ?? []));
  }
}
