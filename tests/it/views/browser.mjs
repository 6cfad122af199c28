// Uses the page as a person would, from within the project that browser.rs prepared.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { chromium } from "playwright-core";

const [link = "", executablePath = ""] = process.argv.slice(2);
const { origin } = new URL(link);
const quiet = ["gpu", "quic", "background-networking", "component-update", "sync"].map((what) => `--disable-${what}`);
const browser = await chromium.launch({ executablePath, args: ["--headless", "--no-first-run", ...quiet] });
const page = await browser.newPage();

/** @type {string[]} */
const complaints = [];
page.on("pageerror", (error) => complaints.push(error.message));
page.on("console", (message) => message.type() === "error" && complaints.push(message.text()));
page.on("request", (request) => request.url().startsWith(origin) || complaints.push(request.url()));

/**
 * @param {string} file
 * @param {string} old
 * @param {string} text
 */
function edit(file, old, text) {
  writeFileSync(file, readFileSync(file, "utf8").replace(old, text));
}

// A hand edit appears without a reload, and the token leaves the address.
await page.goto(link);
await page.evaluate("window.loadedOnce = true");
edit(".pm/w1/m1/README.md", "Uploads", "Edited by hand");
await page.getByRole("link", { name: "Edited by hand" }).waitFor();
assert.equal(await page.evaluate("window.loadedOnce"), true);
assert.equal(page.url(), `${origin}/`);

// Markup in a title or a body stays text on every page, which also fits a phone.
await page.setViewportSize({ width: 360, height: 740 });
for (const path of ["/", "/item/w1/m1", "/item/w1/m1/t002", "/search?q=window.ran", "/diff", "/inbox", "/stats"]) {
  await page.goto(origin + path);
  const hasTitle = (await page.locator("main").innerText()).includes("<script>window.ran = true</script> [link](java");
  assert.equal(hasTitle, path !== "/inbox" && path !== "/stats", path);
  assert.equal(await page.locator("main script, main img, [href^='javascript' i]").count(), 0, path);
  assert.equal(await page.evaluate("window.ran"), undefined, path);
  assert.equal(await page.evaluate("document.documentElement.scrollWidth"), 360, path);
}

// Light and dark differ.
const background = () => page.evaluate("getComputedStyle(document.body).backgroundColor");
const light = await background();
await page.emulateMedia({ colorScheme: "dark" });
assert.notEqual(await background(), light);

// A question is answered by keyboard, and what is half typed outlasts a change to the page.
await page.goto(`${origin}/inbox`);
await page.getByRole("textbox", { name: "Your answer for w1/m1/t001" }).focus();
await page.keyboard.type("Use port");
edit(".pm/w1/m1/t001.md", "Which port?", "Which port?\n\nOne above 1024.");
await page.getByText("One above 1024.").waitFor();
await page.keyboard.type(" 8080");
await page.keyboard.press("Tab");
await page.keyboard.press("Enter");
await page.getByText("Nothing needs you").waitFor();

await page.waitForLoadState();
await page.keyboard.press("/");
await page.keyboard.type("port 8080\n");
await page.locator("mark").waitFor();

assert.deepEqual(complaints, []);
await browser.close();
