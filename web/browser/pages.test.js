// What a person does, in Chromium, on the demo's collector and on a store of spans that are named with markup.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { after, test } from "node:test";
import { given, launch, PATIENCE } from "./chromium.js";

/** @import { Locator, Page } from "playwright-core" */

const [DEMO, STORED, MARKUP] = [given("DEMO"), given("STORED"), given("MARKUP")];
const browser = await launch();
after(() => browser.close());
let patience = PATIENCE;

/**
 * visit fails on an exception, a breach of the page's policy, a dialog, or a request to anywhere else.
 * @param {string} name @param {string} url @param {(page: Page) => Promise<void>} steps
 */
function visit(name, url, steps) {
  void test(name, async () => {
    const page = await browser.newPage({ viewport: { width: 1440, height: 900 }, colorScheme: "light" });
    /** @type {string[]} */
    const wrongs = [];
    page.setDefaultTimeout(patience);
    page.on("pageerror", (error) => wrongs.push(String(error)));
    page.on("dialog", (dialog) => wrongs.push(dialog.message()));
    page.on(
      "console",
      (message) => message.type() === "error" && !message.text().startsWith("Failed to load") && wrongs.push(message.text()),
    );
    page.on("request", (request) => new URL(request.url()).origin !== new URL(url).origin && wrongs.push(request.url()));
    try {
      await page.goto(url);
      await steps(page);
      assert.deepEqual(wrongs, []);
    } catch (error) {
      patience = PATIENCE / 10; // the run has failed, so the rest need not wait as long
      console.error(page.url(), wrongs, await page.locator("body").innerText());
      throw error;
    } finally {
      await page.close();
    }
  });
}

/** @param {Page} page @param {string} name */
const card = (page, name) => page.getByRole("region", { name, exact: true });

/** shows waits until an element has a text. @param {Locator} element @param {string | RegExp} hasText */
const shows = (element, hasText) => element.filter({ hasText }).first().waitFor();

/** @param {Page} page @param {string} name */
const open = (page, name) => page.getByRole("navigation").getByRole("link", { name }).click();

/** drag goes between two points, given as shares of an element. @param {Locator} element @param {...[number, number]} points */
async function drag(element, ...points) {
  // An element at the top of the window counts as in view, but the sticky header would take the drag.
  await element.evaluate((e) => e.scrollIntoView({ block: "center" }));
  const [box, { mouse }] = [await element.boundingBox(), element.page()];
  assert.ok(box);
  for (const [i, [x, y]] of points.entries()) {
    await mouse.move(box.x + x * box.width, box.y + y * box.height, { steps: 3 });
    await (i === 0 ? mouse.down() : mouse.up());
  }
}

visit("one click leads from the overview to the culprit three hops away", DEMO, async (page) => {
  await shows(card(page, "Business events that suffer").getByRole("row"), /settlement.*disk\.sync/);
  assert.doesNotMatch(page.url(), /token/);
  const first = await card(page, "Top culprits").locator(".pill").first().innerText();
  await shows(card(page, "What is slow").getByLabel("Chain of causes"), first);
  await card(page, "Top culprits").getByRole("listitem").filter({ hasText: "disk.sync" }).getByLabel("The worst trace of backup").click();

  await shows(card(page, "Verdict"), /Slow disk syncs, caused by backup.*ledgerdb.*net\.peer.*lock\.file.*disk\.sync.*% confidence/);
  await shows(card(page, "Runbook"), /disk\.sync.*Confirm:.*Fix:/);
  await shows(
    card(page, "Causal graph"),
    /Business eventpayment \d+.*net\.peer.*lock\.file flockledgerdb.*Root cause.*disk\.sync fsyncbackup/,
  );
  await page.locator(".flame").press("Escape");
  await shows(card(page, "Flame graph").locator("svg"), "main.(*service).pay");
  const threads = card(page, "Threads on the path");
  await shows(threads.locator(".lanes"), /payments.*ledgerdb.*backup/);
  assert.ok((await threads.locator(".wake").count()) >= 2);
  await drag(threads.locator(".lanes svg"), [0.5, 0.1], [0.7, 0.1]);
  await shows(threads, /from \d+\.\d+ ms/);
  await page.keyboard.press("0");
  await shows(threads, "from the start");

  await page.getByRole("tree").press("End");
  await shows(card(page, "Verdict"), "Verdict on write ledger");
  await page.reload();
  await shows(card(page, "Verdict"), /Verdict on write ledger.*ledger write of settlement \d+, triggered by payment/);
  await page.locator("[role=treeitem][aria-selected=true] .track i[style*='--network']").waitFor();
  const [file] = await Promise.all([page.waitForEvent("download"), page.getByRole("button", { name: "Perfetto" }).click()]);
  assert.match(await readFile(await file.path(), "utf8"), /traceEvents.*backup/s);
});

visit("a drag over the heat map leads to a comparison that names the culprit", DEMO, async (page) => {
  await page.getByRole("link", { name: "settlement", exact: true }).click();
  await shows(card(page, "Operations that suffer").getByRole("row").nth(1), "settle");
  await drag(page.locator(".heatmap"), [0.01, 0.01], [0.999, 0.3]);
  await page.getByRole("link", { name: "Compare with faster spans" }).click();
  await shows(card(page, "What grew"), /slower on average.*Waiting for the network.*Slow disk syncs.*backup/);
  await shows(card(page, "By culprit").getByRole("row").nth(1), /backup.*\+\d.*(sure|chance)/);

  await page.getByRole("button", { name: "Before against after" }).click();
  await shows(card(page, "What grew"), /After: \d+ spans/);
  await page.getByRole("button", { name: "Business event settlement" }).click();
  await page.getByRole("button", { name: "Slow against normal" }).click();
  await shows(card(page, "Differential flame graph"), "POST /payments: ");
  await page.locator(".flame").press("Escape");
  await shows(card(page, "Differential flame graph"), /main\.\(\*service\)\.pay.*all: \+\d/);
});

visit("a replay reproduces the outage, and a longer timeout mends it", DEMO, async (page) => {
  await open(page, "Replay");
  const run = page.getByRole("button", { name: "Run the replay" });
  const payment = card(page, "Before and after").getByRole("row").filter({ hasText: "POST /payments" });
  await run.click();
  await shows(payment, /HTTP\/1.1 500.*HTTP\/1.1 500/);
  await page.getByRole("button", { name: "Add a fault" }).click();
  await page.getByLabel("Kind").selectOption("timeout");
  await page.getByLabel("Value").fill("soon");
  await run.click();
  await shows(page.getByRole("alert"), "soon");
  await page.getByLabel("Value").fill("1s");
  await run.click();
  await shows(payment, /changed.*HTTP\/1.1 500.*HTTP\/1.1 200/);
  await page.reload();
  await shows(card(page, "Before and after"), /timeout peer=127\.0\.0\.1:\d+,to=1s.*ended differently/);
});

visit("health switches a group of probes, and times a function", DEMO, async (page) => {
  await open(page, "Health");
  await shows(
    card(page, "Health"),
    /Overhead[\d.]+%.*Join rate>?\d+%of [\d,]{3,} spans.*History[\d.]+ (ms|s|min).* in full detail; limit \d+ MiB.*Records lost/,
  );
  const locks = card(page, "Probes").getByRole("row").filter({ hasText: "own locks" });
  await locks.getByRole("button", { name: "Off" }).click();
  await shows(locks, "detached");
  await locks.getByRole("button", { name: "Auto" }).click();
  await shows(locks, "attached");
  await page.getByLabel("Process id").fill(given("SERVICE_PID"));
  await page.getByLabel("Probe", { exact: true }).fill("uprobe:main.(*service).pay");
  await page.getByLabel("Seconds").fill("600");
  await page.getByRole("button", { name: "Start the probe" }).click();
  await shows(page.getByRole("article"), "running");
  await fetch(given("PAYMENTS"), { method: "POST" });
  await shows(page.getByRole("article"), /calls1median/);
  await page.getByRole("button", { name: "Stop", exact: true }).click();
  await shows(page.getByRole("article"), "ended");
});

visit("the keyboard alone searches, and a new payment shows in the feed", DEMO, async (page) => {
  const feed = card(page, "Latest spans");
  await shows(feed, /Live.*payment \d+/);
  // Only the stream can bring it now.
  await page.route("**/SearchSpans", () => undefined);
  const trace = "5".repeat(32);
  await fetch(given("PAYMENTS"), { method: "POST", headers: { traceparent: `00-${trace}-${"5".repeat(16)}-01` } });
  await feed.locator(`[href*="${trace}"]`).waitFor();
  await page.keyboard.type("/backu");
  await page.keyboard.press("Enter");
  await page.waitForURL(/culprit=backup/);
  await shows(card(page, "What is slow"), "caused by backup");
  await page.keyboard.type("/98698");
  await page.keyboard.press("Enter");
  await shows(card(page, "What is slow"), "of 1 stored");
  await page.locator(".heatmap").press("ArrowLeft");
  await page.keyboard.press("Enter");
  await page.waitForURL(/at=\d+/);
});

visit("without the token there is only a form to sign in", new URL(DEMO).origin, async (page) => {
  await page.getByLabel("Token or password").fill(DEMO.split("token=")[1] ?? "");
  await page.keyboard.press("Enter");
  await card(page, "Top culprits").waitFor();
});

visit("markup in names stays text on every page", STORED, async (page) => {
  const clean = async () => assert.equal(await page.locator("main :is(img, script), [onerror], #injected").count(), 0);
  await shows(card(page, "What is slow"), MARKUP);
  await shows(card(page, "Latest spans"), MARKUP);
  await card(page, "Operations that suffer").getByRole("link", { name: MARKUP, exact: true }).click();
  await shows(page.locator(".chip"), MARKUP);
  await shows(card(page, "Operations that suffer"), /of 12/);
  await clean();
  await open(page, "Compare");
  await shows(card(page, "By operation"), MARKUP);
  await clean();
  await page.goBack();
  await page.getByRole("link", { name: "See the evidence" }).click();
  await shows(page.getByRole("treeitem"), MARKUP);
  await shows(card(page, "Causal graph"), MARKUP);
  await shows(card(page, "Threads on the path"), "<b id=injected>");
  await shows(card(page, "Where its time went"), `note${MARKUP}`);
  await clean();
  const id = /trace\/(\w+)/.exec(page.url())?.[1] ?? "";
  assert.equal(await page.getByRole("link", { name: "Open in Jaeger" }).getAttribute("href"), `http://localhost:16686/trace/${id}`);
  await page.getByRole("combobox", { name: "Search" }).fill(id.toUpperCase());
  await shows(page.getByRole("option").first(), "Trace");
});

visit("empty and failed pages say what to do, and the theme is kept", STORED, async (page) => {
  for (const [hash, advice] of Object.entries({
    "/?service=nobody": "clear the filters",
    "/?cause=dsik": "is no cause",
    "/?from=noon": "Start afresh",
    [`/trace/${"1".repeat(32)}`]: "keep_above",
    "/trace/x": /trace_id/i,
    "/replay": "Nothing has been recorded",
    "/health": "underspan doctor",
  })) {
    await page.goto(`${STORED}#${hash}`);
    await shows(page.getByRole("main"), advice);
  }
  const ground = () => page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
  const light = await ground();
  await page.getByRole("button", { name: "Use the dark theme" }).click();
  await page.route("**/GetOverview", (route) => route.abort());
  await open(page, "Overview");
  await page.reload();
  await shows(page.getByRole("alert"), "still running");
  assert.notEqual(await ground(), light);
  await page.unrouteAll();
  await page.getByRole("button", { name: "Try again" }).click();
  await card(page, "Top culprits").waitFor();
});
