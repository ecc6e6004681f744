// The ledger of a run's page. Whatever comes from the journal is only ever set as textContent.
"use strict";
const PAGE = 100;
const $ = (id) => document.getElementById(id);
const { calls, reloads } = JSON.parse($("data").textContent);
// Kept in the address, so that it survives a reload.
const view = new URLSearchParams(location.hash.slice(1));

function add(parent, tag, text = "", className = "") {
  return Object.assign(parent.appendChild(document.createElement(tag)), { textContent: text, className });
}

function matches(call) {
  const [words, status] = [$("words").value.toLowerCase(), $("status").value];
  if (status && call.status !== status) return false;
  if (!words) return true;
  call.searchable ??= [call.id, call.label, call.kind, call.phase, call.input, call.output].join("\n").toLowerCase();
  return call.searchable.includes(words);
}

// Indents JSON text without parsing it, which would round long numbers.
function indent(json) {
  let depth = 0;
  const newline = () => "\n" + "  ".repeat(Math.max(depth, 0));
  return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"?|\{\}|\[\]|[{}[\],:]/g, (token) => {
    if (token === "{" || token === "[") return depth++, token + newline();
    if (token === "}" || token === "]") return depth--, newline() + token;
    return token === "," ? token + newline() : token === ":" ? ": " : token;
  });
}

function describeLaunch({ attempt, date, why, result }) {
  return [date, attempt && `attempt ${attempt}`, why && `(${why})`, result].filter(Boolean).join(" · ");
}

function addDetails(body, call) {
  const cell = add(add(body, "tr"), "td");
  cell.colSpan = 9;
  add(cell, "h3", "Input");
  add(cell, "pre", indent(call.input));
  add(cell, "h3", call.status === "passed" ? "Output" : "Reason");
  add(cell, "pre", call.status === "passed" ? indent(call.output) : call.output);
  add(cell, "h3", "Launches");
  const launches = add(cell, "ol");
  for (const launch of call.launches) add(launches, "li", describeLaunch(launch));
  if (call.stderr) {
    add(cell, "h3", "End of stderr");
    add(cell, "pre", call.stderr);
  }
  if (call.unaccounted) add(cell, "p", `Unaccounted: ${call.unaccounted}`, "soft");
}

function addRow(body, call) {
  const row = add(body, "tr", "", "call");
  add(row, "td", call.number, "soft");
  add(row, "td", call.status, { passed: "good", failed: "bad" }[call.status] ?? "open");
  for (const text of [call.label, call.phase, call.why]) add(row, "td", text);
  add(row, "td", call.launches.length, "number");
  const { ms } = call.launches.at(-1);
  add(row, "td", ms === undefined ? "" : `${(ms / 1000).toFixed(2)} s`, "number");
  add(row, "td", call.unaccounted ? "?" : (call.tokens?.toLocaleString("en") ?? ""), "number usage");
  add(row, "td", call.cost === undefined ? "?" : `$${call.cost.toFixed(4)}`, "number usage");
  const open = view.get("open") === String(call.index);
  row.tabIndex = 0;
  row.onclick = () => show({ open: open ? "" : call.index });
  row.onkeydown = (event) => event.key === "Enter" && row.click();
  if (open) addDetails(body, call);
}

function show(changes = {}) {
  for (const [key, value] of Object.entries(changes)) view.set(key, value);
  for (const id of ["words", "status"]) if ($(id).value !== (view.get(id) ?? "")) $(id).value = view.get(id) ?? "";
  history.replaceState(null, "", `#${view}`);
  const shown = calls.filter(matches);
  const page = Number(view.get("page")) || 0;
  const rows = shown.slice(page * PAGE, (page + 1) * PAGE);
  $("ledger").replaceChildren();
  for (const call of rows) addRow($("ledger"), call);
  $("range").textContent = rows.length ? `${page * PAGE + 1}–${page * PAGE + rows.length} of ${shown.length}` : "none";
  Object.assign($("back"), { disabled: page === 0, onclick: () => show({ page: page - 1 }) });
  Object.assign($("next"), { disabled: (page + 1) * PAGE >= shown.length, onclick: () => show({ page: page + 1 }) });
}

calls.forEach((call, index) => (call.index = index));
for (const id of ["words", "status"]) $(id).oninput = () => show({ [id]: $(id).value, page: 0 });
document.addEventListener("click", ({ target }) => {
  if (target.dataset?.id === undefined) return;
  show({ words: "", status: "", page: Math.floor(target.dataset.id / PAGE), open: target.dataset.id });
  $("ledger").querySelector("pre").scrollIntoView({ block: "center" });
});
if (reloads) setInterval(() => document.activeElement.matches("input, select") || location.reload(), 2000);
show();
