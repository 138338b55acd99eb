// Thumbs up and down, and then a box for a comment.

import { send } from "./api.js";
import { button, make } from "./dom.js";

const THUMB = "M2 10h4v11H2zM8 21V10l5-8q3 0 2.5 4l-1 3H20q2.5 0 2 3l-2 7q-.5 2-2 2z";

/** @type {(turn: Turn, options: ChatOptions, announce: (message: string) => void) => HTMLElement[]} */
export function feedback(turn, { words, settings, explain }, announce) {
  const comment = make("input", { value: turn.comment ?? "", maxLength: 2000, dir: "auto", placeholder: words.comment, ariaLabel: words.comment });
  const form = make("form", { hidden: true }, comment, make("button", {}, words.send));
  const rate = (rating = turn.rating, asksMore = false) =>
    send(`v1/responses/${turn.id}/feedback`, settings(), { rating, comment: comment.value }).then(
      () => {
        [turn.rating, turn.comment, form.hidden] = [rating, comment.value, !asksMore];
        for (const thumb of thumbs) thumb.ariaPressed = String(thumb.value === rating);
        thumbs[+(rating === "down")].focus();
        form.scrollIntoView({ block: "nearest" });
        announce(words.thanks);
      },
      (fault) => announce(explain(fault)[0]),
    );
  const thumbs = [["up", words.helpful], ["down", words.unhelpful]].map(([value, title]) => {
    const thumb = button("", () => rate(value, true), { value, title, ariaLabel: title, ariaPressed: String(turn.rating === value) });
    const [picture, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
    picture.setAttribute("viewBox", "0 0 24 24");
    path.setAttribute("d", THUMB);
    thumb.appendChild(picture).append(path);
    return thumb;
  });
  form.onsubmit = (event) => {
    event.preventDefault();
    rate();
  };
  return [...thumbs, form];
}
