// Accelerators compute float32 models in coarser types.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace biopsy {

/// How finely a runner is entitled to compute float32.
struct Precision {
  static constexpr int kFullBits = 23;

  int bits = kFullBits;            ///< Behind the point: 10 for TF32 and float16, 7 for bfloat16.
  bool has_float16_range = false;  ///< Numbers end at 65,504, and lose bits below 0.00006.
  bool rounds_sums = false;        ///< It adds up in float16, so the error grows with the number of terms.
  bool quantizes = false;          ///< It rounds to 8 bits, in steps that follow each tensor's range.
  std::string statement;           ///< How that is known. Empty for float32.

  bool is_reduced() const { return bits < kFullBits; }
};

/// Why a model cannot bear a precision in which each kernel is right.
struct Fragility {
  struct Node {
    enum class Reason : uint8_t { kOverflows, kUnderflows, kAmplifies };
    std::string name;
    std::string op;
    Reason reason = Reason::kAmplifies;
    double gain = 0;  ///< The relative error of its results, as a multiple of that of its operands.
  };
  std::vector<Node> nodes;  ///< The worst first.
  std::string keys;         ///< Of the runner, with which the outputs were seen to be right. Empty if none helps.
  std::string workaround;   ///< The same as the user's code.
};

}  // namespace biopsy
