const WORDS = {
  en: {
    choose: "Choose a file", hint: "Drop or paste an image, a TIFF or a PDF here.", copy: "Copy the text",
    copied: "Copied.", token: "This service needs its token:", retry: "Try again", reading: "reading…",
    offline: "The service does not answer.", failed: "The file was not read: ",
    found: (pages, lines) => `${pages} page${pages === 1 ? "" : "s"}, ${lines} line${lines === 1 ? "" : "s"}`,
  },
  zh: {
    choose: "选择文件", hint: "将图片、TIFF 或 PDF 拖放或粘贴到这里。", copy: "复制文字",
    copied: "已复制。", token: "此服务需要令牌：", retry: "重试", reading: "正在识别…",
    offline: "服务没有响应。", failed: "未能识别该文件：",
    found: (pages, lines) => `共 ${pages} 页，${lines} 行`,
  },
};
const UNSURE_BELOW = 0.8;
const language = navigator.language.startsWith("zh") ? "zh" : "en";
const words = WORDS[language];
const element = (id) => document.getElementById(id);
const main = document.querySelector("main");
let latestFile, pending, text;

function dataUrl(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

async function ask(file, signal) {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${element("token").value.trim()}` };
  const body = JSON.stringify({ file: await dataUrl(file) });
  const response = await fetch("ocr", { method: "POST", headers, body, signal }).catch(() => null);
  return response ? response.json() : { errorMsg: words.offline };
}

async function read(file) {
  if (!file) return;
  pending?.abort();
  const { signal } = (pending = new AbortController());
  latestFile = file;
  main.replaceChildren();
  element("error").hidden = element("copy").hidden = true;
  element("status").textContent = `${file.name}: ${words.reading}`;
  const { result, errorCode, errorMsg } = await ask(file, signal).catch((error) => ({ errorMsg: error.message }));
  if (signal.aborted) return;
  element("unlock").hidden = errorCode !== 401;
  element("status").textContent = file.name;
  if (result) return show(result);
  element("error").textContent = words.failed + errorMsg;
  element("error").hidden = false;
}

function show({ ocrResults: pages, dataInfo }) {
  main.replaceChildren(...pages.map((page, index) => section(page, dataInfo.pages?.[index] ?? dataInfo)));
  element("status").textContent += `: ${words.found(pages.length, main.querySelectorAll("li").length)}`;
  text = pages.map((page) => page.prunedResult.paragraphs.join("\n")).join("\n\n");
  element("copy").hidden = !(text.trim() && navigator.clipboard);
}

function section({ prunedResult: found, inputImage }, { width, height }) {
  const page = element("page").content.cloneNode(true);
  const [picture, list] = [page.querySelector("svg"), page.querySelector("ol")];
  page.querySelector("img").src = `data:image/jpeg;base64,${inputImage}`;
  picture.setAttribute("viewBox", `0 0 ${width} ${height}`);
  list.hidden = !found.rec_texts.length;
  found.rec_texts.forEach((line, index) => {
    const box = picture.appendChild(document.createElementNS(picture.namespaceURI, "polygon"));
    const row = list.appendChild(document.createElement("li"));
    const confidence = found.rec_confidences[index];
    box.setAttribute("points", found.rec_polys[index].join(" "));
    box.onclick = () => row.scrollIntoView({ block: "nearest" });
    row.textContent = line;
    row.dataset.confidence = `${Math.floor(confidence * 100)}%`;
    const point = (isOn) => [box, row].forEach((each) => each.classList.toggle("pointed", isOn));
    for (const each of [box, row]) {
      each.classList.toggle("unsure", confidence < UNSURE_BELOW);
      each.onpointerenter = () => point(true);
      each.onpointerleave = () => point(false);
    }
  });
  return page;
}

document.documentElement.lang = language;
for (const each of document.querySelectorAll("[data-say]")) each.textContent = words[each.dataset.say];
// A fragment is never sent, so the token in the printed link reaches no log.
element("token").value = location.hash.match(/^#token=(.*)/)?.[1] ?? "";
history.replaceState(null, "", location.pathname);

element("choose").onclick = () => element("file").click();
element("file").onchange = ({ target }) => { read(target.files[0]); target.value = ""; };
element("unlock").onsubmit = (event) => { event.preventDefault(); read(latestFile); };
element("copy").onclick = async () => {
  await navigator.clipboard.writeText(text);
  element("status").textContent = words.copied;
};
document.onpaste = (event) => read(event.clipboardData.files[0]);
document.ondragover = (event) => { event.preventDefault(); document.body.classList.add("dragging"); };
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  read(event.dataTransfer.files[0]);
};
