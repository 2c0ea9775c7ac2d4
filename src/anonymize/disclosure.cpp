#include "anonymize/disclosure.h"

#include "base/text.h"

namespace biopsy {

std::string to_text(const Disclosure& disclosure) {
  return section("Replaced", disclosure.replaced) + section("Still visible", disclosure.visible);
}

Record record_of(const Disclosure& disclosure) {
  return {"Disclosure",
          {{"replaced", disclosure.replaced},
           {"visible", disclosure.visible},
           {"warnings", disclosure.warnings},
           {"original_bytes", disclosure.original_bytes}}};
}

}  // namespace biopsy
