#include "formats/pt2/script.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "formats/pt2/graph_writer.h"
#include "formats/pt2/python_code.h"
#include "formats/pt2/python_data.h"
#include "formats/pt2/types.h"
#include "formats/pt2/writer.h"

namespace biopsy::pt2 {
namespace {

constexpr std::string_view kOutline = R"({imports}

aten = torch.ops.aten
{settings}

{helpers}class Model(torch.nn.Module):
{constructor}    def forward({parameters}):
{statements}

def inputs():
{inputs}

with torch.no_grad():
    model, arguments = Model().eval(), inputs()
    print("{set_up}", flush=True)
{backend}    expected = Model()(*inputs())
torch.testing.assert_close(actual, expected{tolerance})
)";

constexpr std::string_view kConstructor = R"(    def __init__(self):
        super().__init__()
)";

constexpr std::string_view kStrided = R"(def strided(data, strides):
    result = torch.empty_strided(data.shape, strides, dtype=data.dtype)
    once = tuple(slice(None if stride else 1) for stride in strides)
    result[once] = data[once]
    return result


)";

constexpr std::string_view kSleef = R"(# Without this, conda-forge's build of PyTorch writes no vector code.
for library in glob.glob(f"{sys.prefix}/lib/libsleef.so"):
    ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
    os.environ["LD_PRELOAD"] = library
)";

/// What the runner does in `Margins`, and how it says so.
constexpr std::string_view kOverrun = "past the end of its buffer";
constexpr std::string_view kMargins = R"(# A margin after each buffer shows what would otherwise corrupt the heap.
def empty_with_margin(shape, strides, dtype):
    end = (1 + sum((size - 1) * stride for size, stride in zip(shape, strides))) * dtype.itemsize
    memory = torch.full([end + 4096], 0xA5, dtype=torch.uint8)
    margins.append(memory[end:])
    return memory.view(dtype).as_strided(shape, strides)


margins = []
torch._C._dynamo.guards._empty_strided_cpu = empty_with_margin


)";
constexpr std::string_view kMarginCheck = R"(    if any((margin != 0xA5).any() for margin in margins):
        raise BufferError("a kernel writes past the end of its buffer")
)";

constexpr std::string_view kFiles = R"(folder = pathlib.Path(__file__).parent
arrays = numpy.load(folder / "inputs.npz")
program = torch.export.load(folder / "model.pt2")
weights = program.state_dict | program.constants
)";

constexpr std::string_view kTelemetry = "os.environ[\"ORT_DISABLE_TELEMETRY\"] = \"1\"\n";
constexpr std::string_view kOnnxRun = R"(    exported = torch.onnx.export(model, arguments, dynamo=True{options})
    actual = exported(*(x.contiguous() if torch.is_tensor(x) else x for x in inputs()))
)";
constexpr std::string_view kCompiledRun = "    actual = torch.compile(model{options})(*arguments)\n";
constexpr std::string_view kEagerRun = "    actual = model(*arguments)\n";
constexpr std::string_view kSeed = "torch.manual_seed({})\n";

/// Where the numbers of a tensor come from that is too large to spell out.
enum class LargeData : uint8_t { kRandom, kFromFiles };

std::string python_setting(const std::string& value) {
  if (is_one_of(value, "true True")) return "True";
  if (is_one_of(value, "false False")) return "False";
  return parse_number<int64_t>(value) ? std::to_string(*parse_number<int64_t>(value)) : python_string(value);
}

class ScriptWriter {
 public:
  explicit ScriptWriter(const ScriptRequest& request)
      : request_(request), graph_(request.graph), program_(build_program(graph_)) {}

  std::string key(std::string_view name, const std::string& otherwise = "") const {
    const auto found = std::ranges::find(request_.keys, name, &Properties::value_type::first);
    return found != request_.keys.end() ? found->second : otherwise;
  }

  bool has_large_data() const {
    return std::ranges::any_of(program_.inputs, [&](const auto& input) { return is_large(data_of(input.value)); });
  }

  std::string write(LargeData large, bool loads_sleef) const {
    std::vector<std::string> names;
    std::vector<std::string> parameters = {"self"};
    std::string weights;
    std::string inputs;
    for (const Program::Input& input : program_.inputs) {
      const Value& value = graph_.values[input.value];
      const std::string data = expression_for(input, large);
      if (value.data) {
        names.push_back(fmt::format("self.w{}", names.size()));
        weights += fmt::format("        {} = {}\n", names.back(), as_weight(value, data));
      } else {
        names.push_back(parameters.emplace_back(fmt::format("x{}", parameters.size() - 1)));
        inputs += fmt::format("        {},\n", data);
      }
    }
    const auto seeding = [&](const std::string& data, std::string_view indent, int seed) {
      const bool draws = data.contains("uniform_") || data.contains("randint");
      return draws ? std::string(indent) + fmt::format(kSeed, seed) : "";
    };
    if (!weights.empty()) weights = fmt::format("{}{}{}\n", kConstructor, seeding(weights, "        ", 0), weights);
    inputs = inputs.empty() ? "    return ()\n"
                            : fmt::format("{}    return (\n{}    )\n", seeding(inputs, "    ", 1), inputs);

    const PythonCode code = python_code(program_.json.at("graph_module").at("graph"), names, key("device"));
    std::string helpers((weights + inputs).contains("strided(") ? kStrided : "");
    helpers += std::string(overruns() ? kMargins : "") + code.functions;
    const std::string settings = settings_for(large, loads_sleef);
    return fmt::format(kOutline, fmt::arg("imports", imports_for(settings + helpers + code.statements)),
                       fmt::arg("settings", settings), fmt::arg("helpers", helpers), fmt::arg("constructor", weights),
                       fmt::arg("parameters", fmt::join(parameters, ", ")), fmt::arg("statements", code.statements),
                       fmt::arg("inputs", inputs), fmt::arg("set_up", kScriptIsSetUp), fmt::arg("backend", backend()),
                       fmt::arg("tolerance", tolerance()));
  }

 private:
  static bool is_large(const Tensor& data) {
    constexpr uint64_t kMostSpelledOut = 64;
    return data.number_count() > kMostSpelledOut;
  }

  static std::string imports_for(const std::string& code) {
    std::string lines;
    for (const std::string_view module : {"ctypes", "glob", "math", "operator", "os", "pathlib", "sys", "numpy"}) {
      const bool is_used = code.contains(fmt::format("{}.", module));
      if (is_used) lines += fmt::format("import {}\n", module);
    }
    return lines + "import torch";
  }

  static std::string as_weight(const Value& value, const std::string& data) {
    if (declaration_of(value).weight_kind != WeightKind::kParameter) return fmt::format("torch.nn.Buffer({})", data);
    return fmt::format("torch.nn.Parameter({}{})", data, is_float(value.type.dtype) ? "" : ", requires_grad=False");
  }

  bool overruns() const { return request_.message.contains(kOverrun); }

  size_t position_of(ValueId input) const {
    return std::ranges::find(graph_.main().inputs, input) - graph_.main().inputs.begin();
  }

  const Tensor& data_of(ValueId id) const {
    return graph_.values[id].data ? *graph_.values[id].data : request_.inputs.at(position_of(id));
  }

  std::string expression_for(const Program::Input& input, LargeData large) const {
    const Value& value = graph_.values[input.value];
    const Tensor& data = data_of(input.value);
    if (declaration_of(value).form == Form::kInt) return std::to_string(data.integers().at(0));
    std::string text;
    if (!is_large(data)) {
      text = python_tensor(data, "        ");
    } else if (large == LargeData::kRandom) {
      text = python_random_tensor(data);
    } else if (value.data) {
      text = fmt::format("weights[{}].detach().clone()", python_string(input.weight_name));
    } else {
      text = fmt::format("torch.tensor(arrays[{}]).view(torch.{})", python_string(value.name), name_of(data.dtype));
    }
    const Arrangement arrangement = stored_arrangement(value);
    if (!value.is_strided || arrangement.size() != data.shape.size()) return text;
    return fmt::format("strided({}, {})", text, strides_of(data.shape, arrangement));
  }

  std::string device() const {
    for (const Program::Input& input : program_.inputs) {
      const Device& declared = declaration_of(graph_.values[input.value]).device;
      if (declared.type != "cpu" && is_public_device(declared)) return key("device", device_name(declared));
    }
    return key("device", "cpu");
  }

  std::string settings_for(LargeData large, bool loads_sleef) const {
    std::string text(key("backend") == "onnx" ? kTelemetry : "");
    if (loads_sleef) text += kSleef;
    if (large == LargeData::kFromFiles) text += kFiles;
    if (device() != "cpu") text += fmt::format("torch.set_default_device({})\n", python_string(device()));
    if (!key("threads").empty() && key("threads") != "0") {
      text += fmt::format("torch.set_num_threads({})\n", python_setting(key("threads")));
    }
    return text;
  }

  std::string onnx_options() const {
    std::vector<std::string> shapes;
    bool has_free_sizes = false;
    for (const ValueId id : graph_.required_inputs()) {
      const std::vector<Dim> dims = graph_.values[id].type.dims.value_or(std::vector<Dim>{});
      std::vector<std::string> free;
      for (size_t axis = 0; axis < dims.size(); ++axis) {
        if (!dims[axis].known()) free.push_back(fmt::format("{}: torch.export.Dim.AUTO", axis));
      }
      has_free_sizes |= !free.empty();
      shapes.push_back(free.empty() ? "None" : fmt::format("{{{}}}", fmt::join(free, ", ")));
    }
    const std::string options = has_free_sizes ? ", dynamic_shapes=" + python_tuple(shapes) : "";
    return key("disable").contains("onnxscript_optimizer") ? options + ", optimize=False" : options;
  }

  std::string compile_options() const {
    std::string text;
    const std::string backend = key("backend", "inductor");
    if (backend != "inductor") text += ", backend=" + python_string(backend == "dynamo" ? "eager" : backend);
    for (const char* name : {"dynamic", "fullgraph"}) {
      if (!key(name).empty()) text += fmt::format(", {}={}", name, python_setting(key(name)));
    }
    constexpr std::string_view kConfig = "config.";
    std::vector<std::string> options;
    for (const std::string& name : split(key("disable"), "+")) options.push_back(python_string(name) + ": False");
    for (const auto& [name, value] : request_.keys) {
      if (!name.starts_with(kConfig)) continue;
      options.push_back(python_string(name.substr(kConfig.size())) + ": " + python_setting(value));
    }
    if (options.empty() || backend != "inductor") return text;
    return text + fmt::format(", options={{{}}}", fmt::join(options, ", "));
  }

  std::string backend() const {
    if (key("backend") == "eager") return std::string(kEagerRun);
    if (key("backend") == "onnx") return fmt::format(kOnnxRun, fmt::arg("options", onnx_options()));
    return fmt::format(kCompiledRun, fmt::arg("options", compile_options())) +
           std::string(overruns() ? kMarginCheck : "");
  }

  /// Without a tolerance the failure is no wrong float, and a NaN may be the very thing to show.
  std::string tolerance() const {
    if (request_.rtol == 0 && request_.atol == 0) return "";
    constexpr double kLeastAbsolute = 1e-5;
    return fmt::format(", rtol={:.2g}, atol={:.2g}, equal_nan=True", request_.rtol,
                       std::max(request_.atol, kLeastAbsolute));
  }

  const ScriptRequest& request_;
  const Graph& graph_;
  Program program_;
};

}  // namespace

std::vector<std::string> plain_scripts(const ScriptRequest& request) {
  try {
    const ScriptWriter writer(request);
    const bool is_inductor = writer.key("backend", "inductor") == "inductor";
    std::vector<std::string> scripts = {writer.write(LargeData::kRandom, /*loads_sleef=*/false)};
    if (is_inductor) scripts.push_back(writer.write(LargeData::kRandom, /*loads_sleef=*/true));
    if (writer.has_large_data()) scripts.push_back(writer.write(LargeData::kFromFiles, is_inductor));
    return scripts;
  } catch (const Error&) {
    return {};  // The folder is whole without one.
  }
}

std::vector<std::string> script_words() {
  std::vector<std::string> words = {
      "torch.nn.Parameter torch.nn.Buffer torch.export.Dim.AUTO dynamic_shapes "
      "torch.set_default_device torch.set_num_threads requires_grad=False equal_nan "
      "torch.randint .uniform_ .reshape .detach().clone() import operator"};
  for (const std::string_view text : {kOutline, kConstructor, kStrided, kSleef, kMargins, kMarginCheck, kFiles,
                                      kTelemetry, kOnnxRun, kCompiledRun, kEagerRun, kSeed}) {
    words.emplace_back(text);
  }
  return words;
}

}  // namespace biopsy::pt2
