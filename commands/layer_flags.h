#pragma once

#include <optional>
#include <string>

#include "converter/quantize/layers.h"

// The types that --weights and --layer name. With --quantize, `int8` is of a layer's data too.
namespace circlet {

std::optional<Codes> weights_named(const std::string& name);
LayerChoice parse_layer(const std::string& text, bool quantizes);   // "NAME=TYPE"
std::string layer_flag(const LayerChoice& choice, bool quantizes);  // as a shell takes it

}  // namespace circlet
