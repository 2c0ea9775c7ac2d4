#include "data/sample_parts.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "data/raw_files.h"

namespace biopsy {
namespace {

/// Test data often outlives the names that it was saved with. Its order counts then, unless another name denies it.
void check_strangers(const std::vector<SamplePart>& parts, const PortList& ports, std::vector<std::string>& warnings) {
  std::vector<std::string> strangers;
  bool is_in_order = true;
  for (const SamplePart& part : parts) {
    if (part.form != SampleFile::Form::kTestData || part.array.name.empty()) continue;
    if (ports.named(part.array.name) == kNone) {
      strangers.push_back(quote(part.array.name));
    } else {
      is_in_order &= part.port == part.port_by_file_name;
    }
  }
  if (strangers.empty()) return;
  const std::string news = fmt::format("the model has no {} called {}", ports.noun(), list_of(strangers));
  if (!is_in_order) {
    fail("{}, and the other files are not in the order of {}. Rename them", news, printable(list_of(ports.names())));
  }
  warnings.push_back(news + ", so the files were matched by position");
}

}  // namespace

std::optional<SamplePart> as_part(const Path& path, const SampleFile& file, const PortList& ports) {
  const NamedDatum* array = file.lone_array();
  if (array == nullptr) return std::nullopt;
  const bool is_test_data = file.form == SampleFile::Form::kTestData;
  // Test data is numbered from 0, even for a model whose first input is called input_1.
  const std::optional<size_t> number = is_test_data ? ports.number_of_file(path) : std::nullopt;
  SamplePart part = {.form = file.form, .array = *array};
  part.port_by_file_name = number ? ports.at(*number) : ports.of_file(path);
  const ValueId port_by_content = ports.named(array->name);
  if (is_test_data) {
    part.port = port_by_content != kNone ? port_by_content : part.port_by_file_name;
  } else if (array->name.empty() || array->name == "arr_0" || port_by_content == part.port_by_file_name) {
    part.port = part.port_by_file_name;
  } else {
    return std::nullopt;
  }
  const bool needs_a_port = file.form != SampleFile::Form::kArrays || array->name.empty();
  if (part.port == kNone && needs_a_port && !number && ports.required().size() == 1) part.port = ports.at(0);
  return part.port != kNone ? std::optional(part) : std::nullopt;
}

Arrays join_parts(const std::vector<SamplePart>& parts, const PortList& ports, const InputConstraints& constraints,
                  std::vector<std::string>& warnings) {
  check_strangers(parts, ports, warnings);
  Arrays arrays;
  std::vector<RawFile> raw_files;
  InputConstraints known = constraints;
  for (const SamplePart& part : parts) {
    const auto first = std::ranges::find(parts, part.port, &SamplePart::port);
    if (&*first != &part) {
      fail("it holds the {} {} twice, in {} and {}. Leave one out", ports.noun(), quote(ports.name_of(part.port)),
           quote(first->name.string()), quote(part.name.string()));
    }
    const Datum& datum = part.array.datum;
    if (part.form == SampleFile::Form::kRaw) {
      raw_files.push_back({part.name, datum.tensor.bytes, part.port});
    } else {
      arrays.push_back({ports.name_of(part.port), datum});
      if (datum.kind == Datum::Kind::kTensor) known.shapes[part.port] = datum.tensor.shape;
    }
  }
  const std::vector<Tensor> tensors = read_raw_files(ports.graph(), raw_files, known, warnings);
  for (size_t i = 0; i < tensors.size(); ++i)
    arrays.push_back({ports.name_of(raw_files[i].port), {.tensor = tensors[i]}});
  return arrays;
}

}  // namespace biopsy
