// A bar for each day, with its parts stacked.

import { make } from "../chat/dom.js";

/** @type {(days: string[], rows: Json[], series: Record<string, string>) => HTMLElement[]} `series` labels the fields of a row. */
export function chart(days, rows, series) {
  const fields = Object.keys(series);
  const values = days.map((day) => fields.map((field) => rows.filter((row) => row.day === day).reduce((sum, row) => sum + row[field], 0)));
  const most = Math.max(1, ...values.map((parts) => parts.reduce((sum, part) => sum + part)));
  const bars = values.map((parts, at) => {
    const title = `${days[at]}: ${parts.map((part, n) => `${part.toLocaleString()} ${series[fields[n]]}`).join(", ")}`;
    const pieces = parts.map((part, n) => {
      const piece = make("div", { className: `series-${n}` });
      piece.style.height = `${(100 * part) / most}%`;
      return piece;
    });
    return make("div", parts.some(Boolean) ? { title, role: "img", ariaLabel: title } : {}, pieces);
  });
  const legend = fields.map((field, n) => make("span", {}, make("i", { className: `series-${n}` }), series[field]));
  return [
    make("small", { className: "legend" }, make("span", {}, most.toLocaleString()), legend),
    make("div", { className: "chart" }, bars),
    make("small", { className: "axis" }, make("span", {}, days[0]), make("span", {}, days.at(-1))),
  ];
}
