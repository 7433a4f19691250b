// Zooms a drawing inside an element that scrolls. `onmove` is told which part of it is in sight.
"use strict";

class Camera {
  constructor(canvas, drawing, width, height, onmove) {
    Object.assign(this, { canvas, drawing, width, height, zoom: 1 });
    fill(drawing, { width, height }, []);
    this.report = () => onmove(this.seen());
    new ResizeObserver(this.report).observe(canvas);
    canvas.addEventListener("scroll", this.report);
    canvas.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      const frame = canvas.getBoundingClientRect();
      this.zoomBy(Math.exp(-clamp(event.deltaY, -30, 30) / 120),
                  (event.clientX - frame.x) / canvas.clientWidth,
                  (event.clientY - frame.y) / canvas.clientHeight);
    }, { passive: false });

    let dragged = 0;
    canvas.addEventListener("pointerdown", () => { dragged = 0; });
    canvas.addEventListener("pointermove", (event) => {
      if (event.buttons !== 1 || event.pointerType !== "mouse") return;
      dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
      canvas.scrollBy(-event.movementX, -event.movementY);
    });
    canvas.addEventListener("click", (event) => { if (dragged > 4) event.stopPropagation(); });
  }

  seen() {
    const frame = this.canvas.getBoundingClientRect();
    const drawn = this.drawing.getBoundingClientRect();
    return { x: (frame.x - drawn.x) / this.zoom, y: (frame.y - drawn.y) / this.zoom,
             width: this.canvas.clientWidth / this.zoom,
             height: this.canvas.clientHeight / this.zoom };
  }

  // Brings a point of the drawing to a place in the canvas, given as shares of its size.
  centre(x, y, across = 0.5, down = 0.5) {
    this.canvas.scrollTo(x * this.zoom - across * this.canvas.clientWidth,
                         y * this.zoom - down * this.canvas.clientHeight);
    this.report();
  }

  wholeZoom() {
    const { clientWidth, clientHeight } = this.canvas;
    return Math.min(clientWidth / this.width, clientHeight / this.height, 1);
  }

  zoomBy(factor, across = 0.5, down = 0.5) {
    const seen = this.seen();
    this.zoom = clamp(this.zoom * factor, this.wholeZoom(), 3);
    fill(this.drawing, { width: this.width * this.zoom, height: this.height * this.zoom }, []);
    this.centre(seen.x + across * seen.width, seen.y + down * seen.height, across, down);
  }

  fit() { this.zoomBy(0); }

  // It moves only for a box that is out of sight, or too small to read.
  reveal(box) {
    const kReadable = 0.5;
    const seen = this.seen();
    const isInSight = Math.abs(box.x - seen.x - seen.width / 2) <= (seen.width - box.width) / 2 &&
                      box.y >= seen.y && box.y + box.height <= seen.y + seen.height;
    if (isInSight && this.zoom >= kReadable) return;
    if (this.zoom < kReadable) this.zoomBy(1 / this.zoom);
    this.centre(box.x, box.y + box.height / 2);
  }
}
