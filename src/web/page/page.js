// Fetches the page again, and patches in what has changed. The server has escaped every text.

const EVERY_MS = 3000;
const PATIENCE_MS = 10000;
const OUT_OF_DATE = "Out of date: ";

/**
 * Rewrites only the part of a text that differs, so that a selection in the rest of it stays.
 * @param {Node} shown
 * @param {Node} next
 * @returns {boolean} Whether Idiomorph has still to patch it.
 */
function patchText(shown, next) {
  if (!(shown instanceof Text && next instanceof Text)) return true;
  const [before, after] = [shown.data, next.data];
  const shortest = Math.min(before.length, after.length);
  let [start, end] = [0, 0];
  while (start < shortest && before[start] === after[start]) start++;
  while (end < shortest - start && before.at(-1 - end) === after.at(-1 - end)) end++;
  if (before !== after) {
    shown.replaceData(start, before.length - start - end, after.slice(start, after.length - end));
  }
  return false;
}

/** @returns {Promise<void>} */
async function refresh() {
  const answer = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
  const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
  for (const selector of ["main", "#updated"]) {
    const [shown, next] = [document.querySelector(selector), fresh.querySelector(selector)];
    if (!shown || !next) throw new Error("the answer is not this page");
    Idiomorph.morph(shown, next, {
      // It is the reader who opens and closes a <details>.
      callbacks: { beforeNodeMorphed: patchText, beforeAttributeUpdated: (name) => name !== "open" },
    });
  }
  document.title = fresh.title;
}

for (;;) {
  await new Promise((resolve) => setTimeout(resolve, EVERY_MS));
  const isFresh = await refresh().then(
    () => true,
    () => false,
  );
  document.querySelector("#stale")?.toggleAttribute("hidden", isFresh);
  if (!isFresh && !document.title.startsWith(OUT_OF_DATE)) document.title = OUT_OF_DATE + document.title;
  // A tab in the background is read by its title, and can wait longer.
  for (let waits = 0; document.hidden && waits < 9; waits++) {
    await new Promise((resolve) => setTimeout(resolve, EVERY_MS));
  }
}

export {};
