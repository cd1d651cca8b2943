// Fetches the page again, and swaps in what has changed. The server has escaped every text.

const EVERY_MS = 3000;
const PATIENCE_MS = 10000;

/**
 * @param {Document} fresh
 * @param {string} selector
 * @returns {void}
 */
function swap(fresh, selector) {
  const [shown, next] = [document.querySelector(selector), fresh.querySelector(selector)];
  if (!shown || !next) throw new Error("the answer is not this page");
  if (shown.isEqualNode(next)) return;
  const focused = shown.contains(document.activeElement) && document.activeElement?.getAttribute("href");
  shown.replaceWith(next);
  const links = focused ? [...next.querySelectorAll("a")] : [];
  links.find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
}

/** @returns {Promise<void>} */
async function refresh() {
  const answer = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
  const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
  // Someone who has selected a name is about to copy it.
  if (getSelection()?.type === "Range") return;
  for (const selector of ["main", "#updated", "title"]) swap(fresh, selector);
}

for (;;) {
  await new Promise((resolve) => setTimeout(resolve, EVERY_MS));
  if (document.hidden) continue;
  const isFresh = await refresh().then(
    () => true,
    () => false,
  );
  document.querySelector("#stale")?.toggleAttribute("hidden", isFresh);
}

export {};
