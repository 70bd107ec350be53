// Every page works without this file. It adds search as you type and a count of the selection, and
// loads the repeats of what is about to be forgotten.

const search = document.querySelector("form[role=search]");
let timer, request;

// Fill the element with this id from its counterpart in the page at `url`.
async function load(id, url, signal) {
  const html = await (await fetch(url, { signal })).text();
  const loaded = new DOMParser().parseFromString(html, "text/html").getElementById(id);
  document.getElementById(id).replaceChildren(...loaded.childNodes);
}

async function showRepeats() {
  const link = document.querySelector("#repeats [data-loading]");
  if (!link) return;
  const notice = link.parentElement;
  notice.replaceChildren(link.dataset.loading);
  await load("repeats", link.href).catch(() => notice.replaceChildren(link));
}

async function showResults() {
  request?.abort();
  request = new AbortController();
  const filled = [...new FormData(search)].filter(([, value]) => value);
  const url = `${search.action}?${new URLSearchParams(filled)}`;
  try {
    await load("results", url, request.signal);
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

showRepeats();
search?.addEventListener("input", searchSoon);
search?.addEventListener("compositionend", searchSoon);
addEventListener("pageshow", showSelection);
addEventListener("change", ({ target }) => {
  if (target.matches("[data-select-all]")) {
    for (const box of document.querySelectorAll("input[name=id]")) box.checked = target.checked;
  }
  showSelection();
});
