// The conversation in a Chinese browser.

import assert from "node:assert/strict";
import { FULL_ACCESS, PHONE, reopen } from "./conversation.js";
import { scenario } from "./rig.js";

/** @param {import("./rig.js").Rig} rig @param {string} name */
async function shootBoth(rig, name) {
  await rig.shoot(`zh ${name}`);
  await rig.page.setViewportSize(PHONE);
  await rig.shoot(`zh ${name} phone`, "dark");
  assert.ok(await rig.page.evaluate(() => [...document.querySelectorAll(".timeline, footer")].every((part) => part.scrollWidth <= part.clientWidth)));
  await rig.page.setViewportSize({ width: 1280, height: 860 });
}

scenario(
  "a conversation is in Chinese, and fits a phone",
  async (rig) => {
    const { page, model } = rig;
    rig.write("work/说明.txt", "版本 1\n");
    await rig.open();
    await rig.see(".intro", "今天做点什么？");
    const field = page.getByLabel("消息");
    await field.fill("发布新版本");
    await rig.press("发送");
    const edit = { file_path: "说明.txt", old_string: "1", new_string: "2" };
    (await model.next()).call(["read", { file_path: "说明.txt" }], ["edit", edit], ["bash", { command: "echo 构建中; sleep 600", timeoutMs: 1000, workdir: "." }]);
    await rig.see(".call.failed", "超时");
    (await model.next()).call(["bash", { command: "cp 说明.txt ..\necho 完成", ...FULL_ACCESS, justification: "发布目录在项目之外。" }]);
    await rig.see(".prompt", /允许调用 bash 吗？.*模式.*理由.*共 2 行/s);
    await shootBoth(rig, "approval");
    await rig.press("拒绝");
    await rig.see(".call.denied", "你已拒绝");

    const options = [{ label: "今天", description: "立即通知用户" }, { label: "明天" }];
    (await model.next()).call(["ask_user_question", { questions: [{ question: "什么时候发布？", options }, { question: "版本叫什么？" }] }]);
    await page.getByLabel("今天").check();
    await rig.press("提交回答");
    await rig.see(".prompt", "还有 1 个问题没有回答。");
    await shootBoth(rig, "questions");
    await rig.press("只提交已回答的");

    (await model.next()).send({ content: "好的，我先写发布说明" });
    await field.fill("写完再打标签");
    await rig.press("排队");
    await rig.see(".queue-actions", "排队中");
    await shootBoth(rig, "running");
    await rig.kill();
    await reopen(rig);
    await rig.see(".queue-actions", "未发送");
    await rig.see(".statistics", "1 轮");
    await shootBoth(rig, "killed");
    const files = await page.evaluate(() => performance.getEntriesByType("resource").map((entry) => entry.toJSON()));
    const bytes = files.filter(({ name }) => name.endsWith(".js")).reduce((sum, file) => sum + file.decodedBodySize, 0);
    // The folder's scripts still have their comments.
    if (!process.env.TENON_PAGE_FOLDER) assert.ok(bytes > 0 && bytes < 150_000, `the page took ${bytes} bytes of JavaScript`);
    await rig.press("继续");
    assert.equal((await model.next()).lastText, "请继续。");
  },
  { locale: "zh-CN" },
);
