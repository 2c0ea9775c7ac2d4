#include "biopsy/inspect.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/text.h"
#include "cli/command.h"

namespace biopsy::cli {
namespace {

/// `--nodes` is a switch here and takes a list in `extract`. A drawing understands both.
void respell_node_list(std::vector<std::string>& words) {
  const auto is_list = [](std::string_view word) { return RE2::FullMatch(word, R"(\d[-,\d]*)"); };
  if (std::ranges::none_of(words, [](const std::string& word) { return word.starts_with("--draw"); })) return;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string list = words[i] == "--nodes" && i + 1 < words.size() ? words[i + 1]
                             : words[i].starts_with("--nodes=")            ? words[i].substr(words[i].find('=') + 1)
                                                                           : "";
    if (is_list(list)) words[i] = replace_all(words[i], "--nodes", "--indices");
  }
}

}  // namespace

Command inspect_command() {
  const auto options = std::make_shared<InspectOptions>();
  return {
      .name = "inspect",
      .summary = "Describe a model: inputs, outputs, operators and weights",
      .example = "biopsy inspect model.onnx --nodes",
      .options = {model_argument(options->model),
                  {"--nodes", &options->nodes, "List each node with its types, attributes and quantisation"},
                  {"--tensor", &options->tensor, "Show a constant's values and statistics", "NAME"},
                  {"--draw", &options->drawing, "Draw the graph; SVG needs Graphviz", "FILE.svg|FILE.dot"},
                  {"--from", &options->part.from, "Draw from these values", "VALUE"},
                  {"--to", &options->part.to, "Draw up to these values", "VALUE"},
                  {"--indices", &options->part.nodes, "Draw these nodes; --nodes takes such a list too", "10-20,33"},
                  {"--around", &options->part.around, "Draw the neighbourhood of a node, by name or index", "NODE"},
                  {"--radius", &options->part.radius, "How many edges that reaches (default 1)", "K"},
                  {"--region", &options->part.region, "Draw inside this branch, loop body or function", "N"},
                  {"--unfolded", &options->unfolded, "Draw every node of a large graph, which can take minutes"},
                  force_option(options->force)},
      .run =
          [options](Console& console) {
            const ModelReport report = inspect(*options);
            console.warn(report.warnings);
            console.show(report);
            return kDone;
          },
      .respell = respell_node_list};
}

}  // namespace biopsy::cli
