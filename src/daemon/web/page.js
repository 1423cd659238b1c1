// Keeps the page current, and says so when it can't.
const REFRESH_MS = 5000;
// A refresh that is this late counts as none, even while its request is still open.
const LATE_MS = 5000;
const GIVE_UP_MS = 20000;

let readAt = Date.now();
let hasFailed = false;
let isRefreshing = false;
let nextRefresh;

// Tells which old node stands for which new one, when others come and go around it.
function keyOf(node) {
  return node.id || node.getAttribute?.("href") || "";
}

// Makes `old` equal to `fresh`. What has not changed is not touched, so it keeps its focus, selection and scroll.
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patchChildren(old, [...fresh.childNodes]);
}

function patchChildren(parent, children) {
  const wantedKeys = new Set(children.map(keyOf));
  const keyed = new Map();
  for (const child of [...parent.childNodes].filter(keyOf)) {
    if (wantedKeys.has(keyOf(child))) keyed.set(keyOf(child), child);
    else child.remove();
  }

  let next = parent.firstChild;
  for (const child of children) {
    const isLikeNext = next?.nodeName === child.nodeName && keyOf(next) === keyOf(child);
    const match = isLikeNext ? next : keyed.get(keyOf(child));
    keyed.delete(keyOf(child));
    if (isLikeNext) next = next.nextSibling;
    else parent.insertBefore(match ?? child, next);
    if (match) patch(match, child);
  }
  while (next) {
    const surplus = next;
    next = next.nextSibling;
    surplus.remove();
  }
}

function show(page) {
  const focused = document.activeElement;
  patch(document.getElementById("content"), page.getElementById("content"));
  // A node loses the focus when it is moved.
  if (focused?.isConnected && document.activeElement !== focused) focused.focus({ preventScroll: true });
  if (document.title !== page.title) document.title = page.title;
}

function inWords(milliseconds) {
  const seconds = Math.round(milliseconds / 1000);
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

// The next refresh that succeeds patches all of this away.
function warnIfOld() {
  const age = Date.now() - readAt;
  // A browser slows the timers of a hidden tab, so there lateness means nothing.
  const isLate = !document.hidden && age > REFRESH_MS + LATE_MS;
  if (!hasFailed && !isLate) return;
  document.getElementById("content").className = "old";
  document.getElementById("headline").className = "banner problem";
  const heading = document.querySelector("#headline h2");
  if (heading.textContent !== "Out of date") heading.textContent = "Out of date";
  const notice = document.getElementById("offline");
  notice.textContent = `The daemon does not answer. These figures are ${inWords(age)} old.`;
  notice.hidden = false;
  document.title = `Out of date, ${inWords(age)} old · fleetrender`;
}

async function fetchPage() {
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(GIVE_UP_MS) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    // A proxy may answer with a page of its own.
    return page.querySelector("#content > #headline") ? page : null;
  } catch {
    return null;
  }
}

async function refresh() {
  if (isRefreshing) return;
  isRefreshing = true;
  clearTimeout(nextRefresh);
  const page = await fetchPage();
  isRefreshing = false;
  nextRefresh = setTimeout(refresh, REFRESH_MS);
  hasFailed = !page;
  if (page) {
    show(page);
    readAt = Date.now();
  }
  warnIfOld();
}

nextRefresh = setTimeout(refresh, REFRESH_MS);
setInterval(warnIfOld, 1000);
document.addEventListener("visibilitychange", () => {
  if (document.hidden) return;
  warnIfOld();
  refresh();
});
