// A program's graph as Python. No text of the model becomes code: values are numbered, strings are escaped, and an
// operator has to be one that an exported program can call.
#pragma once

#include <string>
#include <vector>

#include "formats/pt2/document.h"

namespace biopsy::pt2 {

struct PythonCode {
  std::string functions;   ///< One for each body.
  std::string statements;  ///< Of the main graph, indented for a method.
};

/// `inputs` say what each input of the graph is in Python. Throws `Error` for what cannot be told safely.
PythonCode python_code(const Document& graph, const std::vector<std::string>& inputs, const std::string& device);

std::string python_string(const std::string& text);
std::string python_float(double number);
std::string python_tuple(const std::vector<std::string>& items);

}  // namespace biopsy::pt2
