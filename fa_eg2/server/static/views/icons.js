// Icons, as SVG paths in a 24 × 24 view box.

const PATHS = {
  again: "M20 12a8 8 0 1 1-2.6-5.9L20 8.5M20 4v4.5h-4.5",
  bin: "M4 7h16M9 7V4h6v3M6.5 7l1 13h9l1-13",
  check: "m5 13 4.5 4.5L19 7",
  close: "m6 6 12 12M18 6 6 18",
  down: "m6 9 6 6 6-6",
  download: "M12 4v11m-5-5 5 5 5-5M5 20h14",
  join: "M3 12h7M7 8l4 4-4 4M21 12h-7M17 8l-4 4 4 4",
  keyboard: "M3 6h18v12H3zM7 10h0m3.3 0h0m3.4 0h0M17 10h0M8 14h8",
  list: "M4 6h16M4 12h16M4 18h16",
  microphone: "M9 6a3 3 0 0 1 6 0v5a3 3 0 0 1-6 0zM5.5 11a6.5 6.5 0 0 0 13 0M12 17.5V21",
  pause: "M7 5h3v14H7zM14 5h3v14h-3z",
  pencil: "m4 20 1-5L16 4l4 4L9 19zM13.5 6.5l4 4",
  play: "M8 5v14l11-7z",
  redo: "m15 5 5 5-5 5M20 10H9a4.5 4.5 0 0 0 0 9h3",
  rewind: "m11 7-5 5 5 5M18 7l-5 5 5 5",
  search: "M17 10.5a6.5 6.5 0 1 1-13 0 6.5 6.5 0 0 1 13 0M15.5 15.5 20 20",
  split: "M12 4v16M8 12H2m3-3-3 3 3 3M16 12h6m-3-3 3 3-3 3",
  stop: "M7 7h10v10H7z",
  undo: "M9 5 4 10l5 5M4 10h11a4.5 4.5 0 0 1 0 9h-3",
  up: "m6 15 6-6 6 6",
  upload: "M12 15V4M7 9l5-5 5 5M5 20h14",
  waveform: "M4 10v4M8 7v10M12 4v16M16 8v8M20 11v2",
};

export function createIcon(name) {
  const [svg, path] = ["svg", "path"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", PATHS[name]);
  svg.append(path);
  return svg;
}
