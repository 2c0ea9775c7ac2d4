// Which numbers may stand for a user's own in an anonymous folder. docs/privacy.md states the rule.
#pragma once

#include <optional>

#include "graph/tensor.h"

namespace biopsy::moves {

/// So many elements of a whole folder may derive from the user's data. Counting distinct numbers instead would let a
/// whole 4-bit weight through.
constexpr size_t kMostListed = 16;
constexpr int kMostDigits = 6;

/// Zero, NaN, an infinity, a limit of the type, a small half, an integer up to 16, or a power of two or its neighbour.
bool is_special(DType dtype, uint64_t bits);

/// A special number as it is. Any other with so many significant digits, its last one moved by `nudge`, and further if
/// that is what it takes to differ from the original. Nothing where the type has no such number.
std::optional<uint64_t> shareable(DType dtype, uint64_t bits, int digits, int nudge = 0);

/// The same, but the zeros at the end of a rounded integer give way to `tail`, which is below 100.
std::optional<uint64_t> shareable_with_tail(DType dtype, uint64_t bits, int digits, int tail);

}  // namespace biopsy::moves
