// All that the tools know of a model format. Each format implements it in a folder of its own.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/bytes.h"
#include "biopsy/common.h"
#include "graph/facts.h"
#include "graph/graph.h"
#include "graph/window.h"

namespace biopsy {

/// What becomes of a string or bytes field in an anonymous model.
enum class FieldPolicy : uint8_t {
  kVocabulary,  ///< Kept: the format's own words, such as operator names, unless they name a function.
  kRenamed,
  kDropped,
  kByRole,  ///< An attribute's content; its `AttributeRole` decides.
  kData,    ///< Tensor data, replaced unless it is structure.
};

/// One string or bytes field of a file.
struct Text {
  std::string_view field;  ///< "NodeProto.doc_string"
  std::string_view content;
  FieldPolicy policy = FieldPolicy::kDropped;
};

struct BuiltinRunner {
  std::string_view name;
  std::string_view driver;   ///< A file in python/biopsy/workers.
  std::string_view package;  ///< What to `pip install`.
  /// Keys without which the model may not load at all, so the default reference gets them too. Separated by spaces.
  std::string_view loading_keys;
  /// Settings with which it loads a large model sooner. Only a reference gets them: they could cure the runner's bug.
  using Setting = std::pair<std::string_view, std::string_view>;
  Setting for_many_nodes;     ///< Changes no number.
  Setting for_large_weights;  ///< May change how floats are rounded.
  /// biopsy's own operators, in python/biopsy/workers/spec. It leaves out the outputs that it cannot vouch for.
  bool is_specification = false;
  const struct DeclaredTool* declared = nullptr;  ///< For a converter, or a runner with a conversion inside.
};

/// What a witness's word on a node is worth, in rising order.
enum class Trust : uint8_t {
  kNone,       ///< Nothing, so it is not asked.
  kHint,       ///< It takes a second, independent one for a verdict.
  kVetted,     ///< Enough for a verdict.
  kSpecified,  ///< Written from the specification, which outranks all others.
};

/// A runner that is asked about single nodes without being named, if it is installed.
struct StandingWitness {
  std::string_view runner;
  bool is_interpreter = false;  ///< Far slower than a runtime.
};

using Names = std::vector<std::string>;
using Properties = std::vector<std::pair<std::string, std::string>>;
using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

/// Where a node comes from in the user's program. What the file does not tell is empty.
struct SourcePlace {
  std::string module;  ///< "encoder.layer.3.attention"
  std::string line;    ///< "model.py:41: x = self.norm(x)"
};

/// A failing case, to be told as a script in the runtime's own terms.
struct ScriptRequest {
  const Graph& graph;
  std::vector<Tensor> inputs;  ///< In the order of the main region's.
  Properties keys;             ///< Of the built-in runner.
  std::string message;         ///< Of the failure.
  double rtol = 0;
  double atol = 0;
};

/// How to redraw a node's linked attributes.
struct Redrawing {
  uint64_t seed = 0;
  bool keeps_traits = false;  ///< Of a forest: its modes, its depth, and the lengths of its chains and sets.
  /// For a single number among them: itself if it may stay in this role, and else another.
  std::function<double(double number, DType dtype, AttributeRole role)> stand_in;
};

/// Such a script prints this once all is set up, so that whatever fails after it is the runtime's doing.
constexpr std::string_view kScriptIsSetUp = "The model is set up.";

class Format {
 public:
  virtual ~Format() = default;

  /// "onnx"
  virtual std::string_view name() const = 0;
  /// ".onnx"
  virtual std::string_view extension() const = 0;
  /// Judges by the first bytes, so that a truncated file is still recognised and reported as such.
  virtual bool recognises(const Bytes& file) const = 0;

  /// Opens all that can be opened, valid or not, and leaves weights on disk. `path` locates data files.
  virtual Graph read(const Path& path, const Bytes& file) const = 0;
  /// Writes `path`, and any data files beside it. An anonymous graph gets only the fields on an allow-list. Any
  /// other keeps what we do not understand, or is refused where that cannot be done.
  virtual void write(const Graph& graph, const Path& path) const = 0;
  /// The same, with the weights laid out so that a runtime can use them where they lie.
  virtual void write_mappable(const Graph& graph, const Path& path) const { write(graph, path); }

  /// Fills in the types that the file leaves out, as far as they can be known without running it.
  virtual void infer_types(Graph& /*graph*/) const {}
  virtual Facts facts(const Graph& graph, const Node& node) const = 0;
  virtual AttributeRole attribute_role(const Graph& graph, const Node& node, const Attribute& attribute) const = 0;
  /// Gives the attributes whose role is `kLinked` new content that the operator accepts.
  virtual void redraw_linked(const Graph& /*graph*/, Node& /*node*/, const Redrawing& /*how*/) const {}
  /// Where they consist of parts, as a forest does of leaves: those, in rising order.
  virtual std::vector<Key> linked_parts(const Node& /*node*/) const { return {}; }
  /// Leaves nothing of the other parts, nor of how they were numbered. False if that gives no valid node.
  virtual bool keep_linked_parts(Node& /*node*/, std::span<const Key> /*kept*/) const { return false; }
  virtual std::vector<Window> windows(const Graph& /*graph*/, const Node& /*node*/) const { return {}; }
  /// Whether the domain belongs to the format or a runtime, so that its name says nothing about a model.
  virtual bool is_public_domain(std::string_view /*domain*/) const { return false; }
  /// Whether a runtime may put a kernel of its own in place of the function, which then has to keep its name.
  virtual bool is_public_function(const Region& /*function*/) const { return false; }

  /// A breach of the specification that the format's own runtime forgives, and other tools need not. Empty for none.
  virtual std::string lapse_in(const Graph& /*graph*/) const { return ""; }

  /// Versions, producer and the like, for `inspect`.
  virtual Properties properties(const Graph& graph) const = 0;
  /// What follows from a node's attributes and shapes, such as its resolved padding.
  virtual Properties derived_attributes(const Graph& /*graph*/, const Node& /*node*/) const { return {}; }

  virtual SourcePlace source_of(const Node& /*node*/) const { return {}; }

  /// Visits every string and bytes field of the file that `graph` was read from, used or not, tensor data aside.
  virtual void for_each_text(const Graph& graph, const std::function<void(const Text&)>& visit) const = 0;
  /// Every string and bytes field of the format's schema, with its policy if one has been stated.
  virtual std::vector<std::pair<std::string, std::optional<FieldPolicy>>> field_policies() const = 0;
  /// Text that the anonymous writer emits by itself.
  virtual std::vector<std::string> fixed_text() const { return {}; }

  /// Data in the file that is no value's, such as stored example inputs, each with a description.
  virtual std::vector<std::pair<std::string, Bytes>> other_data(const Graph& /*graph*/) const { return {}; }

  /// Whether a branch or a loop body can have constants of its own.
  virtual bool has_constants_in_regions() const { return true; }
  /// Whether its runtime takes inputs of other sizes than the model declares.
  virtual bool resizes_inputs() const { return false; }
  /// Whether its convolutions take NHWC.
  virtual bool keeps_channels_last() const { return false; }
  /// The first is the default.
  virtual std::vector<BuiltinRunner> runners() const { return {}; }
  /// A runner specification; empty where nothing can serve as a reference.
  virtual std::string_view default_reference() const { return {}; }
  /// The most trusted first.
  virtual std::vector<StandingWitness> witnesses() const { return {}; }
  /// For any built-in runner with its keys.
  virtual Trust trust_in(std::string_view /*witness*/, const Node& /*node*/) const { return Trust::kNone; }
  /// Whose code such a runner may compute the node with. Two that have a name in common are not independent.
  virtual Names kernels_behind(std::string_view runner, const Node& /*node*/) const {
    return {std::string(runner.substr(0, runner.find(':')))};
  }

  /// The case as Python source for a bug tracker, in several forms, the handiest first. They may read `inputs.npz`
  /// and the model beside them, and end with an error where the failure shows.
  virtual std::vector<std::string> plain_scripts(const ScriptRequest& /*request*/) const { return {}; }

  /// One input or output in the format's own test data files, with the name that it carries.
  virtual std::pair<std::string, Datum> read_sample(const Bytes& file, const Type& type) const;
  /// Such a file for a tensor. Nothing where the format's own suites read none.
  virtual std::optional<Bytes> write_sample(const std::string& /*name*/, const Tensor& /*data*/) const { return {}; }
  /// The same file with its name passed through `rename`, and no other text.
  virtual Bytes rename_sample(const Bytes& file, const std::function<std::string(const std::string&)>& rename) const;
  /// All inputs of one run, where the format keeps them in one file of its own; else nothing.
  virtual NamedTensors read_inputs(const Graph& /*graph*/, const Bytes& /*file*/) const { return {}; }
  /// Writes that file into `folder`, for a check command that cannot read an .npz file.
  virtual void write_inputs(const Graph& /*graph*/, const NamedTensors& /*inputs*/, const Path& /*folder*/) const {}

  /// Whether its runtime compiles each model, so that a check of a large one costs as much as many of small ones.
  virtual bool is_compiled_to_run() const { return false; }
};

inline void save_model(const Graph& graph, const Path& path) { graph.format->write(graph, path); }

}  // namespace biopsy
