const WORDS = {
  doubtful: ["Doubtful first", "存疑优先"],
  confident: ["Confident, many at once", "高置信度批量核对"],
  confirmed: ["Confirmed", "已确认"],
  skipped: ["Skipped", "已跳过"],
  rejected: ["Rejected", "已剔除"],
  open: ["", ""],
  search: ["Search texts and file names", "搜索文字或文件名"],
  language: ["中文", "English"],
  accept: ["accept", "确认"],
  acceptAll: ["Accept all of these (Ctrl+Enter)", "确认本页全部（Ctrl+Enter）"],
  alternative: ["next alternative", "下一个候选"],
  skip: ["skip", "跳过"],
  reject: ["reject", "剔除"],
  undo: ["undo", "撤销"],
  move: ["move", "上下移动"],
  counts: ["{confirmed} confirmed, {open} to go, of {total}", "共 {total} 行，已确认 {confirmed} 行，剩余 {open} 行"],
  reading: [" · the model has read {read}", " · 模型已识别 {read} 行"],
  waiting: ["Reading the images…", "正在识别图片……"],
  empty: ["No more lines here.", "这里没有更多了。"],
  modelReads: ["the model reads {reading}", "模型识别为 {reading}"],
  finish: ["To fine-tune on the confirmed lines, run:", "用已确认的数据微调，请运行："],
  emptyLabel: ["A label cannot be empty. If the image has no text, reject it.", "标注不能为空。图片中没有文字时，请将其剔除。"],
  changedElsewhere: [
    "Not saved: a line was changed in another tab. Its saved state is shown below it; repeat to replace that.",
    "未保存：该行已在其他标签页中修改，行下方显示的是已保存的内容。再操作一次即可覆盖。",
  ],
  offline: ["Not saved: crnn label has stopped. Start it again, then repeat.", "未保存：crnn label 已停止。请重新启动后再试。"],
};

let chinese = (localStorage.language ?? navigator.language).startsWith("zh");

export function say(key, values = {}) {
  return WORDS[key][+chinese].replace(/\{(\w+)\}/g, (_, name) => values[name].toLocaleString());
}

export function translate(other = false) {
  if (other) localStorage.language = (chinese = !chinese) ? "zh" : "en";
  document.documentElement.lang = chinese ? "zh-CN" : "en";
  for (const element of document.querySelectorAll("[data-say]")) element.textContent = say(element.dataset.say);
  const search = document.getElementById("search");
  search.placeholder = search.ariaLabel = say("search");
}
