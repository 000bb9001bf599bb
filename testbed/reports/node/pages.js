// Opens each HTML or Markdown file, and says what it shows. With SHOTS set, it saves a picture of each theme beside the file.
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { marked } from "marked";
import { inspect } from "./browser.js";

await inspect(async (page) => {
  const found = {};
  let trouble;
  page.on("request", (request) => request.isNavigationRequest() || trouble.push(request.url()));
  page.on("console", (message) => trouble.push(message.text()));
  page.on("dialog", (dialog) => (trouble.push(dialog.message()), dialog.dismiss()));
  for (const path of process.argv.slice(2)) {
    trouble = [];
    if (path.endsWith(".md")) {
      await page.goto("about:blank");
      await page.setContent(marked.parse(readFileSync(path, "utf8")));
    } else {
      await page.goto(pathToFileURL(path).href);
    }
    const backgrounds = [];
    for (const colorScheme of ["light", "dark"]) {
      await page.emulateMedia({ colorScheme });
      backgrounds.push(await page.evaluate(() => getComputedStyle(document.body).backgroundColor));
      if (process.env.SHOTS) await page.screenshot({ path: `${path}.${colorScheme}.png`, fullPage: true });
    }
    const shown = await page.evaluate(() => {
      const all = (selector, take) => [...document.querySelectorAll(selector)].map(take);
      return {
        text: document.body.innerText,
        headings: all("h2", (e) => e.textContent),
        tags: [...new Set(all("body *", (e) => e.localName))],
        links: all("a", (e) => e.getAttribute("href")),
        tooWide: document.documentElement.scrollWidth > innerWidth,
      };
    });
    found[path] = { ...shown, backgrounds, trouble };
  }
  return found;
});
