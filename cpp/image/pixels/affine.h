// Affine maps of the plane. These are plain values.
#pragma once

namespace fastread {

// A place in an image. Pixel (i, j) covers [i, i + 1) by [j, j + 1), so its centre is at halves.
struct Point {
  double x = 0;
  double y = 0;
};

// Takes (x, y) to (xx * x + xy * y + x0, yx * x + yy * y + y0). The default moves nothing.
struct Affine {
  double xx = 1, xy = 0, x0 = 0;
  double yx = 0, yy = 1, y0 = 0;

  Point operator()(Point p) const { return {xx * p.x + xy * p.y + x0, yx * p.x + yy * p.y + y0}; }

  // The map that applies `first`, and then this one.
  Affine after(const Affine& first) const {
    const Point origin = (*this)({first.x0, first.y0});
    return {xx * first.xx + xy * first.yx, xx * first.xy + xy * first.yy, origin.x,
            yx * first.xx + yy * first.yx, yx * first.xy + yy * first.yy, origin.y};
  }

  Affine inverse() const {
    const double det = xx * yy - xy * yx;
    return {yy / det,  -xy / det, (xy * y0 - yy * x0) / det,
            -yx / det, xx / det,  (yx * x0 - xx * y0) / det};
  }

  bool operator==(const Affine&) const = default;
};

}  // namespace fastread
