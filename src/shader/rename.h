#pragma once

#include <array>

#include "biopsy/shader.h"

namespace biopsy::shader {

/// The delegate declares the sizes of each object under its name with these endings.
constexpr std::array kSizeSuffixes = {"_w", "_h"};

/// Throws the `Error` that renaming would, whatever the new names.
void check(const Shader& shader);

/// One line for each name in a block that is neither declared nor built in.
std::vector<std::string> undeclared_names(const Shader& shader);

}  // namespace biopsy::shader
