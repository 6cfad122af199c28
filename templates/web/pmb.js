// Keeps a page in step with the board. The server draws everything, and every page works without this script.

const root = document.documentElement;
/** @type {EventSource | undefined} */
let changes;
let timer = 0;
let isFetching = false;
let isStale = false;

/** The printed link carries the token as its fragment. Unlike a cookie, storage is not shared with other ports. */
function keepToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    localStorage.setItem("token", token);
    history.replaceState(null, "", location.pathname + location.search);
  }
  root.classList.toggle("has-token", localStorage.getItem("token") !== null);
}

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
 * Changes only what differs, so that focus, scrolling, open transcripts and half-typed answers stay.
 * @param {Node} shown
 * @param {Node} fresh
 */
function morph(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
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

async function refresh() {
  isStale = true;
  if (isFetching) return;
  isFetching = true;
  try {
    while (isStale) {
      isStale = false;
      const response = await fetch(location.href);
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      document.title = page.title;
      morph(document.body, page.body);
    }
  } catch {
    root.classList.add("is-offline");
  }
  isFetching = false;
  tick();
}

/** Clocks and output move with no change to the board; the page says how often to ask. */
function tick() {
  clearTimeout(timer);
  const seconds = Number(document.body.dataset.refresh);
  if (seconds && !document.hidden) timer = window.setTimeout(refresh, seconds * 1000);
}

/** A browser allows a server only six connections, so a hidden tab gives up its own. */
function listen() {
  changes?.close();
  tick();
  if (document.hidden || "still" in document.body.dataset) return;
  changes = new EventSource("/events");
  changes.onerror = () => root.classList.add("is-offline");
  changes.onmessage = ({ data }) => {
    root.classList.remove("is-offline");
    if (data !== document.body.dataset.version) refresh();
  };
}

document.addEventListener("formdata", ({ target, formData }) => {
  const token = localStorage.getItem("token");
  if (token && target instanceof HTMLFormElement && formData.get("token") === "") formData.set("token", token);
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const isTyping = target instanceof HTMLInputElement || target instanceof HTMLTextAreaElement;
  const isChord = event.ctrlKey || event.metaKey;
  if (key === "Enter" && isChord && isTyping) target.form?.requestSubmit();
  if (key === "/" && !isChord && !isTyping) {
    event.preventDefault();
    document.getElementById("search")?.focus();
  }
});

document.addEventListener("visibilitychange", listen);
addEventListener("hashchange", keepToken);
listen();
keepToken();
