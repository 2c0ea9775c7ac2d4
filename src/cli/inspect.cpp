#include "biopsy/inspect.h"

#include "cli/command.h"

namespace biopsy::cli {

Command inspect_command() {
  const auto options = std::make_shared<InspectOptions>();
  return {.name = "inspect",
          .summary = "Describe a model: inputs, outputs, operators and weights",
          .example = "biopsy inspect model.onnx --nodes",
          .options = {model_argument(options->model),
                      {"--nodes", &options->nodes, "List each node with its types, attributes and quantisation"},
                      {"--tensor", &options->tensor, "Show a constant's values and statistics", "NAME"},
                      {"--draw", &options->drawing, "Draw the graph; SVG needs Graphviz", "FILE.svg|FILE.dot"},
                      force_option(options->force)},
          .run = [options](Console& console) {
            console.show(inspect(*options));
            return kDone;
          }};
}

}  // namespace biopsy::cli
