import { chromium } from "playwright-core";

// Prints, as JSON, what a function finds with a page of a Chromium that reaches only loopback.
export async function inspect(find) {
  const browser = await chromium.launch({
    executablePath: "/usr/bin/chromium",
    args: ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
  try {
    const page = await browser.newPage({ viewport: { width: 1280, height: 900 } });
    page.setDefaultTimeout(100_000);
    console.log(JSON.stringify(await find(page)));
  } finally {
    await browser.close();
  }
}
