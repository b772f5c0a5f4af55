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
  acceptAll: ["Accept the {count} seen (Ctrl+Enter)", "确认已显示的 {count} 行（Ctrl+Enter）"],
  nextScreen: ["Next screen (Ctrl+Enter)", "下一屏（Ctrl+Enter）"],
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
  searching: ["More may be found: the model has read {read} of {total} lines.", "可能还有更多结果：共 {total} 行，模型已识别 {read} 行。"],
  unsavedCount: ["{count} not saved", "{count} 行未保存"],
  unsaved: ["Your text is not saved.", "输入的文字尚未保存。"],
  elsewhere: ["Decided in another tab.", "已在其他标签页中处理。"],
  replace: ["Save mine instead", "改用我的文字"],
  discard: ["Discard mine", "放弃我的修改"],
  unlock: ["Change it here", "在此修改"],
  conflict: [
    "Not saved: a line was decided in another tab. Use the buttons below it to choose.",
    "未保存：该行已在其他标签页中处理。请用该行下方的按钮选择。",
  ],
  notUndone: ["Not undone: the line has since been changed in another tab.", "未撤销：该行之后已在其他标签页中修改。"],
  nothingToUndo: ["Nothing was undone: your last action saved nothing.", "未撤销任何内容：上一步操作没有保存。"],
  unseen: ["Check these lines first, then press Ctrl+Enter again.", "请先核对这些行，再按 Ctrl+Enter。"],
  offline: [
    "crnn label has stopped. Start it again and keep this page open; what is waiting will then be saved.",
    "crnn label 已停止。请重新启动，并保持本页打开，等待中的操作随后会自动保存。",
  ],
  otherOutput: [
    "The crnn label at this address is not this page's. Start the earlier command again, or open the new link.",
    "此地址上运行的 crnn label 不属于本页。请重新运行之前的命令，或打开新的链接。",
  ],
  badLabel: ["Not saved: {detail}", "未保存：标注不能含有制表符或控制字符，也不能过长。"],
  unreadable: ["The image cannot be read: {detail}", "无法读取图片：文件缺失、已损坏或格式不受支持。"],
  imageChanged: ["The image has changed on disk. Start crnn label again.", "图片文件已被改动，请重新启动 crnn label。"],
  unknownLine: ["This image is no longer in the data.", "数据中已没有这张图片。"],
  cannotWrite: ["Not saved: {detail}", "未保存：无法写入输出文件，请检查磁盘空间和写入权限。"],
  badOutput: ["Nothing can be saved: {detail}", "无法保存：输出文件被改动后无法识别。每行应为图片路径、制表符和文字，请修正该文件。"],
  readingStopped: ["The model has stopped reading: {detail}", "模型已停止识别，原因见终端。"],
  failed: ["The request failed: {detail}", "请求失败，原因见终端。"],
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
