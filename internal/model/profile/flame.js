"use strict";
const status = document.getElementById("search");
const hint = status.textContent;
const boxes = Array.from(document.querySelectorAll("g[data-name]"), (group) => {
  const rect = group.querySelector("rect");
  const [x, y, width] = ["x", "y", "width"].map((key) => Number(rect.getAttribute(key)));
  const name = group.getAttribute("data-name");
  return { group, rect, x, y, width, name, label: group.querySelector("text"), fill: rect.getAttribute("fill") };
});
const all = boxes[0];

function fit(name, width) {
  const letters = Array.from(name);
  const room = Math.floor((width - 6) / 6.7);
  if (letters.length <= room) return name;
  return room < 3 ? "" : letters.slice(0, room - 1).join("") + "…";
}

function zoom(to) {
  const scale = all.width / to.width;
  for (const box of boxes) {
    const from = Math.max(box.x, to.x);
    const overlap = Math.min(box.x + box.width, to.x + to.width) - from;
    box.group.setAttribute("display", overlap > 0.01 ? "inline" : "none");
    const x = all.x + (from - to.x) * scale;
    box.rect.setAttribute("x", x);
    box.rect.setAttribute("width", Math.max(overlap, 0) * scale);
    box.label.setAttribute("x", x + 3);
    box.label.textContent = fit(box.name, overlap * scale);
  }
}

function search(text) {
  // Callers come before their callees, so a match inside another is not counted twice.
  let covered = 0;
  let end = 0;
  for (const box of boxes) {
    const found = text && box.name.toLowerCase().includes(text.toLowerCase());
    box.rect.setAttribute("fill", found ? "rgb(225,130,235)" : box.fill);
    if (found && box.x >= end - 0.01) {
      covered += box.width;
      end = box.x + box.width;
    }
  }
  status.textContent = text ? `${text}: ${((100 * covered) / all.width).toFixed(1)}%` : hint;
}

const ask = () => search(window.prompt("Find frames whose name contains"));
if (all) {
  for (const box of boxes) {
    box.group.setAttribute("cursor", "pointer");
    box.group.addEventListener("click", () => zoom(box));
  }
  status.addEventListener("click", ask);
  window.addEventListener("keydown", (event) => {
    if (event.key === "/") {
      event.preventDefault();
      ask();
    } else if (event.key === "Escape") {
      zoom(all);
      search("");
    }
  });
}
