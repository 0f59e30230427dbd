// Making the page's elements. Whatever comes from a user's files is set as text, never as markup.

export const $ = (id) => document.getElementById(id);
export const number = (count) => count.toLocaleString("en-US");

const SHORT_TEXT = 240; // characters; an item with no more than this is set large

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// An alert that is set again is read out again.
export function setText(target, ...parts) {
  const wanted = element("p", {}, ...parts);
  if (wanted.textContent !== target.textContent) target.replaceChildren(...wanted.childNodes);
}

// The server's messages put options between backticks.
export function withCode(message) {
  return message.split("`").map((part, at) => (at % 2 ? element("code", {}, part) : part));
}

// Show an item, and return its words for a screen reader.
export function showItem({ fields: [id, ...others] }) {
  const filled = others.filter((field) => field.text);
  const fields = id.kind === "image" || id.kind === "link" || !filled.length ? [id, ...filled] : filled;
  const isAlone = fields.length === 1;
  const length = fields.reduce((sum, field) => sum + field.text.length, 0);
  const isShort = isAlone && fields[0].kind === "text" && length <= SHORT_TEXT;
  $("item-title").replaceChildren("Item ", element("bdi", {}, id.text));
  $("fields").replaceChildren(
    ...fields.flatMap((field) => [
      element("dt", { className: isAlone ? "unseen" : "", dir: "auto" }, field.name),
      element("dd", { className: isShort ? "short" : "", dir: "auto" }, ...contentOf(field)),
    ]),
  );
  // The card grows as far as the window allows. It never shrinks, so the classes seldom move.
  const card = $("item");
  if (fields.some((field) => field.kind === "image")) card.style.height = "100dvh";
  else if (card.scrollHeight > card.clientHeight) card.style.height = `calc(${card.scrollHeight}px + 4rem)`;
  card.scrollTop = 0;
  return fields.map((field) => (isAlone ? field.text : `${field.name}: ${field.text}`)).join(". ");
}

function contentOf({ kind, name, text, address }) {
  if (kind === "text") return [text];
  if (kind === "missing") return [text, element("small", {}, "There is no such image under the table's folder.")];
  const link = element("a", { href: address, target: "_blank", rel: "noopener noreferrer" });
  if (kind === "link") {
    link.append(text);
    return [link];
  }
  const image = element("img", { alt: `${name}: ${text}`, referrerPolicy: "no-referrer", src: address });
  image.onerror = () => link.replaceChildren(text, element("small", {}, "This could not be loaded as an image."));
  link.append(image);
  return [link];
}

export function showProgress({ progress: { batch, size, left, later }, show, answered, others }) {
  $("progress").hidden = show === "done" || !size;
  $("progress-batch").textContent = `Batch ${batch}: ${number(size - left)} of ${number(size)}`;
  const toCome = later ? `about ${number(left + later)} labels to come` : `${number(left)} to come`;
  $("progress-rest").textContent = later === null ? "more batches will follow" : left || later ? toCome : "";
  Object.assign($("progress-bar"), { max: size || 1, value: size - left });
  const names = others.flatMap((name, at) => [at ? ", " : " Also here: ", element("bdi", {}, name)]);
  setText($("team"), `You have answered ${number(answered)}.`, ...names);
}

export function showResult({ guarantee, notes, facts, tables, has_report }) {
  $("guarantee").textContent = guarantee;
  $("notes").replaceChildren(...notes.map((note) => element("p", { className: "notice" }, ...withCode(note))));
  $("report").hidden = !has_report;
  $("tables").replaceChildren(...tables.flatMap(tableOf));
  $("facts").replaceChildren(
    ...facts.flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, ...withCode(text))]),
  );
}

function tableOf([caption, headers, rows, footnote]) {
  const head = element("tr", {}, ...headers.map((text) => element("th", { scope: "col" }, text)));
  const lines = rows.map(([name, ...cells]) =>
    element("tr", {}, element("th", { scope: "row" }, element("bdi", {}, name)), ...cells.map((text) => element("td", {}, text))),
  );
  const table = element("table", {}, element("caption", {}, caption), element("thead", {}, head), element("tbody", {}, ...lines));
  return [
    element("div", { className: "scroll", tabIndex: 0, role: "region", ariaLabel: caption }, table),
    element("p", { className: "quiet small" }, footnote),
  ];
}
