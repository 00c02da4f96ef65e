// How a reply's Markdown reads.

import assert from "node:assert/strict";
import { scenario } from "./rig.js";

/** A line of Markdown, and its elements with no attribute but a link's address. */
const LINES = [
  ["气温3~5℃，明天2~8℃，约~10 天~", "气温3~5℃，明天2~8℃，约~10 天~"],
  ["原价~~“一百”~~现价 50，a ~~b~~", "原价<del>“一百”</del>现价 50，a <del>b</del>"],
  ["**注意：**这是", "<strong>注意：</strong>这是"],
  ["这是**“重点”**和*（补充）*内容", "这是<strong>“重点”</strong>和<em>（补充）</em>内容"],
  ["增长**50%**以上，**注意：**API 用**`run`**启动", "增长<strong>50%</strong>以上，<strong>注意：</strong>API 用<strong><code>run</code></strong>启动"],
  ["先说，**一。**再说，**二。**完", "先说，<strong>一。</strong>再说，<strong>二。</strong>完"],
  ["**外层*内层*：**后文", "<strong>外层<em>内层</em>：</strong>后文"],
  ["2 * 3 * 4，变量_名字_不变", "2 * 3 * 4，变量_名字_不变"],
  ["详见 https://example.test/docs。然后", "详见 <a https://example.test/docs>https://example.test/docs</a>。然后"],
  ["见（https://example.test/a?b=1&copy;=2）和https://example.test/b了解", "见（<a https://example.test/a?b=1&copy;=2>https://example.test/a?b=1&copy;=2</a>）和<a https://example.test/b>https://example.test/b</a>了解"],
  ["https://example.test/wiki/北京，www.example.test,然后", "<a https://example.test/wiki/北京>https://example.test/wiki/北京</a>，<a http://www.example.test>www.example.test</a>,然后"],
  ["[文档](https://example.test/说明。?a&amp;b)", "<a https://example.test/说明。?a&b>文档</a>"],
  ["From $5 to $10, in $HOME/$USER \\[1\\]", "From $5 to $10, in $HOME/$USER [1]"],
  ["售价 5$，或 8$，都可以", "售价 5$，或 8$，都可以"],
  ["&lt;b&gt; &copy; &#38;lt; &nothing; `&lt;`", "<b> © &lt; &nothing; <code>&lt;</code>"],
];

const SAMPLE = String.raw`质能方程 $E = mc^2$ 与 \(a_1 * b_2 * c\)，求根公式：
$$
x = \frac{-b \pm \sqrt{b^2 - 4ac}}{2a}
-
0
$$

\[ \begin{pmatrix} 1 & 2 \\ 3 & 4 \end{pmatrix} \sum_{i=1}^n i \]

Broken: $\nosuch{x}$ and $\href{https://example.test}{x}$

${"```"}rust
// 缓存
fn main() { let text = "<b>&amp;"; assert!(1 < 2); }
${"```"}

| 城市 | 今天的天气 | 明天的天气 | 空气质量 | 出行建议 | Wind |
|---|---|---|---|---|--:|
| 北京 | 多云间晴 | 小雨转阴 | 轻度污染 | 早晚偏凉，带件外套 | 12 km/h |
`;

scenario("tildes, bold and links read as written in Chinese text", async (rig) => {
  await rig.open();
  (await rig.ask("天气")).say(LINES.map(([line]) => line).join("\n\n"));
  await rig.see(".turn-end");
  const drawn = await rig.page.locator(".markdown > p").evaluateAll((paragraphs) => {
    /** @param {Node} node @returns {string} */
    const inside = (node) =>
      [...node.childNodes].map((it) => (it instanceof Element ? `<${[it.localName, it.getAttribute("href")].join(" ").trim()}>${inside(it)}</${it.localName}>` : it.textContent)).join("");
    return paragraphs.map(inside);
  });
  assert.deepEqual(drawn, LINES.map(([, expected]) => expected));
});

scenario("code is highlighted and maths is set, each loaded when needed, and a table scrolls on a phone", async (rig) => {
  const { page } = rig;
  const loaded = () => page.evaluate(() => performance.getEntriesByType("resource").flatMap(({ name }) => /vendor\/(highlight|temml)\.js/.exec(name)?.[1] ?? []).sort());
  await rig.open();
  (await rig.ask("Plain")).say("It costs $5.\n\n```\nplain\n```");
  await rig.see(".turn-end");
  assert.deepEqual(await loaded(), []);

  (await rig.ask("Rich")).say(SAMPLE);
  await rig.see(".maths.display mfrac");
  await rig.see(".hljs-string", '"<b>&amp;"');
  assert.deepEqual(await loaded(), ["highlight", "temml"]);
  assert.equal(await page.locator(".markdown math").count(), 4);
  await rig.see(".markdown p", String.raw`Broken: $\nosuch{x}$ and $\href{https://example.test}{x}$`);
  assert.equal(await page.locator("pre > code").last().textContent(), '// 缓存\nfn main() { let text = "<b>&amp;"; assert!(1 < 2); }');
  await rig.shoot("rich");

  await page.setViewportSize({ width: 375, height: 760 });
  await page.waitForFunction(() => innerWidth === 375);
  assert.ok(await page.locator(".table").evaluate((it) => it.scrollWidth > it.clientWidth && it.clientHeight < 100));
  assert.ok(await page.locator(".timeline").evaluate((it) => it.scrollWidth <= it.clientWidth));
  await rig.shoot("rich phone", "dark");
});

scenario("a code block keeps its button while it streams, and endless nesting stays text", async (rig) => {
  const { page } = rig;
  await rig.open();
  const turn = (await rig.ask("Code")).send({ content: "```python\nfirst = 1\n" });
  await page.locator(".markdown pre button").focus();
  turn.send({ content: "second = 2\n```\n\nOne\n\nTwo\n\nThree\n\n" });
  await rig.see(".markdown", "Three");
  await rig.see(".markdown pre button:focus");
  turn.say(`${">".repeat(200)} deep`);
  await rig.see(".markdown blockquote", "deep");
});
