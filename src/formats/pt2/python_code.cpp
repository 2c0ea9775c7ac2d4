#include "formats/pt2/python_code.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include <cmath>
#include <map>

#include "formats/pt2/types.h"

namespace biopsy::pt2 {
namespace {

std::string python_callable(const std::string& target) {
  static const RE2 library_operator(
      R"(torch\.ops\.([A-Za-z]\w*|_[A-Za-z]\w*)\.(_?[A-Za-z]\w*|__[a-z]*(?:or|and|shift)__)\.([A-Za-z]\w*))");
  static const RE2 other(
      R"(torch\.ops\.higher_order\.[a-z]\w*|torch\.sym_[a-z]+|torch\._functorch\.predispatch\._?[a-z]\w*|)"
      R"(math\.(ceil|floor|trunc)|)"
      R"(_operator\.(add|sub|mul|truediv|floordiv|mod|pow|neg|pos|abs|eq|ne|[lg][te]|and_|or_|not_|[lr]shift|getitem))");
  if (RE2::FullMatch(target, other)) return target.starts_with('_') ? target.substr(1) : target;
  std::string library;
  std::string name;
  std::string overload;
  if (!RE2::FullMatch(target, library_operator, &library, &name, &overload)) fail("{} is no operator", quote(target));
  const std::string packet = fmt::format("{}{}.{}", library == "aten" ? "" : "torch.ops.", library, name);
  return overload == "from" ? fmt::format("getattr({}, \"from\")", packet) : packet + "." + overload;
}

class FunctionPrinter {
 public:
  FunctionPrinter(PythonCode& code, int& bodies, const std::string& device)
      : code_(code), bodies_(bodies), device_(device) {}

  std::string statements(const Document& graph, const std::vector<std::string>& inputs, std::string_view indent) {
    for (size_t i = 0; i < inputs.size(); ++i) names_[name_in_port(graph.at("inputs").at(i))] = inputs[i];
    std::string text;
    for (const Document& node : graph.at("nodes")) text += fmt::format("{}{}\n", indent, statement(node));
    const std::vector<std::string> results = each_value(graph.at("outputs"));
    const bool is_bare = graph.at("is_single_tensor_return").get<bool>() && results.size() == 1;
    return text + fmt::format("{}return {}\n", indent, is_bare ? results[0] : python_tuple(results));
  }

 private:
  static const std::string& name_in_port(const Document& port) {
    const Document& content = untag(port).content;
    return text_of(content.contains("name") ? content.at("name") : content.at("as_name"));
  }

  /// A name that is met for the first time is a result.
  const std::string& variable(const std::string& name) {
    const auto [entry, is_new] = names_.try_emplace(name);
    if (is_new) entry->second = fmt::format("t{}", results_++);
    return entry->second;
  }

  std::vector<std::string> each_value(const Document& list, const std::string& tag = "") {
    std::vector<std::string> items;
    items.reserve(list.size());
    for (const Document& item : list) items.push_back(value(item, tag));
    return items;
  }

  std::string body(const Document& graph) {
    std::vector<std::string> inputs;
    inputs.reserve(graph.at("inputs").size());
    for (size_t i = 0; i < graph.at("inputs").size(); ++i) inputs.push_back(fmt::format("x{}", i));
    const std::string name = fmt::format("body{}", bodies_++);
    const std::string text = FunctionPrinter(code_, bodies_, device_).statements(graph, inputs, "    ");
    code_.functions += fmt::format("def {}({}):\n{}\n\n", name, fmt::join(inputs, ", "), text);
    return name;
  }

  std::string value(const Document& json, const std::string& tag) {
    if (tag == "as_none") return "None";
    if (tag == "as_graph") return body(json.at("graph"));
    if (tag == "as_operator") return python_callable(text_of(json));
    if (tag == "name" || tag == "as_name") return variable(text_of(json));
    if (tag == "as_device") return python_string(device_.empty() ? device_name(read_device(json)) : device_);
    if (tag == "as_complex") {
      return fmt::format("complex({}, {})", value(json.at("real"), "as_float"), value(json.at("imag"), "as_float"));
    }
    if (json.is_array()) return fmt::format("[{}]", fmt::join(each_value(json, tag), ", "));
    if (json.is_object()) return value(untag(json).content, untag(json).tag);
    if (tag.starts_with("as_float")) return python_float(float_of(json));
    if (json.is_string()) return python_string(text_of(json));
    if (json.is_boolean()) return json.get<bool>() ? "True" : "False";
    const std::string_view enumerator = enumerator_name(tag, integer_of(json));
    return enumerator.empty() ? std::to_string(integer_of(json)) : fmt::format("torch.{}", enumerator);
  }

  std::string statement(const Document& node) {
    static const RE2 identifier(R"([A-Za-z_]\w*)");
    std::vector<std::string> arguments;
    for (const Document& argument : node.at("inputs")) {
      const std::string& name = text_of(argument.at("name"));
      const bool is_keyword = argument.at("kind") == 2 && !name.empty();
      if (is_keyword && !RE2::FullMatch(name, identifier)) fail("{} is no name of an argument", quote(name));
      arguments.push_back((is_keyword ? name + "=" : "") + value(argument.at("arg"), ""));
    }
    std::string call = fmt::format("{}({})", python_callable(text_of(node.at("target"))), fmt::join(arguments, ", "));
    std::vector<std::string> results = each_value(node.at("outputs"));
    if (results.empty() || results == std::vector<std::string>{"None"}) return call;
    std::ranges::replace(results, "None", "_");
    const bool is_tuple = results.size() > 1 || optional_member(node, "is_hop_single_tensor_return") == false;
    return fmt::format("{} = {}", is_tuple ? python_tuple(results) : results[0], call);
  }

  PythonCode& code_;
  int& bodies_;
  const std::string& device_;
  std::map<std::string, std::string> names_;
  int results_ = 0;
};

}  // namespace

PythonCode python_code(const Document& graph, const std::vector<std::string>& inputs, const std::string& device) {
  PythonCode code;
  int bodies = 0;
  code.statements =
      reading_json([&] { return FunctionPrinter(code, bodies, device).statements(graph, inputs, "        "); });
  return code;
}

std::string python_string(const std::string& text) {
  return Document(text).dump(-1, ' ', /*ensure_ascii=*/true, Document::error_handler_t::replace);
}

std::string python_float(double number) {
  if (!std::isfinite(number)) return fmt::format("float(\"{}\")", number);
  const std::string text = fmt::format("{}", number);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string python_tuple(const std::vector<std::string>& items) {
  return fmt::format("({}{})", fmt::join(items, ", "), items.size() == 1 ? "," : "");
}

}  // namespace biopsy::pt2
