// Fetches the page again, and patches in what has changed. The server has escaped every text.

const EVERY_MS = 3000;
const PATIENCE_MS = 10000;
const OUT_OF_DATE = "Out of date: ";

/**
 * Rewrites only the words that differ, so that a selection in the others stays.
 * @param {Node} shown
 * @param {Node} next
 * @returns {boolean} Whether Idiomorph has still to patch it.
 */
function patchText(shown, next) {
  if (!(shown instanceof Text && next instanceof Text)) return true;
  const [before, after] = [shown.data.split(/( )/), next.data.split(/( )/)];
  let at = 0;
  while (before.length > 0 || after.length > 0) {
    const [dropped, added] = wordsUntilAlike(before, after);
    const [gone, come] = [before.splice(0, dropped).join(""), after.splice(0, added).join("")];
    if (gone !== come) shown.replaceData(at, gone.length, come);
    at += come.length + (after.shift() ?? "").length;
    before.shift();
  }
  return false;
}

/**
 * The fewest words to take off each list, after which both begin with the same word.
 * @param {string[]} before
 * @param {string[]} after
 * @returns {[number, number]}
 */
function wordsUntilAlike(before, after) {
  for (let both = 0; both < before.length + after.length; both++) {
    for (let dropped = 0; dropped <= both && dropped < before.length; dropped++) {
      const isASpaceOutOfStep = both > 0 && before[dropped] === " ";
      if (before[dropped] === after[both - dropped] && !isASpaceOutOfStep) return [dropped, both - dropped];
    }
  }
  return [before.length, after.length];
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
