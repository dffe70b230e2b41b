#pragma once

#include <string_view>

// Each target hands arbitrary bytes to one reader and uses what it gives. It may throw a circlet::Error that blames
// the input, and must do nothing else that is unusual.
namespace circlet::fuzz {

void circle(std::string_view bytes);
void npy(std::string_view bytes);
void onnx(std::string_view bytes);
void pickle(std::string_view bytes);
void pt2(std::string_view bytes);
void size_expression(std::string_view bytes);
void suite(std::string_view bytes);

// Runs a target under tight limits, and swallows a refusal. Any other exception, an internal error too, is a finding.
void attempt(void (*target)(std::string_view), std::string_view bytes);

}  // namespace circlet::fuzz
