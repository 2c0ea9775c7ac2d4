#include "biopsy/shader.h"

#include "cli/command.h"

namespace biopsy::cli {
namespace {

ExitCode show(Console& console, const ShaderReport& report) {
  console.show(report);
  console.warn(report.warnings);
  return kDone;
}

Option optional_output(Path& output) {
  return {"-o,--output", &output, "Where to write (default: standard output)", "FILE"};
}

Command rename_command() {
  const auto options = std::make_shared<ShaderRenameOptions>();
  return {.name = "rename",
          .summary = "Rename a template's parameters and objects",
          .example = "biopsy shader rename conv.glsl --parameters stride --objects weights --suffix _0",
          .options = {{"FILE", &options->file, "Template text, or JSON with source, parameters, objects and shared", "",
                       true},
                      {"--parameters", &options->parameters, "Declares parameters", "A,B"},
                      {"--objects", &options->objects, "Declares objects", "A,B"},
                      {"--shared", &options->shared, "Declares shared variables, which keep their names", "A,B"},
                      {"--prefix", &options->prefix, "Put this before each name", "TEXT"},
                      {"--suffix", &options->suffix, "Put this after each name", "TEXT"},
                      {"--to", &options->to, "Rename only these", "OLD=NEW,..."},
                      {"--scramble", &options->scramble, "Number the names, remove comments and write a name map"},
                      {"--map", &options->map, "Where the name map goes (default OUT or FILE + .private.json)", "FILE"},
                      optional_output(options->output),
                      force_option(options->force)},
          .run = [options](Console& console) { return show(console, rename_shader(*options)); }};
}

Command merge_command() {
  const auto options = std::make_shared<ShaderMergeOptions>();
  return {.name = "merge",
          .summary = "Join two templates under the names that the delegate gives when it fuses them",
          .example = "biopsy shader merge conv.json relu.json",
          .options = {{"TARGET", &options->target, "The shader that keeps its names", "", true},
                      {"INCOMING", &options->incoming, "The shader that is fused into it", "", true},
                      optional_output(options->output),
                      force_option(options->force)},
          .run = [options](Console& console) { return show(console, merge_shaders(*options)); }};
}

}  // namespace

Command shader_command() {
  return {.name = "shader",
          .summary = "Rename or merge shader templates of the TFLite GPU (OpenGL) delegate",
          .example = "biopsy shader rename conv.json --scramble",
          .subcommands = {rename_command(), merge_command()}};
}

}  // namespace biopsy::cli
