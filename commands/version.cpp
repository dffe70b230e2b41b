#include "commands/version.h"

namespace circlet {

std::string_view version() { return CIRCLET_VERSION; }

}  // namespace circlet
