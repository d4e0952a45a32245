// Shows values on hover. The page is complete without it. Text only ever goes to textContent.
"use strict";
const tip = document.getElementById("tip");

// Each reader returns a function from a place in the picture to the lines to show.
function chartReader(svg) {
  const columns = svg.dataset.readings.split(";").filter(Boolean).map((text) => text.split("|"));
  const names = [...svg.parentNode.querySelectorAll(".legend span")].map((e) => e.textContent);
  const cursor = svg.querySelector(".cursor");
  svg.addEventListener("pointerleave", () => (cursor.style.visibility = "hidden"));
  return ({ x }) => {
    if (!columns.length) return [];
    const [place, label, ...values] = columns.reduce((a, b) =>
      Math.abs(b[0] - x) < Math.abs(a[0] - x) ? b : a);
    cursor.setAttribute("transform", `translate(${place})`);
    cursor.style.visibility = "visible";
    return [label, ...values.map((value, i) => value && `${names[i]}: ${value}`).filter(Boolean)];
  };
}

function mapReader(svg) {
  const [left, top, step, side] = svg.dataset.grid.split(" ").map(Number);
  const names = svg.dataset.names.split("\n");
  const tiles = svg.dataset.tiles.split(";");
  return ({ x, y }) => {
    const column = Math.floor((x - left) / step);
    const row = Math.floor((y - top) / step);
    if (Math.min(row, column) < 0 || Math.max(row, column) >= side) return [];
    const [sender, receiver, value] = tiles[row * side + column].split("|");
    return value ? [value, `from ${names[sender]}`, `to ${names[receiver]}`] : ["not measured"];
  };
}

function show(lines, { clientX, clientY }) {
  tip.textContent = lines.join("\n");
  tip.hidden = !lines.length;
  tip.style.left = "0"; // so that the window's edge does not squeeze it
  const beside = (at, size, room) => `${Math.max(0, at + size + 30 < room ? at + 14 : at - size - 14)}px`;
  tip.style.top = beside(clientY, tip.offsetHeight, innerHeight);
  tip.style.left = beside(clientX, tip.offsetWidth, innerWidth);
}

for (const svg of document.querySelectorAll("svg.chart, svg.map")) {
  let read;
  svg.addEventListener("pointermove", (event) => {
    read = read || (svg.dataset.tiles ? mapReader : chartReader)(svg);
    const place = new DOMPoint(event.clientX, event.clientY);
    show(read(place.matrixTransform(svg.getScreenCTM().inverse())), event);
  });
  svg.addEventListener("pointerleave", () => (tip.hidden = true));
}
