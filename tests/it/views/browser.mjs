// Uses the page as a person would, from within the project that browser.rs prepared for the scenario.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { chromium } from "playwright-core";

const [scenario = "", program = "", executablePath = ""] = process.argv.slice(2);
const PHONE = { width: 360, height: 740 };
const DESKTOP = { width: 1200, height: 900 };

/** @param {string[]} args */
function pmb(...args) {
  return execFileSync(program, args, { encoding: "utf8" });
}

/** @param {string} port */
async function serve(port) {
  const child = spawn(program, ["serve", "--json", "--port", port], { stdio: ["ignore", "pipe", "ignore"] });
  process.on("exit", () => child.kill());
  const [line] = await once(child.stdout, "data");
  return { child, link: String(JSON.parse(line).link) };
}

const server = await serve("0");
const { origin, port } = new URL(server.link);
const quiet = ["gpu", "quic", "background-networking", "component-update", "sync"].map((what) => `--disable-${what}`);
const browser = await chromium.launch({ executablePath, args: ["--headless", "--no-first-run", ...quiet] });
const context = await browser.newContext({ baseURL: origin, viewport: DESKTOP });
const page = await context.newPage();

/** @type {string[]} */
const complaints = [];
/** Whether the scenario has a request refused, which the console reports. */
let expectsRefusals = false;
context.on("weberror", (error) => complaints.push(error.error().message));
context.on("request", (request) => request.url().startsWith("http://127.0.0.1:") || complaints.push(request.url()));
context.on("console", (message) => {
  const isExpected = expectsRefusals && message.text().startsWith("Failed to load resource");
  if (message.type() === "error" && !isExpected) complaints.push(message.text());
});

/** @param {string} id */
const fileOf = (id) => `.pm/${id}.md`;
/** @param {string} id */
const read = (id) => readFileSync(fileOf(id), "utf8");
/** @param {string} id */
const field = (id, tab = page) => tab.getByRole("textbox", { name: `Your answer for ${id}` });
/** @param {string} id */
const card = (id, tab = page) => tab.locator(`[id="need-${id}"]`);
/** @param {string} id */
const button = (id, tab = page) => card(id, tab).getByRole("button", { name: "Answer" });
/** @param {string} selector */
const textOf = (selector) => page.locator(selector).innerText();

/**
 * @param {string} id
 * @param {string} old
 * @param {string} text
 */
function edit(id, old, text) {
  assert.ok(read(id).includes(old), old);
  writeFileSync(fileOf(id), read(id).replace(old, text));
}

/**
 * Blocks a task on a question, as the loop does.
 * @param {string} id
 * @param {string} question
 */
function ask(id, question) {
  writeFileSync(
    fileOf(id),
    `${read(id).replace("status: todo", "status: blocked")}\n## Decision needed\n\n${question}\n`,
  );
}

/** Nothing is off the screen, behind a scroll bar or cut short. */
async function assertFits() {
  const cut = await page.evaluate(() => {
    const isCut = (/** @type {Element} */ element) =>
      element.getBoundingClientRect().right > innerWidth || element.scrollWidth > element.clientWidth + 1;
    const shown = [...document.querySelectorAll("html, .card, .title, td, .boxes > svg, .lanes svg")];
    return shown.filter((element) => element.checkVisibility() && isCut(element)).map((element) => element.outerHTML);
  });
  assert.deepEqual(cut, [], page.url());
}

/** @type {Record<string, () => Promise<void>>} */
const scenarios = {
  async basics() {
    // A hand edit appears without a reload, and the token leaves the address.
    await page.evaluate("window.loadedOnce = true");
    edit("w1/m1/README", "Uploads", "Edited by hand");
    await page.getByRole("link", { name: "Edited by hand" }).waitFor();
    assert.equal(await page.evaluate("window.loadedOnce"), true);
    assert.equal(page.url(), `${origin}/`);

    // Markup in a title or a body stays text on every page, which also fits a phone.
    await page.setViewportSize(PHONE);
    const withTitle = ["/", "/item/w1", "/item/w1/m1", "/item/w1/m1/t002", "/search?q=window.ran", "/diff"];
    for (const path of [...withTitle, "/inbox", "/stats"]) {
      await page.goto(path);
      const hasTitle = (await textOf("main")).includes("<script>window.ran = true</script> [link](java");
      assert.equal(hasTitle, withTitle.includes(path), path);
      assert.equal(await page.locator("main script, main img, [href^='javascript' i]").count(), 0, path);
      assert.equal(await page.evaluate("window.ran"), undefined, path);
      await assertFits();
    }

    // Light and dark differ.
    const background = () => page.evaluate("getComputedStyle(document.body).backgroundColor");
    const light = await background();
    await page.emulateMedia({ colorScheme: "dark" });
    assert.notEqual(await background(), light);

    // A question is answered by keyboard, and what is half typed outlasts a change to the page.
    expectsRefusals = true;
    await page.goto("/inbox");
    await field("w1/m1/t001").focus();
    await page.keyboard.type("Use port");
    edit("w1/m1/t001", "Which port?", "Which port?\n\nOne above 1024.");
    await page.getByText("One above 1024.").waitFor();
    await page.keyboard.type(" 8080");
    await page.keyboard.press("Tab");
    await page.keyboard.press("Enter");
    // It was begun for other words, so it has to be sent once more.
    await page.getByText("Not saved").waitFor();
    await page.keyboard.press("Enter");
    await page.getByText("Nothing needs you").waitFor();

    await page.keyboard.press("/");
    await page.keyboard.type("port 8080\n");
    await page.locator("mark").waitFor();
  },

  async token() {
    // A browser that never had the link sees nothing of the board.
    expectsRefusals = true;
    const stranger = await (await browser.newContext()).newPage();
    for (const path of ["/", "/item/w1/m1", "/#token=0123"]) {
      await stranger.goto(origin + path);
      assert.match(await stranger.locator("body").innerText(), /^Open the link that pmb serve printed/);
      assert.doesNotMatch(await stranger.content(), /Uploads/);
    }
    await stranger.goto(server.link);
    await stranger.getByRole("link", { name: "Uploads" }).waitFor();

    // A link from an earlier start locks nobody out.
    await page.goto("/item/w1/m1#token=0123");
    assert.equal(await textOf("h1"), "Uploads");

    // Another server on this machine is sent nothing that opens the board.
    const other = createServer((request, response) => response.end(JSON.stringify(request.headers))).listen(
      0,
      "127.0.0.1",
    );
    await once(other, "listening");
    await page.goto(`http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (other.address()).port}/`);
    const sent = JSON.parse(await textOf("body"));
    assert.deepEqual([sent.cookie, sent.authorization], [undefined, undefined]);
  },

  async drafts() {
    const ids = ["w1/m1/t001", "w1/m1/t002", "w1/m1/t003"];
    const [first = "", second = "", third = ""] = ids;
    const assertKept = async (/** @type {string[]} */ kept) => {
      for (const id of kept) assert.equal(await field(id).inputValue(), `Draft for ${id}`);
    };
    await page.goto("/inbox");
    for (const id of ids) await field(id).fill(`Draft for ${id}`);

    // The broken task's card loses its form and goes to the end; the field in use keeps the focus.
    const whole = read(first);
    writeFileSync(fileOf(first), whole.slice(0, 30));
    await card(first).getByText("broken").waitFor();
    await assertKept([second, third]);
    writeFileSync(fileOf(first), whole);
    await field(first).waitFor();
    await assertKept(ids);
    assert.equal(await page.evaluate("document.activeElement.id"), `text-${third}`);

    // The second click may land on the next card's button, and must send nothing.
    await button(first).dblclick();
    await page.locator("#answered").waitFor();
    const next = await button(second).boundingBox();
    assert.ok(next);
    await page.mouse.move(next.x + 5, next.y + 5);
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
    await assertKept([second, third]);
    assert.doesNotMatch(await textOf("main"), /not saved/i);

    await page.reload();
    await assertKept([second, third]);
    assert.deepEqual(
      ids.map((id) => read(id).split("Draft for").length - 1),
      [1, 0, 0],
    );

    // A draft follows its item to the item's own page, and one that was sent does not come back.
    await page.goto(`/item/${second}`);
    await assertKept([second]);
    await page.getByRole("button", { name: "Answer" }).click();
    await page.locator("#answered").waitFor();
    ask(second, "And which host?");
    assert.equal(await field(second).inputValue(), "");
  },

  async newerQuestion() {
    expectsRefusals = true;
    const id = "w1/m1/t001";
    const askAnother = (/** @type {string} */ question) => {
      pmb("pm", "answer", id, "Settled elsewhere.");
      ask(id, question);
    };

    // A page that has heard of no change.
    await context.route("**/events", () => {});
    await page.goto("/inbox");
    await field(id).fill("yes");
    askAnother("Delete the old uploads?");
    await button(id).click();
    await card(id).getByText("Not saved: w1/m1/t001 now asks something else").waitFor();
    await card(id).getByText("Delete the old uploads?").waitFor();
    assert.doesNotMatch(read(id), /: yes/);

    // A page that changes under a finished draft.
    await context.unroute("**/events");
    await page.reload();
    askAnother("Delete the backups too?");
    await card(id).getByText("Delete the backups too?").waitFor();
    await card(id).getByText("The question has changed").waitFor();
    await button(id).click();
    await card(id).getByText("Not saved").waitFor();
    assert.doesNotMatch(read(id), /: yes/);

    await button(id).click();
    await page.locator("#answered").waitFor();
    assert.match(read(id), /backups too\?\n\n## Answer\n\n- [\d-]+: yes\n$/);
  },

  async answeredElsewhere() {
    expectsRefusals = true;
    const id = "w1/m1/t001";
    await context.route("**/events", () => {});
    await page.goto("/inbox");
    await field(id).fill("Port 8080");
    pmb("pm", "answer", id, "Settled elsewhere.");
    const told = new Promise((resolve) => page.once("dialog", (it) => it.accept().then(() => resolve(it.message()))));
    await button(id).click();
    assert.match(await told, /^Not saved: w1\/m1\/t001 no longer waits.*You wrote: Port 8080$/s);
    assert.doesNotMatch(read(id), /8080/);
  },

  async restart() {
    expectsRefusals = true;
    const id = "w1/m1/t001";
    await page.goto("/inbox");
    await field(id).fill("Port 8080");
    server.child.kill();
    await page.getByText("The server is not answering").waitFor();
    await button(id).click();
    await card(id).getByText("Not saved: the server did not reply").waitFor();

    const { link } = await serve(port);
    await page.getByText("The server was restarted").waitFor();
    await (await context.newPage()).goto(link);
    await page.getByText("The server was restarted").waitFor({ state: "hidden" });
    await button(id).click();
    await page.locator("#answered").waitFor();
    assert.match(read(id), /: Port 8080\n$/);
  },

  async tabs() {
    const tabs = [];
    for (let count = 0; count < 9; count++) {
      const tab = await context.newPage();
      await tab.goto("/");
      tabs.push(tab);
    }
    edit("w1/m1/README", "Uploads", "Seen by all");
    for (const tab of tabs) await tab.getByRole("link", { name: "Seen by all" }).waitFor();

    // The first tab listened for all, and another takes its place.
    await page.close();
    edit("w1/m1/README", "Seen by all", "Still seen");
    for (const tab of tabs) await tab.getByRole("link", { name: "Still seen" }).waitFor();
  },

  async boardGone() {
    expectsRefusals = true;
    await page.goto("/inbox");
    await field("w1/m1/t001").fill("Port 8080");
    renameSync(".pm", "elsewhere");
    await page.getByText("there is no board").waitFor();
    assert.doesNotMatch(await textOf("main"), /Nothing needs you/);
    renameSync("elsewhere", ".pm");
    assert.equal(await field("w1/m1/t001").inputValue(), "Port 8080");
  },

  async branch() {
    await page.getByRole("link", { name: "Changes" }).click();
    await page.getByRole("link", { name: "feature/a+b" }).click();
    await page.getByText("since it left").waitFor();
    assert.deepEqual(await page.locator("#changed .tag").allInnerTexts(), ["created"]);
    await page.getByRole("link", { name: "Made on the branch" }).click();
    await page.getByRole("heading", { name: "Made on the branch" }).waitFor();
    await page.getByRole("link", { name: "m1", exact: true }).click();
    await page.locator("#tasks").getByText("Made on the branch").waitFor();
    assert.equal(await page.locator("#tasks .dot.done").count(), 0);
  },

  async evidence() {
    await page.goto("/item/w1/m1/t001");
    const evidence = page.locator("#evidence");
    for (const line of [
      "make e2e — exit 1",
      "Not tried on Windows.",
      "Mutants: 3 of 4 caught",
      "only on the second try",
      "0123abcd",
    ]) {
      await evidence.getByText(line).waitFor();
    }
    assert.equal(
      await evidence.getByRole("link", { name: "report" }).getAttribute("href"),
      "https://example.com/mutants",
    );
    const ticked = evidence.locator(".checks > div:has(.dot.done)");
    assert.deepEqual(await ticked.locator("code").allInnerTexts(), ["make test"]);

    await page.goto("/item/w1/m1/t002");
    const links = await evidence.getByRole("link").evaluateAll((all) => all.map((link) => link.getAttribute("href")));
    assert.deepEqual(links, ["https://example.com/run", "/item/w1/m1/t001", "https://example.com/log"]);
  },

  async graphs() {
    for (const size of [DESKTOP, PHONE]) {
      await page.setViewportSize(size);
      const open = async (/** @type {string} */ id, /** @type {RegExp} */ says) => {
        await page.goto(`/item/${id}`);
        assert.match(await textOf("#graph"), says, id);
        await assertFits();
      };
      // An upright line has no width, so it is its picture that must be visible.
      const drawn = (/** @type {string} */ kind) => page.locator(`#graph svg:visible path.edge${kind}`).count();

      await open("w1/m1", /critical path: 3 steps, 1h40m/);
      assert.ok((await drawn(".critical")) > 0);
      await open("w1/m2", /critical path: 6 steps, 3h/);
      assert.ok((await drawn("")) >= 60);
      await open("w1/m3", /3 steps, 4h\s+t001 → t040 → t060/);
      assert.ok((await drawn("")) >= 60);

      await open("w1/m4", /A cycle.*t001 → t003 → t002 → t001/);
      assert.doesNotMatch(await textOf("#graph"), /critical path/);
      assert.ok((await drawn(".broken")) > 0);
      await open("w1/m5", /at least 30m \(2 without an estimate\).*w1\/m5\/t099 not on the board/s);
      assert.ok((await drawn(".broken")) > 0);
      await open("w1/m6", /Too many dependencies cross each other.*after t020/s);
      await open("w1/m7", /time unknown/);

      for (const path of ["/", "/item/w1", "/search?q=step", "/diff", "/stats"]) {
        await page.goto(path);
        await assertFits();
      }
      assert.equal(await page.getByRole("cell", { name: "$0.50" }).filter({ visible: true }).count(), 2);
    }
  },

  async search() {
    const search = async (/** @type {string} */ text) => {
      await page.getByRole("searchbox").fill(text);
      await page.keyboard.press("Enter");
      await page.getByRole("heading", { name: `with “${text}”` }).waitFor();
    };
    await search("night shift");
    assert.deepEqual(await page.locator(".hit p").allInnerTexts(), ["Owner: the night shift, see the rota"]);
    await page.locator(".hit a").click();
    await page.locator("#readme .prose").getByText("the night shift").waitFor();
    await page.locator("#archive").getByRole("link", { name: "Uploads" }).click();
    await page.getByRole("heading", { name: "Uploads" }).waitFor();

    await search("W1/m1");
    assert.match(await page.locator(".hit").first().innerText(), /^w1\/m1\s+Uploads/);

    await search("a title of");
    const ids = await page.locator(".hit .id").allInnerTexts();
    await page.getByRole("link", { name: "Next" }).click();
    await page.getByText("Page 2 of 2").waitFor();
    ids.push(...(await page.locator(".hit .id").allInnerTexts()));
    assert.equal(new Set(ids).size, 130);
  },

  async needs() {
    await page.setViewportSize(PHONE);
    await page.goto("/");
    assert.match(await textOf("#runs"), /failed.*the remote refused the push; ask for access/s);
    assert.match(await textOf("[id='w2/m1']"), /t012.*running/s);

    // A card's link leads to that card, however far down it is.
    await page.locator("#needs").getByRole("link", { name: "Phone the bank" }).click();
    await card("w1/m2/t001").getByText("Ask for the new limit.").waitFor();
    await page.waitForFunction("scrollY > 0");
    assert.match(await card("w1/m1/t001").locator("pre").innerText(), /expected 3 retries, saw 1/);
    await assertFits();
    await page.goto("/item/w1/m1/t001");
    assert.match(await textOf("#need"), /expected 3 retries, saw 1/);
  },
};

await page.goto(server.link);
await (scenarios[scenario] ?? assert.fail(`no scenario ${scenario}`))();
assert.deepEqual(complaints, []);
await browser.close();
process.exit(0);
