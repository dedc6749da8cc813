// Jumps through the PTX pane, and leaves in the title the most rows that the page ever held, the last row's
// text and the mean time to draw and lay out one screen.
{
  const JUMPS = 200;
  const scroller = document.querySelectorAll(".scroller")[2];
  const start = performance.now();
  let mostRows = 0;
  for (let jump = 1; jump <= JUMPS; jump++) {
    scroller.scrollTop = scroller.scrollHeight * jump / JUMPS;
    scroller.dispatchEvent(new Event("scroll"));
    scroller.querySelector(".rows").getBoundingClientRect();
    mostRows = Math.max(mostRows, document.querySelectorAll(".row").length);
  }
  const milliseconds = (performance.now() - start) / JUMPS;
  const lastMove = [...scroller.querySelectorAll(".row")].at(-3).textContent.trim();
  document.title = JSON.stringify({mostRows, lastMove, milliseconds});
}
