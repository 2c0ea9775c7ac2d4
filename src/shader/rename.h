// Renaming gives the same text as the delegate's own renamer, down to its spaces, except where that one goes wrong:
// - It rejects shared, built-in and undeclared names unless they are indexed, and an object's sizes.
// - It corrupts `$w[i] == 0$`, misses `$w [i]$`, takes a name in two lists for the parameter, and checks no new name.
// - It orders the lists by hash.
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
