#pragma once

#include <random>
#include <string>

// Changes that keep a file well formed, so that they reach the code behind its parser.
namespace circlet::fuzz {

// Overwrites an aligned word or a byte of a flatbuffer, so that no offset moves.
void mutate_flatbuffer(std::string& file, std::mt19937& random);

// Changes a number, a name, a flag or a list in the JSON inside a .pt2 archive.
void mutate_graph(std::string& file, std::mt19937& random);

}  // namespace circlet::fuzz
