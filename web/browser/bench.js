// Prints, as JSON, how long the pages of a large store take in Chromium.
import { given, launch, PATIENCE } from "./chromium.js";

const browser = await launch();

/** painted opens a view in a new tab, and gives the time from the navigation to the frame that has an element. @param {string} hash @param {string} selector */
async function painted(hash, selector) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  page.setDefaultTimeout(PATIENCE);
  await page.waitForTimeout(1500); // Chromium goes on setting up a new window, on the same CPUs
  await page.goto(given("STORED") + hash, { waitUntil: "commit" });
  const ms = await page.evaluate(
    async ({ selector, patience }) => {
      while (!document.querySelector(selector)) {
        if (performance.now() > patience) throw new Error(document.body.innerText);
        await new Promise(requestAnimationFrame);
      }
      await new Promise(requestAnimationFrame);
      return performance.now();
    },
    { selector, patience: PATIENCE },
  );
  return { page, ms };
}

/** @param {number[]} list @param {number} share */
const quantile = (list, share) => list.toSorted((a, b) => a - b)[Math.ceil(share * list.length) - 1];

/** @type {Record<string, number | undefined>} */
const figures = {};
await (await painted("#/health", ".empty h3")).page.close(); // the browser's own start is not counted
for (const [name, hash] of Object.entries({
  overview: "#/?last=all",
  filtered: "#/?last=all&service=service-3",
  compare: "#/compare?last=all",
})) {
  const times = [];
  for (let i = 0; i < 5; i++) {
    const { page, ms } = await painted(hash, name === "compare" ? ".changes" : ".heatmap .cells");
    times.push(ms);
    await page.waitForFunction(() => !document.querySelector(".spinner"));
    await page.close();
  }
  figures[`${name}-p50-ms`] = quantile(times, 0.5);
  figures[`${name}-max-ms`] = quantile(times, 1);
}

const { page, ms } = await painted(`#/trace/${given("TRACE")}`, "[role=treeitem]");
await page.locator(".lanes").waitFor();
const frames = await page.getByRole("tree").evaluate(async (rows) => {
  rows.scrollIntoView({ block: "center" });
  const times = [];
  // Ten seconds at 60 frames a second, from the first span to the last.
  for (let i = 0, last = await new Promise(requestAnimationFrame); i <= 600; i++) {
    rows.scrollTop = (i * rows.scrollHeight) / 600;
    const now = await new Promise(requestAnimationFrame);
    times.push(now - last);
    last = now;
  }
  return times;
});
await page.getByRole("treeitem").filter({ hasText: "step 4999" }).waitFor();
console.log(JSON.stringify({ ...figures, "trace-ms": ms, "frame-p50-ms": quantile(frames, 0.5), "frame-p99-ms": quantile(frames, 0.99) }));
await browser.close();
