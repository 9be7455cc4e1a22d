import { join } from "node:path";
import { chromium } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { LOCAL } from "./support/engines.ts";
import { provideProgram } from "./support/programs.ts";
import { createProject } from "./support/project.ts";
import { eventually } from "./support/servers.ts";

const bin = provideProgram({ program: "chromium", debian: ["chromium"] });

const HOSTILE = `<script>alert("x")</script> & 在庫`;

test.skipIf(!bin)(
  "the page shows 500 tables, trouble first, on a phone and in the dark, and text stays text",
  async () => {
    const plain = Array.from({ length: 497 }, (_, index) => [
      `table_${index}`,
      { mode: "replace", from: "t", schedule: "never" },
    ]);
    const tables = {
      ...Object.fromEntries(plain),
      [HOSTILE]: { mode: "replace", from: "t" },
      broken: { mode: "replace", from: "<img src=x>" },
      stock: { mode: "snapshot", from: "t" },
    };
    const p = await createProject(LOCAL, tables, "CREATE TABLE t (n integer); INSERT INTO t VALUES (1)");
    await p.sync({ at: "2026-03-01", select: ["stock", HOSTILE] });
    const service = await p.serve({ now: () => new Date("2026-03-03T12:00Z") });
    const quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"];
    const browser = await chromium.launch({
      executablePath: join(bin, "chromium"),
      args: [...quiet, "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
    });
    onTestFinished(() => browser.close());
    const page = await browser.newPage({ viewport: { width: 360, height: 740 }, colorScheme: "dark" });
    const complaints = [];
    page
      .on("console", (message) => complaints.push(message.text()))
      .on("dialog", () => complaints.push("a script ran"));
    page.on("request", (request) => request.url().startsWith(service.url) || complaints.push(request.url()));
    const overflow = () => page.evaluate(() => document.documentElement.scrollWidth - window.innerWidth);

    await eventually(async () => expect(await (await service.get("/")).text()).toContain("2 of 500 tables are fresh"));
    await page.goto(service.url);
    expect(await page.textContent("h1")).toBe("1 of 500 tables needs attention");
    expect(await page.textContent("li")).toMatch(/✕ failed\s*broken.*"<img src=x>"/s);
    expect([await page.locator("tbody tr").count(), await page.textContent("tbody a"), await overflow()]).toEqual([
      500,
      "broken",
      0,
    ]);
    expect(await page.evaluate(() => getComputedStyle(document.body).backgroundColor)).toBe("rgb(18, 21, 19)");

    await page.getByRole("link", { name: "stock" }).click();
    expect([await page.locator(".calendar i").allTextContents(), await overflow()]).toEqual([["✓", "✕", "✓"], 0]);

    await page.goto(service.url);
    await page.getByRole("searchbox").fill('<SCRIPT>alert("');
    await page.keyboard.press("Enter");
    await page.waitForURL(/q=/);
    expect(await page.locator("tbody tr").count()).toBe(1);
    await page.click("tbody a");
    expect(await page.textContent("h1")).toBe(HOSTILE);
    expect(complaints).toEqual([]);
    expect(await (await service.get("/metrics")).text()).toContain(`kakehi_rows{table=${JSON.stringify(HOSTILE)}} 1`);
  },
);
