#include "formats/pt2/texts.h"

#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "formats/pt2/types.h"

namespace biopsy::pt2 {
namespace {

/// By the keys that hold strings, wherever they occur. The writer builds a program anew, so any other is dropped.
constexpr auto kPolicies = std::to_array<std::pair<FieldPolicy, std::string_view>>({
    {FieldPolicy::kVocabulary, "target type verifiers"},
    {FieldPolicy::kRenamed, "name as_name parameter_name buffer_name tensor_constant_name user_input_name expr_str"},
    {FieldPolicy::kByRole, "as_string as_strings as_operator"},
    {FieldPolicy::kDropped,
     "metadata fqn class_fqn custom_obj_name in_spec out_spec forward_arg_names field_names guards_code "
     "torch_version path_name"},
});

FieldPolicy policy_of(const std::string& key) {
  for (const auto& [policy, keys] : kPolicies) {
    if (is_one_of(key, keys)) return policy;
  }
  return FieldPolicy::kDropped;
}

bool is_standard_entry(const std::string& name) {
  static const RE2 standard(
      R"(archive_format|archive_version|byteorder|\.data/version|models/model\.json|data/sample_inputs/model\.pt|)"
      R"(data/(weights/(weight_\d+|model_weights_config\.json)|constants/(tensor_\d+|model_constants_config\.json)))");
  return RE2::FullMatch(name, standard);
}

bool is_short_text(const Bytes& content) {
  constexpr uint64_t kLongestText = 1 << 16;
  return content.size() <= kLongestText && !content.to_string().contains('\0');
}

class TextWalker {
 public:
  TextWalker(const Source& source, const std::function<void(const Text&)>& visit) : visit_(visit) {
    for (const Call& call : source.calls) {
      for (const Argument& argument : call.arguments) argument_names_.insert(argument.name);
    }
  }

  void walk(const std::string& key, const Document& json) {
    if (json.is_string()) return walk_string(key, text_of(json));
    if (json.is_array()) {
      for (const Document& item : json) walk(key, item);
    }
    if (!json.is_object()) return;
    for (const auto& [inner_key, item] : json.get_ref<const Document::object_t&>()) {
      if (is_one_of(key, "config treespec_namedtuple_fields")) tell(key, inner_key);
      if (inner_key == "device" && is_public_device({item.value("type", "")})) continue;
      walk(inner_key, item);
    }
  }

  void tell(const std::string& key, std::string_view text) const {
    // A user's `attn_mask` cannot be told from the operator's, which stays.
    const auto holds_it = [&](const std::string& name) { return name.contains(text); };
    if (std::ranges::none_of(argument_names_, holds_it)) visit_({key, text, policy_of(key)});
  }

 private:
  void walk_string(const std::string& key, const std::string& text) {
    if (is_one_of(key, "target verifiers as_float as_floats")) return;
    if (key == "expr_str" && Expression::parse(text).kind != Expression::Kind::kUnparsed) return;
    static const RE2 numbered_payload(R"((weight|tensor)_\d+)");
    if (key == "path_name" && RE2::FullMatch(text, numbered_payload)) return;
    // These are JSON again, with the keys of dicts and the names of classes inside.
    if (is_one_of(key, "in_spec out_spec context") && text.starts_with('[')) {
      return walk("context", parse_nested(text));
    }
    tell(key, text);
  }

  static Document parse_nested(const std::string& text) {
    try {
      return parse_document(Bytes(text));
    } catch (const Document::exception&) {
      return text.substr(1);
    }
  }

  const std::function<void(const Text&)>& visit_;
  std::set<std::string> argument_names_;
};

}  // namespace

void for_each_text(const Source& source, const std::function<void(const Text&)>& visit) {
  TextWalker walker(source, visit);
  reading_json([&] {
    for (const std::string_view name : {kProgramEntry, kStateStore.config, kConstantStore.config}) {
      walker.walk("", parse_document(source.archive.entry(name)));
    }
  });
  walker.tell("the top folder", source.archive.top_folder);
  for (const auto& [name, content] : source.archive.entries) {
    if (is_standard_entry(name)) continue;
    walker.tell("the name of an entry", Path(name).filename().string());
    if (is_short_text(content)) walker.tell("an extra entry", content.to_string());
  }
}

std::vector<std::pair<std::string, std::optional<FieldPolicy>>> field_policies() {
  std::vector<std::pair<std::string, std::optional<FieldPolicy>>> policies;
  for (const auto& [policy, keys] : kPolicies) {
    for (std::string& key : split(keys, " ")) policies.emplace_back(std::move(key), policy);
  }
  return policies;
}

std::vector<std::string> writer_words() {
  return split(
      "archive archive/archive_format archive/archive_version archive/byteorder archive/.data/version little "
      "archive/models/model.json archive/data/sample_inputs/model.pt archive/data/weights/model_weights_config.json "
      "archive/data/constants/model_constants_config.json graph_module opset_version range_constraints "
      "schema_version verifiers torch_version guards_code signature input_specs output_specs module_call_graph "
      "metadata treespec_namedtuple_fields forward_arg_names children_spec builtins.tuple builtins.dict null "
      "tensor_values sym_int_values sym_bool_values sym_float_values custom_obj_values is_single_tensor_return "
      "is_hop_single_tensor_return requires_grad storage_offset tensor_meta path_name use_pickle is_param persistent "
      "parameter_name buffer_name tensor_constant_name user_input_name user_output buffer_mutation "
      "parameter_mutation user_input_mutation as_tensors as_optional_tensors as_nested_tensors as_scalar_type "
      "as_memory_format as_layout as_device as_operator as_strings as_complex as_sym_ints as_sym_floats as_sym_bools "
      "as_int_lists as_float_lists as_floats as_bools as_graph expr_str positive nonnegative privateuseone TRAINING "
      "aten.clone.default aten.alias.default cpu",
      " ");
}

std::vector<std::pair<std::string, Bytes>> other_data(const Source& source) {
  std::vector<std::pair<std::string, Bytes>> found;
  for (const auto& [name, content] : source.archive.entries) {
    if (name == kExamplesEntry && ends_with_zip(content)) {
      for (const NamedBytes& inner : read_zip(unpacked(content))) {
        if (inner.name.contains("/data/")) found.emplace_back("an example input", inner.content);
      }
    }
    const bool is_payload = name.starts_with(kStateStore.folder) || name.starts_with(kConstantStore.folder);
    if (name.ends_with("_config.json") || (!is_payload && (is_standard_entry(name) || is_short_text(content))))
      continue;
    uint64_t start = 0;
    const auto add_up_to = [&](uint64_t end) {
      if (start < end) found.emplace_back("the entry " + quote(name), content.slice(start, end - start));
    };
    if (const auto ranges = source.read_ranges.find(name); ranges != source.read_ranges.end()) {
      for (const auto& [first, end] : ranges->second) {
        add_up_to(first);
        start = std::max(start, end);
      }
    }
    add_up_to(content.size());
  }
  return found;
}

}  // namespace biopsy::pt2
