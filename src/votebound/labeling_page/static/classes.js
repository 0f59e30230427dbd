// The buttons of the classes, their keys, and the search among them.

import { $, element } from "./elements.js";

const KEYS = [..."1234567890abcdefghijklmnopqrstvwxyz"]; // the u is for undo
const MOST_WITHOUT_SEARCH = 12;

const search = $("search");
let choices = []; // each has a label, its key and its button
let matches = [];
let active = 0; // the match that Enter takes

// With more classes than keys, each has a number to type, and the search keeps the focus.
export const needsTyping = () => choices.length > KEYS.length;
export const labelOfKey = (key) => (needsTyping() ? undefined : choices.find((each) => each.key === key)?.label);

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").replace(/[\s_-]+/g, " ").toLowerCase().trim();

// A class that is called 0 or B must not have the key 1 or A.
function keysFor(labels) {
  const isFew = labels.length <= KEYS.length;
  const names = labels.map((label) => label.toLowerCase());
  const isOwn = (name, at) => (isFew ? KEYS.includes(name) : /^\d+$/.test(name)) && names.indexOf(name) === at;
  const free = (isFew ? KEYS : names.map((_, at) => `${at + 1}`)).filter((key) => !names.includes(key));
  return names.map((name, at) => (isOwn(name, at) ? name : free.shift()));
}

export function showClasses(unsorted, onChoose) {
  const isMany = unsorted.length > MOST_WITHOUT_SEARCH;
  const labels = unsorted.toSorted(new Intl.Collator("en", { numeric: true }).compare);
  if (JSON.stringify(labels) === JSON.stringify(choices.map((each) => each.label))) return;
  const keys = keysFor(labels);
  choices = labels.map((label, at) => {
    const key = keys[at];
    const button = element(
      "button",
      { type: "button", id: `class-${at}`, onclick: (event) => onChoose(label, event) },
      element("kbd", { ariaHidden: "true" }, key.toUpperCase()),
      element("bdi", {}, ...label.split(/(?<=[_/])/).flatMap((part, place) => (place ? [element("wbr"), part] : part))),
    );
    button.ariaLabel = label; // or a place to break the line would be read as a space
    if (labels.length <= KEYS.length) button.ariaKeyShortcuts = key;
    if (isMany) Object.assign(button, { role: "option", tabIndex: -1 });
    return { label, key, button };
  });
  Object.assign($("classes"), { className: isMany ? "many" : "", role: isMany ? "listbox" : "group" });
  search.hidden = $("search-key").hidden = !isMany;
  search.placeholder = `Search ${labels.length} classes`;
  $("key-help").textContent = needsTyping()
    ? "Type part of a class or its number, and press Enter."
    : "A class's key answers at once.";
  $("undo-key").textContent = needsTyping() ? "Ctrl Z" : "U";
  filter();
}

// Make ready for another item, to which this person may already have given a label.
export function resetClasses(given) {
  for (const { label, button } of choices) button.classList.toggle("given", label === given);
  if (search.value) {
    search.value = "";
    filter();
  }
  select(-1);
}

function filter() {
  const query = folded(search.value);
  const rank = ({ label, key }) => {
    const name = folded(label);
    const hasWords = query.split(" ").every((word) => name.includes(word));
    const isExact = label === search.value.trim();
    return [isExact, name === query, needsTyping() && key === query, name.startsWith(query), hasWords].indexOf(true);
  };
  matches = query ? choices.filter((each) => rank(each) >= 0).sort((a, b) => rank(a) - rank(b)) : choices;
  $("classes").style.height = query ? `${$("classes").offsetHeight}px` : ""; // so that nothing moves
  $("classes").replaceChildren(...matches.map((each) => each.button));
  $("no-match").textContent = matches.length ? "" : "No class matches.";
  select(query ? 0 : -1);
}

function select(at) {
  active = at;
  if (search.hidden) return;
  for (const each of choices) each.button.ariaSelected = each === matches[at];
  search.setAttribute("aria-activedescendant", matches[at]?.button.id ?? "");
  matches[at]?.button.scrollIntoView({ block: "nearest" });
}

search.addEventListener("input", filter);
search.addEventListener("keydown", (event) => {
  if (event.isComposing) return; // Enter then belongs to the input method
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const pages = { PageDown: 1, PageUp: -1 }[event.key];
  if (step) select(Math.max(0, Math.min(matches.length - 1, active + step)));
  else if (pages) $("item").scrollBy(0, (pages * $("item").clientHeight) / 2);
  else if (event.key === "Enter" && !event.repeat) matches[active]?.button.click();
  else return;
  event.preventDefault();
});
