// The panel with the chosen kernel's findings and loops. A click on an entry goes to its line.
function placeName(place) {
  return `${files[fileOf(place)].name}:${lineOf(place)}`;
}

function linkTo(text, go) {
  const link = element("button", "link", text);
  link.addEventListener("click", go);
  return link;
}

function findingEntry([kind, message, unit, sites], go) {
  const entry = element("div", "finding");
  entry.append(element("b", "bad", `[${kind}] `), message, sites.length ? `. ${unit[0].toUpperCase()}${unit.slice(1)}: ` : "");
  for (const [file, line, count] of sites.slice(0, 8))
    entry.append(linkTo(`${placeName(placeOf(file, line))} (${count})`, () => go(placeOf(file, line), -1)), " ");
  return entry;
}

function loopEntry([depth, title, file, line, address, summary], go) {
  const place = file < 0 ? NOWHERE : placeOf(file, line), entry = element("div", "loop");
  entry.style.paddingLeft = `${2 * (depth - 1)}ch`;
  entry.append(linkTo(place === NOWHERE ? title : `${title} at ${placeName(place)}`, () => go(place, address)), " ", summary);
  return entry;
}

// `go` gets a place and a SASS address or -1.
function showInsights(panel, kernel, go) {
  panel.replaceChildren(...(kernel?.findings ?? []).map(finding => findingEntry(finding, go)),
    ...(kernel?.loops ?? []).map(loop => loopEntry(loop, go)));
  panel.hidden = !panel.children.length;
}
