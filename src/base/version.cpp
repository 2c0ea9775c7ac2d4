#include "biopsy/common.h"

namespace biopsy {

std::string version() { return BIOPSY_VERSION; }

}  // namespace biopsy
