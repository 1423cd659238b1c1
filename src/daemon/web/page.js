// Swaps in a fresh copy of the content, which keeps the scroll position and what is being typed.
async function refresh() {
  if (!document.hidden && getSelection().isCollapsed) {
    let page = null;
    try {
      const response = await fetch(location.href, { signal: AbortSignal.timeout(40000) });
      page = new DOMParser().parseFromString(await response.text(), "text/html");
    } catch {
      // Shown by the notice below.
    }
    const content = page?.querySelector("main");
    document.getElementById("offline").hidden = Boolean(content);
    if (content) {
      document.querySelector("main").replaceWith(content);
      document.title = page.title;
    }
  }
  setTimeout(refresh, 5000);
}
setTimeout(refresh, 5000);
