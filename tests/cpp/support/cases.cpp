#include "support/cases.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include "support/schema.h"

namespace support {
namespace {

Bytes from_base64(std::string_view text) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  Bytes bytes;
  uint32_t pending = 0, bits = 0;
  for (char digit : text) {
    pending = pending << 6 | static_cast<uint32_t>(kDigits.find(digit));
    bits += 6;
    if (bits >= 8) bytes.push_back(static_cast<uint8_t>(pending >> (bits -= 8)));
  }
  return bytes;
}

// Elements whose bit patterns count up from zero.
Bytes counting(const Tensor& tensor) {
  const size_t width = size_of(tensor.dtype());
  Bytes bytes(tensor.nbytes());
  for (size_t i = 0; i < tensor.numel(); i++) {
    std::memcpy(&bytes[i * width], &i, std::min(width, sizeof i));
  }
  return bytes;
}

// What follows the first `mark` in `text`, which keeps what came before it.
std::string split_off(std::string& text, char mark) {
  const size_t at = text.find(mark);
  if (at == std::string::npos) return "";
  std::string rest = text.substr(at + 1);
  text.resize(at);
  return rest;
}

class Parser {
 public:
  std::vector<StoredCase> read(const std::string& path) {
    std::ifstream file(path);
    where_ = path;
    require(file.is_open(), "a readable file");
    std::vector<StoredCase> cases;
    std::string line;
    for (int number = 1; std::getline(file, line); number++) {
      where_ = path + ":" + std::to_string(number);
      if (line.empty() || line[0] == '#') continue;
      if (line[0] == '$') {
        const std::string data = split_off(line, ' ');
        shared_[line] = from_base64(data);
      } else {
        cases.push_back(parse_case(line));
      }
    }
    return cases;
  }

 private:
  void require(bool holds, const char* what) const {
    ET_CHECK_MSG(holds, "%s: expected %s", where_.c_str(), what);
  }

  StoredCase parse_case(const std::string& line) const {
    std::istringstream words(line);
    StoredCase parsed;
    parsed.where = where_;
    words >> parsed.call.op;
    std::string word;
    const std::vector<Parameter> parameters = parameters_of(parsed.call.op);
    for (size_t index = 0; words >> word && word != "->"; index++) {
      // Only the schema tells what an empty list is a list of.
      const bool has_reals = index < parameters.size() && parameters[index].type == "float[]";
      parsed.call.args.push_back(has_reals && word == "[]" ? Arg(Doubles{}) : parse_arg(word));
    }
    while (words >> word) {
      if (word == "within") {
        Tolerance& tolerance = parsed.tolerance.emplace();
        require(bool(words >> tolerance.relative >> tolerance.absolute), "two tolerances");
      } else if (word == "refused") {
        words >> parsed.refused.emplace();
      } else {
        const std::string crc = split_off(word, '#');
        Expected& out = parsed.expected.emplace_back(Expected{parse_tensor(word), std::nullopt});
        if (!crc.empty()) out.digest = std::strtoul(crc.c_str(), nullptr, 16);
        parsed.call.outs.push_back(out.tensor.blank());
      }
    }
    require(!parsed.expected.empty(), "an out after ->");
    return parsed;
  }

  Arg parse_arg(const std::string& word) const {
    if (word == "none") return none;
    if (word == "true" || word == "false") return word == "true";
    if (word.front() == '"') return word.substr(1, word.size() - 2);
    if (word.front() == '(' || word.front() == '?') return parse_tensors(word);
    if (word.front() == '[') {
      const std::string items = word.substr(1, word.size() - 2);
      return is_integer(items) ? Arg(parse_list<Ints>(items)) : Arg(parse_list<Doubles>(items));
    }
    if (word.find('[') != std::string::npos) return parse_tensor(word);
    return is_integer(word) ? Arg(parse_integer(word)) : Arg(parse_real(word));
  }

  static bool is_integer(const std::string& text) { return text.find_first_of(".en") == text.npos; }

  double parse_real(const std::string& word) const {
    char* end = nullptr;
    const double number = std::strtod(word.c_str(), &end);
    require(*end == '\0', "a number");
    return number;
  }

  int64_t parse_integer(const std::string& word) const {
    char* end = nullptr;
    const int64_t number = std::strtoll(word.c_str(), &end, 10);
    require(*end == '\0', "an integer");
    return number;
  }

  template <class List>
  List parse_list(const std::string& text) const {
    List list;
    std::istringstream items(text);
    for (std::string item; std::getline(items, item, ',');) {
      if constexpr (std::is_same_v<List, Doubles>) {
        list.push_back(parse_real(item));
      } else {
        list.push_back(static_cast<typename List::value_type>(parse_integer(item)));
      }
    }
    return list;
  }

  // "(a;b)" is a list of tensors, and "?(a;none)" one of optional tensors.
  Arg parse_tensors(const std::string& word) const {
    const size_t start = word.find('(') + 1;
    std::istringstream items(word.substr(start, word.size() - start - 1));
    Tensors present;
    OptionalTensors all;
    for (std::string item; std::getline(items, item, ';');) {
      if (item != "none") present.push_back(parse_tensor(item));
      all.push_back(item == "none" ? std::nullopt : std::optional(present.back()));
    }
    return word.front() == '?' ? Arg(all) : Arg(present);
  }

  Tensor parse_tensor(std::string word) const {
    const std::string data = split_off(word, ':'), order = split_off(word, '@');
    split_off(word, ']');
    const std::string sizes = split_off(word, '[');
    const std::optional<ScalarType> dtype = dtype_named(word);
    require(dtype.has_value(), "a dtype");
    Tensor tensor(*dtype, parse_list<Sizes>(sizes), parse_list<Order>(order));
    if (data == "*") {
      tensor.set_logical_bytes(counting(tensor));
    } else if (data[0] == '$') {
      require(shared_.count(data), "data that is defined above");
      tensor.set_logical_bytes(shared_.at(data));
    } else if (!data.empty()) {
      tensor.set_logical_bytes(from_base64(data));
    }
    return tensor;
  }

  std::string where_;
  std::map<std::string, Bytes> shared_;
};

}  // namespace

std::vector<EValue> StoredCase::inputs() const {
  std::vector<EValue> values;
  for (const Arg& arg : call.args) values.emplace_back(std::get<Tensor>(arg.value).aten());
  return values;
}

std::string StoredCase::mismatch(const Tensors& outs) const {
  if (outs.size() != expected.size())
    return "expected " + std::to_string(expected.size()) + " outs";
  for (size_t i = 0; i < outs.size(); i++) {
    const auto& [tensor, crc] = expected[i];
    std::string problem;
    if (i >= call.results() && outs[i].sizes() == tensor.sizes()) continue;
    if (!crc || outs[i].sizes() != tensor.sizes()) {
      problem = difference(outs[i], tensor, tolerance);
    } else if (digest(outs[i]) != *crc) {
      problem = "the elements do not have the stored digest";
    }
    if (!problem.empty()) return "out " + std::to_string(i) + ": " + problem;
  }
  return "";
}

Tensors copy_outputs(const std::vector<EValue>& outputs) {
  Tensors copies;
  for (const EValue& output : outputs) {
    if (output.isTensor()) copies.push_back(borrow(output.toTensor()).shifted(0));
    if (output.isInt()) copies.push_back(Tensor::of(i64, {}, {1.0 * output.toInt()}));
    if (output.isDouble()) copies.push_back(Tensor::of(f64, {}, {output.toDouble()}));
    if (output.isBool()) copies.push_back(Tensor::of(boolean, {}, {1.0 * output.toBool()}));
  }
  return copies;
}

std::vector<StoredCase> read_cases(const std::string& path) { return Parser().read(path); }

std::vector<std::string> files_in(const std::string& folder, const char* extension) {
  std::vector<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() == extension) paths.push_back(entry.path());
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

}  // namespace support
