// The types that the modules share. They are global, so that no module sends their names to a browser twice.

type Json = Record<string, any>;
type Words = typeof import("./words.js").WORDS;

/** How to reach the API. `base` is a name, or `org/repo` for AEM. */
interface Connection {
  key: string;
  base?: string;
}

/** Why a request failed. The status is 0 if the server was not reached. */
interface Fault {
  status: number;
  code?: string;
  message: string;
}

/** One question and its answer, as plain data that outlives the page. */
interface Turn {
  question: string;
  state: "running" | "completed" | "incomplete" | "stopped" | "failed";
  /** The output items, each with its `text` so far. A citation's `item` is a position in this list. */
  items: Json[];
  /** Annotations, with their entries of `fx.citations` once those have come. */
  citations: Json[];
  request?: Json;
  /** The response's id, and whether a later turn can name it. */
  id?: string;
  isStored?: boolean;
  /** The items to replay in place of the text, where nothing is stored. */
  output?: Json[];
  fault?: Fault;
  facts?: { model: string; usage: Json };
  seconds?: number;
  rating?: string;
  comment?: string;
}

interface ChatOptions {
  /** Where in `sessionStorage` the chat is kept. */
  name: string;
  words: Words;
  welcome: HTMLElement;
  settings(): Connection & { model?: string; temperature?: number };
  /** What to tell the user of a fault: the way out, and then any details. */
  explain(fault: Fault): string[];
  /** A public key can send only a little plain text as its history, and a visitor needs no details of a step. */
  isForVisitors: boolean;
  /** More to show below a finished turn. */
  footer?(turn: Turn, announce: (message: string) => void): Node[];
}
