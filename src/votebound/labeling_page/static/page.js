// What the page does: it sends each answer, and shows the screen that the server sends back.
// It moves on only then, since by then the answer is on disk.

import { labelOfKey, needsTyping, resetClasses, showClasses } from "./classes.js";
import { $, element, number, setText, showItem, showProgress, showResult, withCode } from "./elements.js";

// These are all in milliseconds.
const RETRY = 1000;
const TIMEOUT = 15_000;
const IDLE = 5 * 60_000; // after so long without a touch, the page lets its item go to someone else
const DOUBLE_CLICK = 300;
const POLL = { working: 250, waiting: 1000, problem: 2000, done: 3000, item: 20_000 };

let name = sessionStorage.getItem("name");
let screen = null; // as the server last sent it
let revising = null; // an earlier answer that is open: its item and its label
let shown = ""; // tells whether a reply changes what is on the page
let shownAt = 0;
let touchedAt = Date.now();
let isBusy = false;
let latest = 0; // the number of the last request, which alone may change the page
let timer;

const currentItem = () => revising?.item ?? screen?.item;
const spelled = (label) => (label === screen.undecidable ? "cannot decide" : label);

// Send until the server replies. It counts an answer once, however often that is sent.
async function send(action, fields = {}, isWanted = () => true) {
  const body = JSON.stringify({ name, ...fields });
  while (isWanted()) {
    let response, reply;
    try {
      const headers = { "Content-Type": "application/json" };
      response = await fetch(action, { method: "POST", headers, body, signal: AbortSignal.timeout(TIMEOUT) });
      reply = await response.json();
    } catch {
      if (response?.status === 403) reply = { error: "This link no longer works. Ask for the new one." };
    }
    if (reply?.error) throw new Error(reply.error);
    if (reply) return reply;
    const kept = fields.label ? "This answer will be sent when it is back." : "Your answers are saved.";
    if (isWanted()) setText($("alert"), `The server cannot be reached. ${kept} Trying again…`);
    await new Promise((resolve) => setTimeout(resolve, RETRY));
  }
}

// Do what the person asked for. Until it is done, no key can answer an item that they have not seen.
async function act(work) {
  if (isBusy) return;
  isBusy = true;
  latest += 1;
  try {
    await work();
  } catch (error) {
    setText($("alert"), error.message);
  } finally {
    isBusy = false;
    pollLater();
  }
}

function pollLater() {
  clearTimeout(timer);
  timer = screen && setTimeout(poll, POLL[screen.show]);
}

// Asking again also tells the server that this person still holds their item.
async function poll() {
  clearTimeout(timer);
  timer = null;
  if (isBusy || !screen || (screen.show === "item" && Date.now() - touchedAt > IDLE)) return;
  const own = ++latest;
  try {
    const reply = await send("next", {}, () => own === latest);
    if (own === latest) show(reply);
  } catch (error) {
    setText($("alert"), error.message);
  }
  if (own === latest) pollLater();
}

function showScreen(which) {
  for (const each of document.querySelectorAll(".screen")) each.hidden = each.id !== `screen-${which}`;
  const isOutside = which === "name" || which === "stopped";
  $("tools").hidden = $("actions").hidden = isOutside;
  $("progress").hidden ||= isOutside;
  $("undecidable").hidden = which !== "item";
  if (which !== "item") $(`screen-${which}`).querySelector("input, h2[tabindex]").focus();
}

// `news` says what has just been done.
function show(reply, ...news) {
  screen = reply;
  const item = currentItem();
  const problem = screen.problem ? withCode(screen.problem) : [];
  setText($("alert"), ...(screen.problem && screen.show !== "problem" ? ["The review needs attention: ", ...problem] : []));
  setText($("problem"), ...problem);
  setText($("own-name"), screen.name);
  $("redo").hidden = !screen.can_redo;
  $("undo").ariaDisabled = !screen.last || Boolean(revising);
  showProgress(screen);
  showClasses(screen.classes, answer);
  for (const src of screen.preload ?? []) element("img", { referrerPolicy: "no-referrer", src });
  if (news.length) setText($("saved"), ...news);

  const wanted = JSON.stringify([item?.look ?? screen.show, item ? revising?.label : screen.result]);
  let words = "";
  if (wanted !== shown) {
    shown = wanted;
    shownAt = Date.now();
    showScreen(item ? "item" : screen.show);
    if (item) words = present(item);
    else if (screen.result) showResult(screen.result);
  }
  if (news.length || words) $("spoken").textContent = news.length ? `${$("saved").textContent}. ${words}` : words;
}

function present(item) {
  const label = revising?.label;
  $("revising").hidden = !revising;
  $("revised-label").textContent = revising ? spelled(label) : "";
  $("undecidable").classList.toggle("given", label === screen.undecidable);
  resetClasses(label);
  const words = showItem(item);
  // The focus stays on a button that was just pressed. On a phone, the search would raise the keys.
  const focused = document.activeElement;
  const staysOnButton = focused.matches("#classes:not(.many) button, #actions button") && focused.offsetParent;
  if (needsTyping() && matchMedia("(hover: hover)").matches) $("search").focus();
  else if (!staysOnButton) $("item").focus();
  return `${revising ? `You answered ${spelled(label)}. ` : ""}${$("item-title").textContent}. ${words}`;
}

function answer(label, event) {
  const item = currentItem();
  if (!item || (event?.detail > 1 && Date.now() - shownAt < DOUBLE_CLICK)) return;
  act(async () => {
    const reply = await send("answer", { look: item.look, label });
    revising = null;
    show(reply, element("span", { className: "wide" }, "Saved as "), element("bdi", {}, spelled(label)));
  });
}

function undo() {
  if (screen?.last && !revising) act(async () => show(await send("undo", { look: screen.last }), "Undone"));
}

function keep() {
  revising = null;
  show(screen);
}

async function listEarlier() {
  const list = $("earlier");
  const { answers, total, hidden } = await send("earlier", { start: list.children.length });
  const lines = answers.map(({ look, summary, label }) => {
    const onclick = () =>
      act(async () => {
        $("earlier-dialog").close();
        revising = { item: await send("item", { look }), label };
        show(screen);
      });
    const parts = [element("span", { dir: "auto" }, summary), element("bdi", {}, spelled(label))];
    return element("li", {}, element("button", { type: "button", onclick }, ...parts));
  });
  list.append(...lines);
  $("more").hidden = list.children.length >= total;
  const older = ` Your ${number(hidden)} from earlier batches are listed at the end of the review, so that each look is a fresh one.`;
  $("earlier-note").textContent = (total ? "Choose one to change it." : "There are none in this batch yet.") + (hidden ? older : "");
  if (!$("earlier-dialog").open) $("earlier-dialog").showModal();
  lines[0]?.firstChild.focus();
}

function leave(which) {
  screen = revising = null;
  shown = "";
  latest += 1;
  $("saved").textContent = "";
  showScreen(which);
}

function askName() {
  $("name").value = name ?? localStorage.getItem("name") ?? "";
  leave("name");
  $("name").select();
}

function join() {
  act(async () => {
    show(await send("next"));
    for (const storage of [sessionStorage, localStorage]) storage.setItem("name", screen.name);
  });
}

function onKey(event) {
  if (!screen || event.altKey || event.isComposing || document.querySelector("dialog[open]")) return;
  if (event.repeat) { // a key that is held down must not answer item after item
    if (event.key === "Enter" && event.target.matches("button")) event.preventDefault();
    return;
  }
  const search = $("search");
  const isTyping = event.target === search;
  // On a keyboard of another script, and for the digits of a French one, a key's place counts.
  const place = event.code.match(/^(?:Key|Digit)(.)$/)?.[1] ?? event.key;
  const key = (/^[a-z0-9?/]$/i.test(event.key) ? event.key : place).toLowerCase();
  const usesKeys = $("use-keys").checked;
  if (event.ctrlKey || event.metaKey) {
    if (key !== "z" || event.shiftKey || search.value) return;
    undo();
  } else if (event.key === "Escape") {
    if (isTyping && search.value) return; // the browser clears it
    if (revising) keep();
    else if (isTyping) $("item").focus();
  } else if (!usesKeys || (isTyping && (search.value || key !== "?"))) return;
  else if (key === "?") answer(screen.undecidable);
  else if (key === "/" && !search.hidden) search.focus();
  else if (key === "u") undo();
  else if (labelOfKey(key) !== undefined) answer(labelOfKey(key));
  else return;
  event.preventDefault();
}

function useKeys(isOn) {
  $("use-keys").checked = isOn;
  document.body.classList.toggle("no-keys", !isOn);
  localStorage.setItem("keys", isOn);
}

$("screen-name").onsubmit = (event) => {
  event.preventDefault();
  name = $("name").value;
  join();
};
$("undecidable").onclick = (event) => answer(screen.undecidable, event);
$("undo").onclick = undo;
$("keep").onclick = keep;
$("rename").onclick = () => act(askName);
$("retry").onclick = () => act(async () => show(await send("retry")));
$("redo").onclick = () => {
  if (confirm("Undo all your answers in this batch?")) act(async () => show(await send("redo")));
};
$("stop").onclick = () =>
  act(async () => {
    await send("stop");
    leave("stopped");
  });
$("open-earlier").onclick = () =>
  act(() => {
    $("earlier").replaceChildren();
    return listEarlier();
  });
$("more").onclick = () => act(listEarlier);
$("open-guide").onclick = () => {
  $("guide-dialog").append($("guide"));
  $("guide-dialog").showModal();
};
$("guide-dialog").onclose = () => $("side").append($("guide"));
$("use-keys").onchange = (event) => useKeys(event.target.checked);
document.addEventListener("keydown", onKey);
for (const kind of ["keydown", "pointerdown", "pointermove", "wheel", "focusin"]) {
  document.addEventListener(kind, () => {
    const wasIdle = Date.now() - touchedAt > IDLE;
    touchedAt = Date.now();
    if (wasIdle && !timer) poll();
  });
}

useKeys(localStorage.getItem("keys") !== "false");
if (name) join();
else askName();
