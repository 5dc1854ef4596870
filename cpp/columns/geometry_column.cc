// Geometry: the matrix that takes a point of the upright image to its place in the output.
#include "columns/column.h"

namespace fastread {
namespace {

class GeometryColumn final : public Column {
 public:
  GeometryColumn(const PlanNode& plan, WantedKeys& /*keys*/)
      : follows_(plan.count("follows")), copies_(copies_in(plan)) {}

  bool follows_image() const override { return true; }
  size_t row_bytes() const override { return copies_.value_or(1) * sizeof(Matrix); }

  void begin(std::span<Tensor> out, size_t rows, const Tile& /*first_row*/,
             ColumnContext& context) const override {
    out[0] = {DType::kFloat32, dims_given({rows, copies_, 3, 3})};
    out[0].allocate(context.memory);
  }

  void add(std::span<const Tensor> out, const Tile& tile, Staging& /*staging*/,
           ColumnContext& context) const override {
    const size_t copies = copies_.value_or(1);
    Matrix* to = out[0].data<Matrix>() + tile.out_row * copies;
    for (size_t row = 0; row < tile.size(); ++row) {
      for (const FramedImage& image : context.framings.at(follows_, tile.first + row, copies)) {
        Affine map = image.framing.matrix(image.upright_size);
        for (const Affine& warp : image.warps) map = warp.after(map);
        const std::array<double, 9> all{map.xx, map.xy, map.x0, map.yx, map.yy, map.y0, 0, 0, 1};
        std::ranges::transform(all, (to++)->begin(),
                               [](double x) { return static_cast<float>(x); });
      }
    }
  }

 private:
  using Matrix = std::array<float, 9>;

  uint64_t follows_;
  std::optional<uint64_t> copies_;
};

const ColumnKind kGeometryColumn("geometry", {construct_column<GeometryColumn>, "follows copies"});

}  // namespace
}  // namespace fastread
