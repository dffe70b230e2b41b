#pragma once

#include <random>
#include <string>

// Changes that keep a file well formed, so that they reach the code behind its parser.
namespace circlet::fuzz {

// A small number, or one at the edge of what a type holds.
std::int64_t awkward_integer(std::mt19937& random, std::int64_t largest);

// Overwrites an aligned word or a byte of a flatbuffer, so that no offset moves.
void mutate_flatbuffer(std::string& file, std::mt19937& random);

// Changes a number, a name, a flag or a list in the JSON inside a .pt2 archive.
void mutate_graph(std::string& file, std::mt19937& random);

// Changes, drops or repeats one field of a protobuf message, at any depth.
void mutate_protobuf(std::string& file, std::mt19937& random);

}  // namespace circlet::fuzz
