// One command through the library, for `make bench`: library_call COMMAND MODEL [--dim=NAME=SIZE] [--inputs=PATH]
#include <biopsy/biopsy.h>

#include <functional>
#include <iostream>
#include <map>
#include <span>

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const biopsy::Path model = argv[2];
  biopsy::InputOptions inputs;
  for (const std::string word : std::span(argv, argc).subspan(3)) {
    const std::string value = word.substr(word.find('=') + 1);
    if (word.starts_with("--dim")) inputs.dims.push_back(value);
    if (word.starts_with("--inputs")) inputs.file = value;
  }
  const std::map<std::string, std::function<void()>> commands = {
      {"inspect", [&] { biopsy::inspect({.model = model}); }},
      {"scramble", [&] { biopsy::scramble({.model = model, .output = "out/x"}); }},
      {"run", [&] { biopsy::run({.model = model, .inputs = inputs}); }},
      {"compare", [&] { biopsy::compare({.model = model, .inputs = inputs, .locate = true}); }},
      {"repro", [&] { biopsy::repro({.model = model, .output = "out/x", .inputs = inputs}); }}};
  try {
    commands.at(argv[1])();
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
