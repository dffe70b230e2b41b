#pragma once

#include <functional>

#include "commands/verify.h"

namespace circlet {

using VerifyPair =
    std::function<verify::Report(const ModelFile& source, const ModelFile& candidate, const VerifySettings&)>;

// Pairs the entry points of two files, has each pair verified with the settings that bear on it, and joins the reports.
verify::Report verify_signatures(const ModelFile& source, const ModelFile& candidate, const VerifySettings& settings,
                                 const VerifyPair& verify_pair);

}  // namespace circlet
