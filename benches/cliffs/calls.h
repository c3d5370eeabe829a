// Random calls of the operators that stock has too.
#pragma once

#include "support/call.h"
#include "support/random.h"

namespace cliffs {

struct Family {
  const char* name;
  support::Call (*draw)(support::Random&);
};

extern const std::vector<Family> kFamilies;

}  // namespace cliffs
