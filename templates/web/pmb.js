// Fetches each page with the token, keeps it in step with the board, and sends answers. The server draws everything.

/**
 * What a tab last heard: the board's version, or why it has none.
 * @typedef {{ server: "live" | "offline" | "locked", version?: string }} News
 */

/**
 * An answer that is not sent yet, with the question that it was typed for and what its writer should know.
 * @typedef {{ text: string, asked: string, note: string }} Draft
 */

const root = document.documentElement;
const otherTabs = new BroadcastChannel("news");
/** @type {AbortController | undefined} */
let listening;
/** @type {News | undefined} What this tab heard, while it is the one that listens for all. */
let heard;
let timer = 0;
/** @type {Promise<void> | undefined} */
let fetching;
let isStale = false;
/** @type {Set<string>} The drafts that are on their way. */
const sending = new Set();

// The token

/** Unlike a cookie, storage is not shared with other ports. */
function authorization(token = localStorage.getItem("token")) {
  return `Bearer ${encodeURIComponent(token ?? "")}`;
}

/**
 * Shows the page at this address, and tells whether the server took the token.
 *
 * The request is synchronous so that the page is whole when it has loaded: only then does the browser go to an
 * anchor, or back to where the reader was.
 * @param {string | null} token
 */
function load(token) {
  if (!token) return false;
  const request = new XMLHttpRequest();
  request.open("GET", location.href, false);
  request.setRequestHeader("Authorization", authorization(token));
  request.send();
  if (request.status !== 401) show(request.responseText);
  return request.status !== 401;
}

/** The printed link has the token as its fragment. One from an earlier start does not replace the present one. */
function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return false;
  history.replaceState(null, "", location.pathname + location.search);
  if (!load(token)) return false;
  localStorage.setItem("token", token);
  return true;
}

// The page

/**
 * Whether one node can be turned into the other.
 * @param {Node} shown
 * @param {Node} fresh
 */
function isSame(shown, fresh) {
  const idOf = (/** @type {Node} */ node) => (node instanceof Element ? node.getAttribute("id") : null);
  return shown.nodeName === fresh.nodeName && idOf(shown) === idOf(fresh);
}

/**
 * Changes only what differs, so that scrolling, selections and open transcripts stay.
 * @param {Node} shown
 * @param {Node} fresh
 */
function morph(shown, fresh) {
  if (shown.isEqualNode(fresh) || shown instanceof HTMLOutputElement) return;
  if (!(shown instanceof Element && fresh instanceof Element)) {
    shown.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  let next = shown.firstChild;
  for (const child of [...fresh.childNodes]) {
    // An element with an id is looked for further on; anything else matches only in place.
    let match = next;
    while (match && child instanceof Element && child.hasAttribute("id") && !isSame(match, child)) {
      match = match.nextSibling;
    }
    if (match && isSame(match, child)) {
      removeBetween(next, match);
      morph(match, child);
      next = match.nextSibling;
    } else {
      shown.insertBefore(child, next);
    }
  }
  removeBetween(next, null);
}

/**
 * @param {ChildNode | null} first
 * @param {ChildNode | null} end
 */
function removeBetween(first, end) {
  for (let node = first; node && node !== end; ) {
    const gone = node;
    node = node.nextSibling;
    gone.remove();
  }
}

/** @param {string} html */
function show(html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  const field = document.activeElement;
  document.title = page.title;
  morph(document.body, page.body);
  restoreDrafts();
  // A card that changed its place is a new element.
  if (field instanceof HTMLTextAreaElement && !field.isConnected) {
    const successor = document.getElementById(field.id);
    if (!(successor instanceof HTMLTextAreaElement)) return;
    successor.focus();
    successor.setSelectionRange(field.selectionStart, field.selectionEnd);
  }
}

/** Settles once the page is at least as new as this call. */
function refresh() {
  isStale = true;
  fetching ??= fetchWhileStale();
  return fetching;
}

async function fetchWhileStale() {
  try {
    while (isStale) {
      isStale = false;
      const response = await fetch(location.href, { headers: { authorization: authorization() } });
      root.dataset.server = response.status === 401 ? "locked" : "live";
      if (response.status !== 401) show(await response.text());
    }
  } catch {
    root.dataset.server = "offline";
  }
  fetching = undefined;
  tick();
}

/** Clocks and output move with no change to the board; the page says how often to ask. */
function tick() {
  clearTimeout(timer);
  const seconds = Number(document.body.dataset.refresh);
  if (seconds && !document.hidden) timer = window.setTimeout(refresh, seconds * 1000);
}

// Following the board

/** A browser allows a server only six connections, so one of the visible tabs listens and tells the others. */
function listen() {
  listening?.abort();
  tick();
  if (document.hidden) return;
  listening = new AbortController();
  const { signal } = listening;
  otherTabs.postMessage("hello");
  // The request is rejected if the tab is hidden before its turn comes.
  navigator.locks.request("listening", { signal }, () => listenForAll(signal)).catch(() => {});
}

/** @param {AbortSignal} signal */
async function listenForAll(signal) {
  while (!signal.aborted) {
    const server = await readVersions(signal).catch(() => /** @type {const} */ ("offline"));
    if (signal.aborted) break;
    announce({ server });
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
  heard = undefined;
}

/**
 * Announces each version until the stream ends, and tells why it did.
 * @param {AbortSignal} signal
 * @returns {Promise<News["server"]>}
 */
async function readVersions(signal) {
  const response = await fetch("/events", { headers: { authorization: authorization() }, signal });
  if (response.status === 401) return "locked";
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  for (let chunk = await reader?.read(); chunk?.value; chunk = await reader?.read()) {
    const events = (unread + chunk.value).split("\n\n");
    unread = events.pop() ?? "";
    const version = events.at(-1)?.replace("data: ", "");
    if (version) announce({ server: "live", version });
  }
  return "offline";
}

/** @param {News} news */
function announce(news) {
  heard = news;
  otherTabs.postMessage(news);
  hear(news);
}

/** @param {News} news */
function hear({ server, version }) {
  root.dataset.server = server;
  if (version && version !== document.body.dataset.version && !document.hidden) refresh();
}

// Answers

/**
 * An answer form's fields. Its draft is in storage, where it outlasts the form, the tab and the server.
 * @param {HTMLFormElement} form
 */
function partsOf(form) {
  const fields = new FormData(form);
  const key = `draft ${document.body.dataset.project} ${fields.get("id")}`;
  return {
    key,
    id: String(fields.get("id")),
    asked: String(fields.get("asked")),
    field: /** @type {HTMLTextAreaElement} */ (form.querySelector("textarea")),
    output: /** @type {HTMLOutputElement} */ (form.querySelector("output")),
    draft: /** @type {Draft | null} */ (JSON.parse(localStorage.getItem(key) ?? "null")),
  };
}

/**
 * @param {string} key
 * @param {Draft} draft
 */
function saveDraft(key, draft) {
  if (draft.text) localStorage.setItem(key, JSON.stringify(draft));
  else localStorage.removeItem(key);
}

const CHANGED = "The question has changed since you began this answer. Read it again before you send.";

function restoreDrafts() {
  for (const form of document.forms) {
    if (!form.matches(".answer")) continue;
    const { asked, field, output, draft } = partsOf(form);
    const text = draft?.text ?? "";
    const note = draft && draft.asked !== asked ? CHANGED : (draft?.note ?? "");
    if (field.value !== text) field.value = text;
    if (output.value !== note) output.value = note;
  }
}

/**
 * Typing on keeps a draft tied to the question that it was begun for. A rewritten one is for the question shown.
 * @param {HTMLFormElement} form
 */
function keepDraft(form) {
  const { key, asked, field, draft } = partsOf(form);
  const text = field.value;
  const isContinued = draft && (text.startsWith(draft.text) || draft.text.startsWith(text));
  saveDraft(key, isContinued ? { ...draft, text } : { text, asked, note: "" });
  restoreDrafts();
}

/** @param {HTMLFormElement} form */
async function send(form) {
  const { key, id, field, draft, asked: shown } = partsOf(form);
  let asked = draft?.asked ?? shown;
  const refusal = await post({ id, text: field.value, asked });
  if (!refusal) {
    localStorage.removeItem(key);
    if (location.pathname !== "/inbox") return location.assign(`/inbox?answered=${id}`);
    const query = new URLSearchParams(location.search);
    query.set("answered", id);
    history.replaceState(null, "", `?${query}`);
  }
  await refresh();
  if (refusal) {
    const fresh = document.forms.namedItem(`answer-${id}`);
    // Having been told of a change, the writer may send the same words for the question that is now shown.
    if (fresh && refusal.code === "question-changed") asked = partsOf(fresh).asked;
    const why = [refusal.message, refusal.hint].filter(Boolean).join("; ").replaceAll("`", "");
    saveDraft(key, { text: partsOf(fresh ?? form).field.value, asked, note: `Not saved: ${why}.` });
    // Its card is gone, so nothing else would tell the writer.
    if (!fresh) alert(`Not saved: ${why}.\n\nYou wrote: ${field.value}`);
  }
  restoreDrafts();
}

/**
 * Tells why the answer was refused, if it was.
 * @param {Record<string, string>} fields
 * @returns {Promise<{ code?: string, message: string, hint?: string } | undefined>}
 */
async function post(fields) {
  try {
    const headers = { authorization: authorization() };
    const body = new URLSearchParams(fields);
    const response = await fetch("/answer", { method: "POST", headers, body, redirect: "manual" });
    if (response.type === "opaqueredirect") return undefined;
    if (response.headers.get("content-type") !== "application/json") return { message: await response.text() };
    return (await response.json()).error;
  } catch {
    return { message: "the server did not reply", hint: "sending it again cannot save it twice" };
  }
}

document.addEventListener("input", ({ target }) => {
  if (target instanceof HTMLTextAreaElement && target.form) keepDraft(target.form);
});

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement && form.matches(".answer"))) return;
  event.preventDefault();
  const { key } = partsOf(form);
  if (sending.has(key)) return;
  sending.add(key);
  await send(form).finally(() => sending.delete(key));
});

// By the second click of a double click, the next card's button may have moved under the pointer.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target instanceof HTMLButtonElement) event.preventDefault();
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const isTyping = target instanceof HTMLInputElement || target instanceof HTMLTextAreaElement;
  const isChord = event.ctrlKey || event.metaKey;
  if (key === "Enter" && isChord && isTyping && !event.repeat) target.form?.requestSubmit();
  if (key === "/" && !isChord && !isTyping) {
    event.preventDefault();
    document.getElementById("search")?.focus();
  }
});

otherTabs.onmessage = ({ data }) => {
  if (data !== "hello") hear(data);
  else if (heard) otherTabs.postMessage(heard);
};
document.addEventListener("visibilitychange", listen);
addEventListener("storage", ({ key }) => (key === "token" ? refresh() : restoreDrafts()));
addEventListener("hashchange", () => takeToken() && refresh());

if (!takeToken()) load(localStorage.getItem("token"));
listen();
