"use strict";

for (const button of document.querySelectorAll(".copy")) {
  const card = button.closest(".card");
  const issue = card.querySelector(".issue");
  const said = card.querySelector(".copied");
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(issue.querySelector("pre").textContent);
      said.textContent = "Copied.";
    } catch {
      // A page that is served over plain HTTP has no clipboard.
      issue.open = true;
      getSelection().selectAllChildren(issue.querySelector("pre"));
      said.textContent = document.execCommand("copy") ? "Copied." : "It is selected below. Copy it from there.";
    }
  });
}

const search = document.getElementById("search");
if (search) {
  const textOf = (parts) => Array.from(parts, (part) => part.textContent).join("\n").toLowerCase();
  const cards = Array.from(document.querySelectorAll(".card"), (card, n) => ({
    card,
    bar: document.getElementById(`bar-${n + 1}`),
    text: textOf(card.querySelectorAll("h2, .error, .code, .members li")),
  }));
  const lists = Array.from(document.querySelectorAll(".members, .rest"), (list) => ({ list, wasOpen: list.open }));

  const filter = () => {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const matches = (text) => words.every((word) => text.includes(word));
    for (const { card, bar, text } of cards) card.hidden = bar.hidden = !matches(text);
    for (const { list, wasOpen } of lists) {
      const rows = Array.from(list.querySelectorAll("li"));
      const hits = new Set(rows.filter((row) => matches(textOf([row]))));
      const isRest = list.classList.contains("rest");
      // A group that is found by its error keeps all of its models.
      for (const row of rows) row.hidden = !hits.has(row) && (isRest || hits.size > 0);
      list.hidden = isRest && hits.size === 0;
      list.open = wasOpen || (words.length > 0 && hits.size > 0);
    }
    const shown = cards.filter(({ card }) => !card.hidden).length;
    document.getElementById("found").textContent = words.length ? `${shown} of ${cards.length} groups` : "";
  };

  search.addEventListener("input", filter);
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && event.target !== search && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      search.focus();
      search.select();
    } else if (event.key === "Escape" && event.target === search) {
      search.value = "";
      filter();
    }
  });
}
