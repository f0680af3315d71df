const list = document.getElementById("cards");
const search = document.getElementById("search");
const order = document.getElementById("order");
const cards = [...list.children];

const normalize = (text) => text.replace(/ي/g, "ی").replace(/ك/g, "ک").replace(/[\s\u200c]/g, "").toLowerCase();

function filterCards() {
  const query = normalize(search.value);
  for (const card of cards) card.hidden = !normalize(card.textContent).includes(query);
}

search.addEventListener("input", filterCards);

order.addEventListener("change", () => {
  const getSortKey = (card) => (order.value === "row" ? -card.dataset.row : +card.dataset[order.value]);
  list.append(...[...cards].sort((a, b) => getSortKey(b) - getSortKey(a)));
});

// A link to a clip must find it, even if the search has hidden it.
document.getElementById("worst").addEventListener("click", () => {
  search.value = "";
  filterCards();
});

let playing;
document.addEventListener(
  "play",
  ({ target }) => {
    if (playing !== target) playing?.pause();
    playing = target;
  },
  true,
);
