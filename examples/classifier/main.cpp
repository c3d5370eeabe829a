// classify MODEL.pte IMAGE.ppm: says what an image shows, with no stock kernel and no delegate.
#include <etbridge/kernels.h>
#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <numeric>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

using executorch::aten::ScalarType;
using executorch::extension::Module;

namespace {

struct Image {
  int64_t width, height;
  std::string pixels;  // Red, green and blue.
};

// Reads a binary PPM of 8 bits, such as `magick photo.jpg photo.ppm` writes.
std::optional<Image> read_image(const char* path) {
  std::ifstream file(path, std::ios::binary);
  const auto number = [&] {
    for (std::string comment; (file >> std::ws).peek() == '#';) std::getline(file, comment);
    int value = 0;
    file >> value;
    return value;
  };
  if (file.get() != 'P' || file.get() != '6') return {};
  Image image{number(), number(), {}};
  if (number() != 255 || image.width < 1 || image.height < 1) return {};
  std::ostringstream rest;
  rest << file.ignore().rdbuf();
  image.pixels = rest.str();
  if (static_cast<int64_t>(image.pixels.size() / 3) < image.width * image.height) return {};
  return image;
}

// The middle square as three planes of `side` by `side`, scaled as ImageNet's models expect. Each
// value is the mean of the pixels that it covers.
std::vector<float> planes_of(const Image& image, int64_t side) {
  constexpr float kMean[] = {0.485f, 0.456f, 0.406f}, kDeviation[] = {0.229f, 0.224f, 0.225f};
  const int64_t square = std::min(image.width, image.height);
  const int64_t left = (image.width - square) / 2, top = (image.height - square) / 2;
  std::vector<float> planes(3 * side * side);
  for (size_t at = 0; at < planes.size(); at++) {
    const int64_t colour = at / side / side, row = at / side % side, column = at % side;
    int64_t sum = 0, count = 0;
    for (int64_t y = row * square / side; y * side < (row + 1) * square; y++) {
      for (int64_t x = column * square / side; x * side < (column + 1) * square; x++, count++) {
        sum +=
            static_cast<uint8_t>(image.pixels[3 * ((top + y) * image.width + left + x) + colour]);
      }
    }
    planes[at] = (sum / (255.0f * count) - kMean[colour]) / kDeviation[colour];
  }
  return planes;
}

void print_likeliest(const float* scores, const std::vector<std::string>& labels) {
  std::vector<size_t> classes(labels.size());
  std::iota(classes.begin(), classes.end(), 0);
  std::stable_sort(classes.begin(), classes.end(),
                   [&](size_t a, size_t b) { return scores[a] > scores[b]; });
  const auto odds = [&](size_t index) { return std::exp(scores[index] - scores[classes[0]]); };
  double total = 0;
  for (size_t index : classes) total += odds(index);
  classes.resize(std::min<size_t>(classes.size(), 3));
  for (size_t index : classes)
    std::printf("%3.0f%% %s\n", 100 * odds(index) / total, labels[index].c_str());
}

int fail(const char* message) {
  std::fprintf(stderr, "classify: %s\n", message);
  return 1;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return fail("expected MODEL.pte IMAGE.ppm");
  const std::optional<Image> image = read_image(argv[2]);
  if (!image) return fail("expected an image in binary PPM, with 8 bits for each colour");

  if (etbridge::replace_kernels().error != executorch::runtime::Error::Ok)
    return fail("no room for the kernels");
  // The kernels read the weights where they lie in the mapped file.
  Module module(argv[1], Module::LoadMode::Mmap);
  const auto side = module.get("side"), names = module.get("labels");
  if (!side.ok() || !side->isInt() || !names.ok() || !names->isString()) {
    return fail("expected a model that export_classifier.py wrote");
  }
  std::vector<std::string> labels;
  std::istringstream lines{std::string(names->toString())};
  for (std::string line; std::getline(lines, line);) labels.push_back(line);

  const int size = side->toInt();
  const auto scores = module.get("forward", executorch::extension::make_tensor_ptr(
                                                {1, 3, size, size}, planes_of(*image, size)));
  if (!scores.ok() || !scores->isTensor()) return fail("the model did not run");
  const auto& tensor = scores->toTensor();
  if (tensor.scalar_type() != ScalarType::Float ||
      static_cast<size_t>(tensor.numel()) != labels.size()) {
    return fail("expected a score for each label");
  }
  print_likeliest(tensor.const_data_ptr<float>(), labels);
}
