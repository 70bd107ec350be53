// Every page works without this file. It adds search as you type and a count of the selection. It
// also loads the slow parts of a page: the health checks, and the repeats in a forget preview.

const search = document.querySelector("form[role=search]");
let timer, request;

// Fill the elements with these ids from their counterparts in the page at `url`.
async function load(ids, url, signal) {
  const html = await (await fetch(url, { signal })).text();
  const loaded = new DOMParser().parseFromString(html, "text/html");
  for (const id of ids) {
    const [shown, fresh] = [document.getElementById(id), loaded.getElementById(id)];
    if (!shown.isEqualNode(fresh)) shown.replaceChildren(...fresh.childNodes);
  }
}

// Unlike a reload, this keeps the keyboard's focus.
async function followChecks() {
  while (document.querySelector("[data-running]")) {
    await new Promise((resolve) => setTimeout(resolve, 500));
    await load(["verdict", "checks"], location.href);
  }
}

async function showRepeats() {
  const link = document.querySelector("#repeats [data-loading]");
  if (!link) return;
  const notice = link.parentElement;
  notice.replaceChildren(link.dataset.loading);
  await load(["repeats"], link.href).catch(() => notice.replaceChildren(link));
}

async function showResults() {
  request?.abort();
  request = new AbortController();
  const filled = [...new FormData(search)].filter(([, value]) => value);
  const url = `${search.action}?${new URLSearchParams(filled)}`;
  try {
    await load(["results"], url, request.signal);
    history.replaceState(null, "", url);
    showSelection();
  } catch (error) {
    if (error.name !== "AbortError") location.assign(url); // That page says what is wrong.
  }
}

function searchSoon(event) {
  clearTimeout(timer);
  if (!event.isComposing) timer = setTimeout(showResults, 150);
}

function showSelection() {
  const count = document.querySelectorAll("input[name=id]:checked").length;
  const all = document.querySelector("[data-select-all]");
  if (!all) return;
  all.closest("label").hidden = false;
  all.checked = !document.querySelector("input[name=id]:not(:checked)");
  document.querySelector("[data-count]").textContent = count || "";
}

// On Back, a browser would restore ticks by position, which names other memories once the list has
// changed. The boxes therefore have autocomplete="off", and their ids are kept in the history entry.
function saveSelection() {
  const boxes = document.querySelectorAll("input[name=id]:checked");
  history.replaceState({ selected: [...boxes].map((box) => box.value) }, "");
}

function restoreSelection() {
  if (history.state) {
    for (const box of document.querySelectorAll("input[name=id][type=checkbox]")) {
      box.checked = history.state.selected.includes(box.value);
    }
  }
  showSelection();
}

showRepeats();
followChecks().catch(() => location.reload());
search?.addEventListener("input", searchSoon);
search?.addEventListener("compositionend", searchSoon);
addEventListener("pageshow", restoreSelection);
addEventListener("change", ({ target }) => {
  if (target.matches("[data-select-all]")) {
    for (const box of document.querySelectorAll("input[name=id]")) box.checked = target.checked;
  }
  saveSelection();
  showSelection();
});
