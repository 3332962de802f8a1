// Shows values under the pointer at once, and lets a legend pick one series out.
// The page is complete without this script.
"use strict";

const tip = document.body.appendChild(document.createElement("div"));
tip.className = "tip";
tip.hidden = true;

for (const title of document.querySelectorAll(".hover title")) {
  title.parentElement.dataset.values = title.textContent;
  title.remove();
}

/** @param {Element} area @returns {Element[]} it, or the same second in every stacked chart */
function linedUpWith(area) {
  const stack = area.closest(".timeline");
  return stack ? [...stack.querySelectorAll(`.hover[x="${area.getAttribute("x")}"]`)] : [area];
}

document.addEventListener("pointermove", (event) => {
  for (const area of document.querySelectorAll(".lit")) area.classList.remove("lit");
  const area = event.target.closest(".hover");
  tip.hidden = !area;
  if (!area) return;
  for (const other of linedUpWith(area)) other.classList.add("lit");
  tip.textContent = area.dataset.values;
  const fits = event.clientX + tip.offsetWidth + 32 < innerWidth;
  tip.style.left = `${event.clientX + (fits ? 16 : -16 - tip.offsetWidth)}px`;
  tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 8)}px`;
});

let picked = null;
document.addEventListener("click", (event) => {
  const name = event.target.closest(".key")?.dataset.series;
  if (name === undefined) return;
  picked = name === picked ? null : name;
  for (const part of document.querySelectorAll("[data-series]")) {
    part.classList.toggle("faded", picked !== null && part.dataset.series !== picked);
  }
});
